"""A scan's surfaces, evenly thinned, to compare with another's. Lengths are in metres."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from msta3d.geometry.thinning import cell_keys, group_means, number_cells

CELL = 0.035
LOOSE, BUILT = -1, -2  # What a point outside the objects is: anything, or wall, floor or ceiling.
MIN_RADIUS, SPACINGS = 0.055, 1.3  # A place so near to a point lies on the surface.
VOXEL, SIGHT = 0.07, 40  # A line of sight is followed for so many steps of this length.
# A scanner is held at this height, over things up to this high, and this far from any surface.
EYE_HEIGHT, REACH_OVER, ELBOW_ROOM = 1.5, 0.9, 0.3
EYE_SPACING, EYES = 0.6, 6


@dataclass(frozen=True, eq=False)
class Skin:
    """M points with z up, one in each cube of the side `CELL` that a scan meets.

    Attributes:
        xyz: Positions, (M, 3).
        heights: How far each lies above the floor, (M,).
        colours: Logarithms, less the scan's mean, since exposures differ, (M, 3).
        objects: What a model takes each for, (M,): an object's number, `LOOSE` or `BUILT`.
    """

    xyz: np.ndarray
    heights: np.ndarray
    colours: np.ndarray
    objects: np.ndarray

    def __len__(self) -> int:
        return len(self.xyz)

    def joined(self, other: "Skin", rows: np.ndarray) -> "Skin":
        """Return these points, and then some of another skin's, whose objects stay apart."""
        arrays = {
            f.name: np.r_[getattr(self, f.name), getattr(other, f.name)[rows]] for f in fields(self)
        }
        theirs = arrays["objects"][len(self) :]
        theirs[theirs >= 0] = np.unique(theirs[theirs >= 0], return_inverse=True)[1]
        theirs[theirs >= 0] += self.objects.max(initial=-1) + 1
        return Skin(**arrays)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.xyz, balanced_tree=False)

    @cached_property
    def spacing(self) -> float:
        """The side of the square that a point stands for."""
        reach = self.tree.query(self.xyz[:: 1 + len(self) // 1000], [7])[0]
        return float(min(np.median(reach) * np.sqrt(np.pi / 6), 1))

    @property
    def radius(self) -> float:
        """Within this, a place lies on the surface."""
        return max(MIN_RADIUS, SPACINGS * self.spacing)

    def sight(self, places: np.ndarray) -> tuple[float, float]:
        """Return the shares of places, (P, 3), that the scanner could see, and that it saw past."""
        if not self._eyes.n:
            return 0.0, 0.0
        eyes = self._eyes.data[self._eyes.query(places, range(1, min(EYES, self._eyes.n) + 1))[1]]
        lengths = np.linalg.norm(ways := eyes - places[:, None], axis=2, keepdims=True).clip(1e-6)
        steps = np.arange(2, SIGHT) * VOXEL
        lines = (ways / lengths)[:, :, None] * steps[:, None]
        clear = ~(self._stops(places[:, None, None] + lines) & (steps < lengths)).any(2)
        clear &= lengths[..., 0] < steps[-1]
        behind = self._stops(places[:, None, None] - lines).any(2)
        return float(clear.any(1).mean()), float((clear & behind).any(1).mean())

    def _stops(self, xyz: np.ndarray) -> np.ndarray:
        """Tell at which places, (..., 3), a line of sight ends on the surface, (...)."""
        keys = cell_keys(xyz.reshape(-1, 3), VOXEL)
        return (self._voxels.get_indexer(keys) >= 0).reshape(xyz.shape[:-1])

    @cached_property
    def _voxels(self) -> pd.Index:
        """Each point fills the eight voxels around it, so that no line slips between points."""
        corners = np.array(list(product((-VOXEL / 2, VOXEL / 2), repeat=3)))
        keys = [pd.unique(cell_keys(self.xyz + corner, VOXEL)) for corner in corners]
        return pd.Index(pd.unique(np.concatenate(keys)))

    @cached_property
    def _eyes(self) -> KDTree:
        """Where the scanner may have been: in free space over the floor and over low things."""
        low = np.flatnonzero(self.heights < REACH_OVER)
        places = self.xyz[low] + np.outer(EYE_HEIGHT - self.heights[low], (0, 0, 1))
        places = group_means(places, number_cells(places, EYE_SPACING))
        return KDTree(places[self.tree.query(places)[0] >= ELBOW_ROOM])
