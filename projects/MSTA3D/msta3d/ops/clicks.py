"""Clicks on the N points of a scan, which lie at `xyz`, (N, 3), in metres."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import cKDTree

BRUSH = 0.06  # Metres around a click that follow it, whatever a model says.


@dataclass(frozen=True, eq=False)
class Clicks:
    """K clicks about one object.

    Attributes:
        rows: The clicked points, (K,).
        adds: Whether each is on the object, (K,) bool.
        start: The mask that they correct, (N,) bool, or None.
    """

    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    adds: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    start: np.ndarray | None = None

    def then(self, row: int, add: bool) -> "Clicks":
        """Return these clicks and one more."""
        return replace(self, rows=np.append(self.rows, row), adds=np.append(self.adds, add))


def honoured(xyz: np.ndarray, mask: np.ndarray, clicks: Clicks) -> np.ndarray:
    """Return a mask, (N,) bool, that is mended around each click that it goes against.

    A point follows its nearest click, so the clicked points themselves are always right.
    """
    spots, ignored = xyz[clicks.rows], mask[clicks.rows] != clicks.adds
    near = np.flatnonzero((abs(xyz[:, 0] - spots[ignored, :1]) < BRUSH).any(0))
    gaps, nearest = cKDTree(spots).query(xyz[near])
    mask, changed = mask.copy(), (gaps < BRUSH) & ignored[nearest]
    mask[near[changed]] = clicks.adds[nearest[changed]]
    mask[clicks.rows] = clicks.adds
    return mask


def error_depths(xyz: np.ndarray, mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return how far each point lies inside what a mask misses, or inside its excess, (N,).

    It is 0 where the mask is right. A careful user clicks where it is greatest.
    """
    depths = np.zeros(len(xyz))
    for wrong in (truth & ~mask, mask & ~truth):
        if wrong.any():
            inside = xyz[wrong]
            around = ((xyz > inside.min(0) - 1) & (xyz < inside.max(0) + 1)).all(1)
            outside = cKDTree(xyz[around & ~wrong], balanced_tree=False, compact_nodes=False)
            depths[wrong] = outside.query(inside)[0].clip(max=1)
    return depths
