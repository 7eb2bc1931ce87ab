"""The turned and scaled copies of a scan whose results the inferencer merges."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from msta3d.geometry.conditioning import Conditioned
from msta3d.structures.segmentation import Segmentation

MAX_THREADS = 4  # For superpoints. Each takes the memory of a block.
SCALES = (1.0, 1.15, 1.05, 1.25, 0.95, 1.1)  # A larger copy has finer superpoints.
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def turned_copies(
    points: Conditioned, count: int
) -> Iterator[tuple[Conditioned, np.ndarray, float]]:
    """Yield copies of M points, each with superpoints of its own, (M, 2), and its scale.

    Turns count from the scan's own long axis, so the copies do not depend on the file's heading.
    Only the first keeps a mesh's faces, which would give every copy the same superpoints.
    """
    # Heights stay exact. Many lie on a voxel's very border, where the rounding of a mean would
    # decide, and that depends on the order of the points.
    middle = np.append(points.xyz[:, :2].mean(0), 0)
    heading = _heading(points.xyz[:, :2] - middle[:2])
    scales = [SCALES[number % len(SCALES)] for number in range(count)]

    def copy(number: int) -> Conditioned:
        cos, sin = np.cos(angle := number * GOLDEN_ANGLE - heading), np.sin(angle)
        matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * ((-1) ** number, 1, 1)
        xyz = (points.xyz - middle) @ (matrix * scales[number])
        return replace(points, xyz=xyz, faces=None if number else points.faces)

    with ThreadPoolExecutor(min(torch.get_num_threads(), MAX_THREADS)) as pool:
        found = list(pool.map(lambda n: copy(n).superpoints().astype(np.int32), range(count)))
    for number, scale in enumerate(scales):
        yield copy(number), found.pop(0).astype(np.int64), scale


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Hold back the warnings of several passes, and then give each distinct one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for given in {str(given.message): given for given in caught}.values():
        warnings.warn_explicit(given.message, given.category, given.filename, given.lineno)


def _heading(xy: np.ndarray) -> float:
    """Return the angle of the long axis of centred positions, (M, 2), towards its longer end."""
    x, y = xy.T
    angle = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
    along = xy @ (np.cos(angle), np.sin(angle))
    return float(angle + np.pi * (along * along @ along < 0))


def on_superpoints(result: Segmentation, superpoints: np.ndarray) -> Segmentation:
    """Give a merged result the scan's own `superpoints`, (N, 2), cut where its labels part them."""
    structure = 0 if result.structure is None else result.structure.astype(np.int64) + 1
    fine = superpoints[:, 0].astype(np.int64)
    keys = (fine * (len(result) + 1) + result.instance + 1) * 4 + structure
    cut = superpoints.copy()
    cut[fine >= 0, 0] = pd.factorize(keys[fine >= 0], sort=True)[0]
    return replace(result, superpoints=cut)
