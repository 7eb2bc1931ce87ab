"""From a scan as it comes to points as the model knows them: upright, in metres, evenly dense."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from msta3d.geometry import thinning
from msta3d.geometry.plausibility import (
    check_height,
    check_stated,
    check_unit,
    check_up,
    estimate_up,
)
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame, turn_up
from msta3d.structures.limits import check_points
from msta3d.structures.scan import GREY, Scan
from msta3d.structures.units import parse_unit, parse_up

MAX_AREA = 25_000  # Square metres of faces to sample.
MAX_EXTENT = 5000.0  # Metres. float32 still resolves half a millimetre there.
FARTHEST = 1e9  # Metres. Points beyond are marks for "no return".
FAR = 100.0  # Metres. Points that lie further from the origin are centred for float32.
THIN_FROM, THIN_CELL = 1_000_000, 0.02
# A mesh is sampled if a tenth of its area lies in triangles of over so many square metres.
LARGE_FACE, SAMPLES_PER_AREA = 0.005, 1600
BLOCK = 2_000_000  # Points whose superpoints are computed at once, which bounds the memory.


@dataclass(eq=False)
class Conditioned:
    """The M points that stand for a scan's N.

    Attributes:
        scan: The scan as it came.
        name: What messages call it.
        xyz: Positions in metres with z up, (M, 3), in an order that does not depend on the file's.
        rgb: Colours, or the greys that stand for them, (M, 3) uint8, or None.
        faces: Triangles, (F, 3), or None.
        rows: The point that stands for each of the scan's, (N,); -1 for none.
        frame: The way from the scan's coordinates to `xyz`.
        source: The scan's file, if it has one.
    """

    scan: Scan
    name: str
    xyz: np.ndarray
    rgb: np.ndarray | None
    faces: np.ndarray | None
    rows: np.ndarray
    frame: Frame
    source: Path | None = None

    def for_pipeline(self, centred: bool = False) -> tuple[np.ndarray, Frame]:
        """Return positions and colours, (M, 6) float32, as in a prepared scene, and their frame.

        They stay where the file has them, unless that is `FAR` out or they are to be `centred`.
        """
        origin = np.array(self.frame.origin)
        shift = origin * (not centred and np.abs(origin).max() < FAR)
        values = np.empty((len(self.xyz), 6), np.float32)
        np.add(self.xyz, shift, out=values[:, :3])
        values[:, 3:] = GREY if self.rgb is None else self.rgb
        return values, self.frame.shifted(-shift)

    def to_file(self, ids: np.ndarray) -> np.ndarray:
        """Carry whole numbers, (M, ...), to the scan's points, (N, ...) int32; -1 if unused."""
        padded = np.full((len(ids) + 1, *ids.shape[1:]), -1, np.int32)
        padded[:-1] = ids
        return padded.take(self.rows, 0)

    def from_file(self, ids: np.ndarray) -> np.ndarray:
        """Carry whole numbers of -1 or more from the scan's points, (N,), to these, (M,)."""
        carried = np.full(len(self.xyz) + 1, -2)
        carried[self.rows] = ids
        carried = carried[:-1]
        if (new := carried == -2).any():
            assert self.scan.faces is not None
            # Points that were sampled on a face go with most of its corners. The nearest vertex
            # would give a floor of four corners to the furniture on it.
            faces = self.rows[self.scan.faces]
            used = (faces >= 0).all(1)
            faces, own = faces[used], ids[self.scan.faces[used]]  # Objects may share a corner.
            corners = np.c_[self.xyz[faces.ravel()], np.median(own, 1).repeat(3)]
            apart = np.arange(faces.size).reshape(-1, 3)
            samples = thinning.sample_faces(corners, apart, SAMPLES_PER_AREA)
            carried[new] = samples[cKDTree(samples[:, :3]).query(self.xyz[new])[1], 3].round()
        return carried

    def keep(self, kept: np.ndarray) -> None:
        """Drop the points that are false in `kept`, (M,), and their faces."""
        if not kept.all():
            self.xyz, self.rgb = self.xyz[kept], None if self.rgb is None else self.rgb[kept]
            self._renumber(np.where(kept, kept.cumsum() - 1, -1))

    def merge(self, groups: np.ndarray) -> None:
        """Replace the points by the means of their `groups`, (M,)."""
        self.xyz = thinning.group_means(self.xyz, groups)
        if self.rgb is not None:
            self.rgb = thinning.group_means(self.rgb, groups).round().astype(np.uint8)
        self._renumber(groups)

    def centre(self) -> None:
        """Count from the median point."""
        middle = thinning.median_point(self.xyz)
        self.xyz -= middle
        self.frame = self.frame.shifted(middle)

    def superpoints(self) -> np.ndarray:
        """Return the fine and coarse superpoints, (M, 2), each numbered from 0."""
        if len(self.xyz) <= BLOCK:
            return compute_superpoints(self.xyz, self.rgb, self.faces)
        ids, first_free = np.empty((len(self.xyz), 2), np.int64), 0
        blocks = [np.arange(len(self.xyz))]
        while blocks:
            rows = blocks.pop()
            if len(rows) > BLOCK:
                axis = np.ptp(self.xyz[rows[::100]], axis=0).argmax()
                blocks += np.array_split(rows[self.xyz[rows, axis].argpartition(len(rows) // 2)], 2)
                continue
            rows.sort()
            rgb = None if self.rgb is None else self.rgb[rows]
            ids[rows] = part = compute_superpoints(self.xyz[rows], rgb) + first_free
            first_free = part.max(0) + 1
        return ids

    def _renumber(self, numbers: np.ndarray) -> None:
        self.rows = np.append(numbers, -1).astype(np.int32)[self.rows]
        if self.faces is not None:
            faces = numbers[self.faces]
            a, b, c = faces.T
            faces = faces[(faces >= 0).all(1) & (a != b) & (b != c) & (a != c)]
            self.faces = faces if len(faces) else None


def condition(
    scan: Scan, name: str, unit: str | float | None = None, up: str | Sequence[float] | None = None
) -> Conditioned:
    """Leave out what is no point of the room, even out the rest, and stand it upright.

    Args:
        scan: It stays as it is.
        name: What warnings call it.
        unit: As `parse_unit` takes it. None takes the file's, or else metres, and checks that.
        up: As `parse_up` takes it, or "auto". None takes the format's, or else z, and checks that.
    """
    check_points(len(scan))
    if scan.rgb is not None and scan.rgb.dtype != np.uint8:
        raise InputError(f"its colours are {scan.rgb.dtype}, not uint8 from 0 to 255")
    scale = scan.metres(None if unit is None else parse_unit(unit))
    with np.errstate(over="ignore"):
        xyz = scan.xyz * scale
    rows = np.arange(len(scan), dtype=np.int32)
    points = Conditioned(scan, name, xyz, scan.appearance(), scan.faces, rows, Frame(tuple(scale)))
    x, y, z = ((axis > -FARTHEST) & (axis < FARTHEST) for axis in xyz.T)
    del xyz, rows
    points.keep(x & y & z & scan.present())
    if not len(points.xyz):
        raise InputError("no point has a finite position, or the file hides all that have")
    points.centre()
    points.merge(thinning.number_points(points.xyz))
    points.centre()
    if unit is None:
        check_unit(points.xyz, points.faces is not None)
    _sample_large_faces(points)
    strays = thinning.find_strays(points.xyz)
    points.keep(~strays)
    if (extent := max(np.ptp(axis) for axis in points.xyz.T)) > MAX_EXTENT:
        raise InputError(
            f"it spans {extent:,.0f} m, over the limit of {MAX_EXTENT:,.0f} m; check --unit"
        )
    points.centre()
    if len(points.xyz) > THIN_FROM:
        cells = thinning.number_cells(points.xyz, THIN_CELL)
        if 2 * cells.max() < len(cells):
            points.merge(cells)

    origin = np.array(points.frame.origin)
    if isinstance(up, str) and up.lower() == "auto":
        upward = parse_up(estimate_up(points.xyz, origin, name).tolist())
    else:
        upward = parse_up((scan.up or "z") if up is None else up)
    check_stated(scan, points.frame.unit, upward, name)
    if up is None:
        check_up(points.xyz, origin, np.array(upward), name)
    if turned := upward != (0, 0, 1):
        turn = turn_up(upward)
        points.xyz = points.xyz @ turn.T
        points.frame = replace(points.frame, up=upward, origin=tuple(turn @ origin))
        points.centre()
    if turned or strays.any():  # Either changes the order, and with it rounding.
        points.merge(thinning.number_points(points.xyz))
    _snap(points.xyz)
    if unit is None:
        check_height(points.xyz[:, 2], name)
    return points


def _sample_large_faces(points: Conditioned) -> None:
    """Turn a mesh with too few vertices into a cloud: those vertices, then points on its faces."""
    if points.faces is None:
        return
    areas = thinning.face_areas(points.xyz, points.faces)
    # A needle of over 10 m leads to a stray vertex, and is no surface.
    large = np.flatnonzero(areas > LARGE_FACE)
    lengths = np.linalg.norm(np.ptp(points.xyz[points.faces[large]], axis=1), axis=1)
    needles = large[(lengths > 10) & (areas[large] < lengths**2 / 500)]
    points.faces, areas = np.delete(points.faces, needles, 0), np.delete(areas, needles)
    if areas[areas > LARGE_FACE].sum() <= areas.sum() / 10:
        return
    if areas.sum() > MAX_AREA:
        raise InputError(
            f"its faces cover {areas.sum():,.0f} square metres, over the limit of {MAX_AREA:,}; "
            "check --unit"
        )
    values = points.xyz if points.rgb is None else np.c_[points.xyz, points.rgb]
    values = np.r_[values, thinning.sample_faces(values, points.faces, SAMPLES_PER_AREA)]
    points.xyz, points.faces = values[:, :3].copy(), None
    if points.rgb is not None:
        points.rgb = values[:, 3:].round().astype(np.uint8)


def _snap(xyz: np.ndarray) -> None:
    """Undo what formats add to rounded coordinates, many of which lie on a voxel's very border."""
    for axis in xyz.T:
        rounded = np.rint(axis / thinning.STEP) * thinning.STEP
        if np.abs(rounded - axis).max() < thinning.STEP / 10:
            axis[:] = rounded
