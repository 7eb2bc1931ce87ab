"""How much points look like an indoor scan that is upright and in metres.

A small network sees, around each of a few places, how much surface lies at each distance and
height, and pools what it makes of them. So neither a turn about the vertical nor further rooms
change its answer. `tools/train_judge.py` trains it, on generated rooms alone.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from msta3d.geometry.heading import heading
from msta3d.geometry.thinning import STEP, group_means, median_point, number_cells
from msta3d.kernels.jit import kernel
from msta3d.structures.frame import turn_up

WEIGHTS = Path(__file__).parents[1] / "weights/judge.safetensors"
CELL, REACH = 0.1, 6.0  # Metres, and metres around the middle.
RINGS = np.array([0.1, 0.25, 0.45, 0.8, 1.3])
LEVELS = np.array([0.05, 0.15, 0.3, 0.45, 0.62, 0.82, 1.1, 1.5, 2.0, 2.7])
_SCATTER = np.sqrt([2, 3, 5])  # The fractions of their multiples spread evenly.


class Sight:
    """Points, (N, 3), around their middle one, on a grid that turns with them about `up`."""

    def __init__(self, xyz: np.ndarray, up: Any = (0, 0, 1)) -> None:
        self.turn = heading(xyz @ turn_up(up).T) @ turn_up(up)
        self.xyz = xyz @ self.turn.T
        self.xyz -= self.xyz[np.abs(self.xyz - median_point(self.xyz)).sum(1).argmin()].copy()
        self._squares = np.einsum("ij,ij->i", self.xyz, self.xyz)

    def glance(self, scale: float = 1.0) -> np.ndarray:
        """Return the middle, evenly thinned, if `scale` gives metres: (M, 3) on the points' axes.

        Their order is scattered, and owes nothing to that of the points.
        """
        rows = np.flatnonzero(self._squares < (REACH / scale) ** 2)
        xyz = self.xyz[rows[:: 1 + len(rows) // 300_000]] * scale
        cells = group_means(xyz, number_cells(xyz, CELL))
        return cells[np.argsort((cells + STEP / 2) // CELL @ _SCATTER % 1)] @ self.turn


def describe(cells: np.ndarray, up: Any, places: int) -> np.ndarray:
    """Return the surroundings of the first of `cells`, (places or fewer, F), if `up` were up."""
    sums = _surroundings((cells @ turn_up(up).T).astype(np.float32), min(places, len(cells)))
    count = sums[..., 0]
    # Whether the surface lies to one side, and along one line, as a wall does.
    sided, lined = (np.hypot(sums[..., i], sums[..., i + 1]) / (count + 1) for i in (1, 3))
    return np.stack([np.log1p(count) / 2, sided, lined], 3).reshape(len(sums), -1)


def network(weights: Any, features: Any, size: Any) -> Any:
    """Return log-odds (...) for `features` (..., K, F) of `size` (..., 1), in NumPy or torch."""

    def layer(name: str, x: Any) -> Any:
        return x @ weights[name] + weights[f"{name}_bias"]

    pooled = layer("second", layer("first", features).clip(0)).clip(0).mean(-2)
    return layer("out", (layer("head", pooled) + layer("size", size)).clip(0))[..., 0]


def size_of(cells: np.ndarray) -> np.ndarray:
    return np.log([len(cells) / 3000], dtype=np.float32)


def log_odds(cells: np.ndarray, up: Any, places: int = 256) -> float:
    """Return the log-odds that `up` is up in what `glance` returned, and that its unit is right."""
    return float(network(_weights(), describe(cells, up, places), size_of(cells)))


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)


@kernel()
def _surroundings(xyz: np.ndarray, places: int) -> np.ndarray:
    """Sum 1, and the first two harmonics of the bearing, by place, ring and level."""
    sums = np.zeros((places, len(RINGS), 2 * len(LEVELS) - 1, 5), np.float32)
    for place in range(places):
        for row in range(len(xyz)):
            x, y = xyz[row, 0] - xyz[place, 0], xyz[row, 1] - xyz[place, 1]
            z, square = xyz[row, 2] - xyz[place, 2], x * x + y * y + 1e-9
            if square < RINGS[-1] ** 2 and abs(z) < LEVELS[-1]:
                radius, ring, level = np.sqrt(square), 0, 0
                for edge in RINGS[:-1]:
                    ring += radius > edge
                for edge in LEVELS[:-1]:
                    level += abs(z) > edge
                level = len(LEVELS) - 1 + (level if z > 0 else -level)
                terms = 1.0, x / radius, y / radius, (x * x - y * y) / square, 2 * x * y / square
                for index in range(5):
                    sums[place, ring, level, index] += terms[index]
    return sums
