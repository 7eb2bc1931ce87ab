"""Tensors that are costly to compute, kept on disk by what they were computed from."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from msta3d.fileio.atomic import atomic_path

FORMAT_VERSION = 1


def cached_rows(
    folder: str | os.PathLike,
    keys: Sequence[bytes],
    compute: Callable[[list[int]], Iterable[Tensor]],
) -> list[Tensor]:
    """Return a tensor for each key. `compute` gets the indices of those that `folder` lacks.

    A damaged file is computed anew, and a folder that cannot be written to only costs time.
    """
    names = (f"v{FORMAT_VERSION}-{hashlib.sha256(key).hexdigest()[:32]}.pt" for key in keys)
    paths, rows = [Path(folder, name) for name in names], {}
    for index, path in enumerate(paths):
        with suppress(Exception):
            rows[index] = torch.load(path, weights_only=True)
    if missing := [index for index in range(len(keys)) if index not in rows]:
        for index, row in zip(missing, compute(missing), strict=True):
            rows[index] = row.cpu().clone()  # A view would be saved with all of its batch.
            with suppress(OSError, RuntimeError), atomic_path(paths[index]) as partial:
                torch.save(rows[index], partial)
    return [rows[index] for index in range(len(keys))]
