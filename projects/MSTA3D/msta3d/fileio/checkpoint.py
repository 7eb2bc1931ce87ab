"""Checkpoints that hold only tensors and plain data, so that loading one runs no code."""

import json
import os
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch

from msta3d.fileio.atomic import atomic_path
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1


def shipped_weights(name: str) -> Path:
    """Return where the package keeps the weights of that name, such as "starter"."""
    return Path(__file__).parents[1] / "weights" / f"{name}.safetensors"


def checkpoint_path(path: str | os.PathLike) -> Path:
    """Return the file that `path` stands for: itself, or else the shipped weights of that name."""
    file, name = Path(os.path.expanduser(path)), os.fspath(path)
    shipped = re.fullmatch(r"[\w-]{1,64}", name) and shipped_weights(name).is_file()
    return shipped_weights(name) if shipped and not file.is_file() else file


def read_checkpoint(path: str | os.PathLike, map_location: Any = "cpu") -> dict:
    """Load a checkpoint without running code from it, and check its format version.

    Args:
        path: A file of `torch.save` or `write_safetensors`, or the name of shipped weights.
        map_location: As in `torch.load`. A safetensors file is read to the host, in float32.
    """
    with open(checkpoint_path(path), "rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"  # Its header's length, then JSON.
        file.seek(0)
        try:
            if is_safetensors:
                checkpoint = _read_safetensors(file.name)
            else:
                checkpoint = torch.load(file, map_location=map_location, weights_only=True)
        except ImportError:
            raise
        except Exception as error:  # A damaged file can raise nearly anything.
            found = re.search(r"Unsupported (?:global: GLOBAL|class) (\S+)", str(error))
            if isinstance(error, pickle.UnpicklingError) and found:
                cause = f"it holds the Python object {found[1]}, and loading that could run code"
            else:
                cause = "it is damaged, holds pickled code or is no checkpoint"
            raise InputError(f"{path}: {cause}") from error
    meta = checkpoint.get("meta", {}) if isinstance(checkpoint, dict) else None
    if not isinstance(meta, dict) or not isinstance(description(checkpoint), dict):
        raise InputError(f"{path}: it is no checkpoint")
    version = description(checkpoint).get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version}, but this msta3d reads {FORMAT_VERSION}; upgrade it"
        )
    return checkpoint


def _read_safetensors(path: str) -> dict:
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        about = json.loads((file.metadata() or {}).get("msta3d", "{}"))
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    # Copies, since the tensors map the file, which may be replaced while they are in use.
    weights = {
        name: value.to(torch.float32 if value.is_floating_point() else value.dtype, copy=True)
        for name, value in weights.items()
    }
    return dict(meta=dict(msta3d=about), state_dict=weights)


def write_safetensors(
    path: str | os.PathLike, checkpoint: dict, half: bool = False, **metadata: Any
) -> None:
    """Write a checkpoint's weights and description as one file that `read_checkpoint` reads.

    Args:
        path: Where to write.
        checkpoint: What `read_checkpoint` returns. The optimiser and the schedule are left out.
        half: Whether to store matrices and kernels in float16. Vectors, such as the norms'
            statistics, and whatever float16 cannot hold stay in float32.
        **metadata: Plain data to add to the description, or to replace in it.
    """
    from safetensors.torch import save

    weights = {}
    for name, value in checkpoint.get("state_dict", checkpoint).items():
        narrow = half and value.is_floating_point() and value.ndim > 1
        dtype = torch.float16 if narrow and value.half().isfinite().all() else value.dtype
        weights[name] = value.to("cpu", dtype, copy=True).contiguous()
    about = description(checkpoint) | metadata | dict(format_version=FORMAT_VERSION)
    with atomic_path(path) as partial:
        partial.write_bytes(save(weights, dict(msta3d=json.dumps(to_plain(about)))))


def read_own_checkpoint(path: str | os.PathLike, map_location: Any = "cpu") -> dict:
    """As `read_checkpoint`, but refuse a file of the authors' that has not been converted."""
    checkpoint = read_checkpoint(path, map_location)
    if "model" in checkpoint:
        raise InputError(f"{path}: it is in the authors' layout; run `msta3d convert-checkpoint`")
    return checkpoint


def describe(classes: tuple[str, ...], config: dict) -> dict:
    """Return what a checkpoint holds under `meta["msta3d"]`."""
    return to_plain(dict(format_version=FORMAT_VERSION, classes=list(classes), config=config))


def description(checkpoint: dict) -> dict:
    """Return a checkpoint's `meta["msta3d"]`; empty for a file of bare weights."""
    return checkpoint.get("meta", {}).get("msta3d", {})


def to_plain(value: Any) -> Any:
    """Return `value` as tensors and built-in types. Any other object becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {to_plain(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(to_plain, value))
    if isinstance(value, list | range):
        return list(map(to_plain, value))
    if value is None or isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str):
        return value
    return str(value)
