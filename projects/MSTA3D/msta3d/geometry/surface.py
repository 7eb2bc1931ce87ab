"""A scan's surfaces where its file has them, upright and in metres, to take measures on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from msta3d.geometry import thinning
from msta3d.geometry.floors import Floors, find_floors
from msta3d.geometry.thinning import FARTHEST
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

# Metres. A face with so long an edge is large, however thin it is, as on a table's leg.
LONG_EDGE, EDGE_STEP = 0.1, 0.04
DENSITY, MOST_SAMPLES = 800, 5_000_000  # Points on large faces: to the square metre, and in all.


@dataclass(frozen=True, eq=False)
class Surface:
    """M points that cover a scan of N: P of its own, and then others on its large faces.

    Attributes:
        scan: The scan.
        xyz: Positions in the model's coordinates, (M, 3).
        rows: The scan's points that come first, (P,): those that are present.
        faces: The scan's face on which each of the others lies, (M - P,).
    """

    scan: Scan
    xyz: np.ndarray
    rows: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, scan: Scan, frame: Frame) -> "Surface":
        with np.errstate(invalid="ignore", over="ignore"):
            xyz = frame.to_model(scan.xyz)
        x, y, z = (np.abs(axis) < FARTHEST for axis in xyz.T)
        present = x & y & z & scan.present()
        rows, faces = np.flatnonzero(present), np.zeros(0, np.int64)
        own = xyz if present.all() else xyz[rows]
        if scan.faces is not None:
            xyz[~present] = np.nan
            samples, faces = _on_large_faces(xyz, scan.faces)
            own = np.r_[own, samples]
        return cls(scan, own, rows, faces)

    @cached_property
    def floors(self) -> Floors:
        """What the M points stand on."""
        return find_floors(self.xyz) if len(self.xyz) else Floors(self.rows, np.zeros(0))

    def carry(self, ids: np.ndarray) -> np.ndarray:
        """Carry whole numbers, (N,), to these points, (M,); -1 where a face's corners differ."""
        if self.scan.faces is None:
            return ids[self.rows]
        a, b, c = ids[self.scan.faces[self.faces]].T
        return np.r_[ids[self.rows], np.where((a == b) & (b == c), a, -1)]

    def spread(
        self, result: Segmentation, values: Callable[[Segmentation], np.ndarray]
    ) -> np.ndarray:
        """Return `values` of a result's points, (N,), and of its faces, for these points, (M,)."""
        own = values(result)[self.rows]
        if self.scan.faces is None or not len(self.faces):
            return own
        return np.r_[own, values(result.on_faces(self.scan.faces))[self.faces]]

    def labels(self, result: Segmentation) -> tuple[np.ndarray, np.ndarray]:
        """Return a result's `instance`, and its `structure` or else `building`, each (M,).

        To measure and to draw, a wall need not be `built_in`. What is unknown is -1.
        """
        return self.spread(result, lambda own: own.instance), self.spread(result, _parts)

    def colours(self) -> np.ndarray:
        """Return the colours of a scan that has any, (M, 3). A face has the mean of its corners."""
        rgb, faces = self.scan.rgb, self.scan.faces
        assert rgb is not None
        if faces is None:
            return rgb[self.rows]
        return np.r_[rgb[self.rows], rgb[faces].mean(1).astype(np.uint8)[self.faces]]


def _parts(result: Segmentation) -> np.ndarray:
    if (parts := result.building) is None:
        return np.full(len(result.instance), -1, np.int8)
    return parts if result.structure is None else np.where(parts < 0, result.structure, parts)


def _on_large_faces(xyz: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points, (M, 3), on the large ones of triangles, (F, 3), and each one's face, (M,)."""
    a, b, c = (xyz.take(corner, 0) for corner in faces.T)
    lengths = np.sqrt([np.einsum("fk,fk->f", edge, edge) for edge in (b - a, c - b, a - c)])
    if not len(large := np.flatnonzero(lengths.max(0) > LONG_EDGE)):
        return xyz[:0], large
    corners = np.c_[xyz[faces[large].ravel()], large.repeat(3)]
    density = min(DENSITY, MOST_SAMPLES / (thinning.face_areas(xyz, faces[large]).sum() + 1))
    inside = thinning.sample_faces(corners, np.arange(len(corners)).reshape(-1, 3), density)
    # A thin face gets too few of those to hang together, so its longest edge gets a row of points.
    side, longest = lengths[:, large].argmax(0), lengths[:, large].max(0)
    counts = (longest / max(EDGE_STEP, longest.sum() / MOST_SAMPLES)).astype(np.int64)
    face = np.arange(len(large)).repeat(counts)
    share = (counts.cumsum()[face] - np.arange(len(face))) / (counts[face] + 1)
    start, end = (corners[3 * face + (side[face] + step) % 3] for step in (0, 1))
    samples = np.r_[inside, start + share[:, None] * (end - start)]
    return samples[:, :3], samples[:, 3].round().astype(np.int64)
