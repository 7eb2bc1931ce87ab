"""The turned and scaled copies of a scan whose results the inferencer merges."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from msta3d.geometry.conditioning import Conditioned
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

MAX_PASSES, MAX_THREADS = 32, 4
SCALES = (1.0, 1.15, 1.05, 1.25, 0.95, 1.1)  # A larger copy has finer superpoints.
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def check_passes(passes: int) -> None:
    if not isinstance(passes, int | np.integer) or not 1 <= passes <= MAX_PASSES:
        raise InputError(f"--passes {passes}: give a whole number from 1 to {MAX_PASSES}")


def turned_copies(points: Conditioned, count: int) -> Iterator[tuple[Conditioned, np.ndarray]]:
    """Yield copies of M points, each with superpoints of its own, (M, 2).

    Turns count from the scan's own long axis, so the copies do not depend on the file's heading.
    Only the first keeps a mesh's faces, which would give every copy the same superpoints.
    """
    middle = points.xyz.mean(0)
    heading = _heading(points.xyz[:, :2] - middle[:2])

    def copy(number: int) -> Conditioned:
        cos, sin = np.cos(angle := number * GOLDEN_ANGLE - heading), np.sin(angle)
        matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * ((-1) ** number, 1, 1)
        xyz = (points.xyz - middle) @ (matrix * SCALES[number % len(SCALES)])
        return replace(points, xyz=xyz, faces=None if number else points.faces)

    with ThreadPoolExecutor(min(torch.get_num_threads(), MAX_THREADS)) as pool:
        found = list(pool.map(lambda n: copy(n).superpoints().astype(np.int32), range(count)))
    for number in range(count):
        yield copy(number), found.pop(0).astype(np.int64)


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
