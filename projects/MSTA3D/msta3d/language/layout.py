"""Where I objects lie, which way they face and what colours they have. Lengths are in metres."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from msta3d.geometry.thinning import first_of_each, number_cells
from msta3d.language.colours import colour_shares
from msta3d.structures.segmentation import members

SAMPLES, COLOUR_SAMPLES = 48, 400
WALL_CELL, FLOOR_CELL = 0.1, 0.25
CORNER_REACH, OPEN_REACH = 0.6, 2.0


@dataclass(frozen=True, eq=False)
class Layout:
    """The objects of a scan with z up.

    Attributes:
        samples: Some points of each, (I, P, 3).
        extent: Its `Naming.extent`, (I, 4).
        colours: The share of it that has each colour, (I,) by name; empty if the scan has none.
        opening: The way from it to the open floor, (I, 2): up to 1 long; 0 if that is all round.
        front: The way that it faces, likewise.
        wall_gap: How far it is from a wall, (I,).
        corner: How much the walls beside it run in two directions, (I,), from 0 to 1.
    """

    samples: np.ndarray
    extent: np.ndarray
    colours: dict[str, np.ndarray]
    opening: np.ndarray
    front: np.ndarray
    wall_gap: np.ndarray
    corner: np.ndarray

    @classmethod
    def of(
        cls,
        xyz: np.ndarray,
        rgb: np.ndarray | None,
        instance: np.ndarray,
        structure: np.ndarray,
        extent: np.ndarray,
    ) -> "Layout":
        """Describe objects, given N points' colours, objects and `Segmentation.structure`."""
        parts, rng = members(instance, len(extent)), np.random.default_rng(0)
        rows = np.array([rng.choice(own if len(own) else 1, COLOUR_SAMPLES) for own in parts], int)
        many = xyz[rows.reshape(-1, COLOUR_SAMPLES)]
        samples, centres = many[:, :SAMPLES], many.mean(1)
        walls = _thinned(xyz[structure == 0], WALL_CELL)
        floor = _thinned(xyz[structure == 1], FLOOR_CELL)
        feet = centres.copy()
        feet[:, 2] = many[..., 2].min(1) - extent[:, 3]
        opening = np.array(
            [
                _mean_way(floor.data[near] - foot)
                for foot, near in zip(feet, floor.query_ball_point(feet, OPEN_REACH), strict=True)
            ]
        ).reshape(-1, 2)
        # A seat or a bed faces away from its highest part.
        high = many[..., 2] >= np.quantile(many[..., 2], 0.75, axis=1, keepdims=True)
        lean = centres[:, :2] - (many[..., :2] * high[..., None]).sum(1) / high.sum(1)[:, None]
        front = opening + 8 * lean / extent[:, 1:2].clip(0.4) * (extent[:, 1:2] > 0.35)
        return cls(
            samples,
            extent,
            {} if rgb is None else colour_shares(rgb[rows.reshape(-1, COLOUR_SAMPLES)]),
            opening,
            front / np.linalg.norm(front, axis=1, keepdims=True).clip(1),
            walls.query(samples)[0].min(1).clip(max=10),
            np.array([_corner(walls, own) for own in samples]),
        )

    @property
    def centres(self) -> np.ndarray:
        """The middles of their points, (I, 3)."""
        return self.samples.mean(1)

    def gaps(self, rows: np.ndarray, columns: np.ndarray, axes: int = 3) -> np.ndarray:
        """Return the distances between A and B of the objects, (A, B); with 2 `axes`, in plan."""
        own = self.samples[rows, :, :axes]
        gaps = [KDTree(self.samples[j, :, :axes]).query(own)[0].min(1) for j in columns]
        return np.reshape(gaps, (len(columns), len(rows))).T


def _thinned(xyz: np.ndarray, side: float) -> KDTree:
    return KDTree(xyz[first_of_each(number_cells(xyz, side))] if len(xyz) else xyz)


def _mean_way(offsets: np.ndarray) -> np.ndarray:
    ways = offsets[:, :2] / np.linalg.norm(offsets[:, :2], axis=1, keepdims=True).clip(0.1)
    total = 1.5 * ways.sum(0) / (len(ways) + 3)
    return total / max(1, np.linalg.norm(total))


def _corner(walls: KDTree, own: np.ndarray) -> float:
    """Points of one wall lie on a line in plan, and those of a corner do not."""
    near = np.unique(np.concatenate([[], *walls.query_ball_point(own[:16], CORNER_REACH)]))
    if len(near) < 10:
        return 0.0
    across = np.sqrt(max(np.linalg.eigvalsh(np.cov(walls.data[near.astype(int), :2].T))[0], 0))
    return float(np.clip((across - 0.04) / 0.08, 0, 1))
