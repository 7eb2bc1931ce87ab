"""From a scan as it comes to points as the model knows them: upright, in metres, evenly dense."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from msta3d.geometry import thinning
from msta3d.geometry.floors import find_floors
from msta3d.geometry.heading import headed
from msta3d.geometry.plausibility import Reading, check_stated, choose_reading
from msta3d.geometry.thinning import FARTHEST
from msta3d.ops.neighbours import split_cells
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame, turn_up
from msta3d.structures.limits import check_points
from msta3d.structures.scan import GREY, Scan
from msta3d.structures.units import parse_unit, parse_up

MAX_AREA = 25_000  # Square metres of faces to sample.
MAX_EXTENT = 5000.0  # Metres. float32 still resolves half a millimetre there.
FAR = 100.0  # Metres. Points that lie further from the origin are centred for float32.
THIN_FROM, THIN_CELL = 1_000_000, 0.02
# A mesh is sampled if a tenth of its area lies in triangles of over so many square metres.
LARGE_FACE, SAMPLES_PER_AREA = 0.005, 1600
# Points to the square metre. A cloud with under the first is filled up to the second, if so many
# times its points reach that. Under `TOO_SPARSE`, over a tenth of the objects are lost even so.
SPARSE, FILLED, MOST_FILL, TOO_SPARSE = 250, 600, 6, 200
FEW_POINTS = 1000  # So few are no room, and give what they can.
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
        storey: Each point's storey, (M,), from 0. `condition` finds it.
        height: Each point's height above its floor, (M,) float32, likewise.
        up_is_stated: Whether the user said which way is up.
    """

    scan: Scan
    name: str
    xyz: np.ndarray
    rgb: np.ndarray | None
    faces: np.ndarray | None
    rows: np.ndarray
    frame: Frame
    source: Path | None = None
    storey: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int16))
    height: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    up_is_stated: bool = True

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

    def shown_colours(self, beside_photos: bool) -> np.ndarray | None:
        """Return `rgb` if pictures can use it."""
        # Scanners without a camera may write black or white. An intensity need not match a photo.
        source = self.scan.colour_from
        return self.rgb if source == "colour" or (source and not beside_photos) else None

    def to_file(self, ids: np.ndarray) -> np.ndarray:
        """Carry whole numbers, (M, ...), to the scan's points, (N, ...) int32; -1 if unused."""
        padded = np.full((len(ids) + 1, *ids.shape[1:]), -1, np.int32)
        padded[:-1] = ids
        return padded.take(self.rows, 0)

    def to_faces(self, ids: np.ndarray) -> np.ndarray | None:
        """Carry whole numbers, (M,), to three places on each of the scan's faces, (F, 3).

        Those are the corners, but lie inside a large face. None unless the faces were sampled.
        """
        if self.scan.faces is None or self.faces is not None:
            return None
        rows = self.rows[self.scan.faces]
        used = np.flatnonzero((rows >= 0).all(1))
        large = used[thinning.face_areas(self.xyz, rows[used]) > LARGE_FACE]
        corners = self.xyz[rows[large]]
        rows[large] = cKDTree(self.xyz).query((corners + corners.mean(1, keepdims=True)) / 2)[1]
        return np.append(ids, -1)[rows]

    def from_file(self, ids: np.ndarray) -> np.ndarray:
        """Carry whole numbers of -1 or more from the scan's points, (N,), to these, (M,)."""
        carried = np.full(len(self.xyz) + 1, -2)
        carried[self.rows] = ids
        carried = carried[:-1]
        if not (new := carried == -2).any():
            return carried
        known = np.c_[self.xyz, carried][~new]
        if self.scan.faces is not None:
            # Points that were sampled on a face go with most of its corners. The nearest vertex
            # would give a floor of four corners to the furniture on it.
            faces = self.rows[self.scan.faces]
            used = (faces >= 0).all(1)
            faces, own = faces[used], ids[self.scan.faces[used]]  # Objects may share a corner.
            corners = np.c_[self.xyz[faces.ravel()], np.median(own, 1).repeat(3)]
            apart = np.arange(faces.size).reshape(-1, 3)
            known = np.r_[known, thinning.sample_faces(corners, apart, SAMPLES_PER_AREA)]
        carried[new] = known[cKDTree(known[:, :3]).query(self.xyz[new])[1], 3].round()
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

    def values(self) -> np.ndarray:
        """Return the positions and any colours, (M, 3 or 6)."""
        return self.xyz if self.rgb is None else np.c_[self.xyz, self.rgb]

    def extend(self, values: np.ndarray) -> None:
        """Add points that are none of the scan's, as `values` has them, and drop the faces."""
        self.xyz, self.faces = np.r_[self.xyz, values[:, :3]], None
        if self.rgb is not None:
            self.rgb = np.r_[self.rgb, values[:, 3:].round().astype(np.uint8)]

    def centre(self) -> None:
        """Count from the median point."""
        middle = thinning.median_point(self.xyz)
        self.xyz -= middle
        self.frame = self.frame.shifted(middle)

    def superpoints(self) -> np.ndarray:
        """Return the fine and coarse superpoints, (M, 2), each numbered from 0."""
        by_storey = self.storey.any() and self.faces is None
        if len(self.xyz) <= BLOCK and not by_storey:
            return compute_superpoints(self.xyz, self.rgb, self.faces)
        ids, first_free = np.empty((len(self.xyz), 2), np.int64), 0
        storey = self.storey if by_storey else np.zeros(len(self.xyz), bool)
        blocks = [np.flatnonzero(storey == number) for number in np.unique(storey)]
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
        unit: As `parse_unit` takes it. None lets `choose_reading` judge.
        up: As `parse_up` takes it, or None, likewise. "auto" takes the best guess.
    """
    check_points(len(scan))
    if scan.rgb is not None and scan.rgb.dtype != np.uint8:
        raise InputError(f"its colours are {scan.rgb.dtype}, not uint8 from 0 to 255")
    guess = isinstance(up, str) and up.lower() == "auto"
    free_unit, free_up = unit is None, up is None or guess
    points = _distinct(scan, name, None if unit is None else parse_unit(unit))
    implied = (scan.up or "z") if up is None or guess else up
    reading = Reading(points.frame.unit, parse_up(implied))
    check_stated(scan, reading.unit, reading.up, name)
    if free_unit or free_up:
        reading = choose_reading(
            points.xyz, points.frame.origin, points.faces, reading, name, free_unit, free_up, guess
        )
    if reading.unit != points.frame.unit:
        points = _distinct(scan, name, reading.unit)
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
    _fill_if_sparse(points, insist=not free_unit)

    if turned := reading.up != (0, 0, 1):
        turn = turn_up(reading.up)
        points.xyz = points.xyz @ turn.T
        origin = tuple(turn @ points.frame.origin)
        points.frame = replace(points.frame, up=reading.up, origin=origin)
    floors = find_floors(headed(points.xyz))
    kept = np.flatnonzero(floors.storey >= 0)
    height, sunken = points.xyz[:, 2] - floors.z, len(kept) < len(points.xyz)
    points.keep(floors.storey >= 0)
    if turned or sunken:
        points.centre()
    if turned or strays.any() or sunken:  # Each changes the order, and with it rounding.
        points.merge(numbers := _number_points(points.xyz))
        kept = kept[np.unique(numbers, return_index=True)[1]]
    points.storey = floors.storey[kept].astype(np.int16)
    points.height = height[kept].astype(np.float32)
    points.up_is_stated = not free_up
    _snap(points.xyz)
    return points


def _distinct(scan: Scan, name: str, unit: float | None) -> Conditioned:
    """Return the scan's real points in metres, centred, and each once."""
    scale = scan.metres(unit)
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
    points.merge(_number_points(points.xyz))
    points.centre()
    return points


def _number_points(xyz: np.ndarray) -> np.ndarray:
    """Number the distinct points of (N, 3) along a curve through space, whatever their order."""
    cells = np.rint(xyz / thinning.STEP).astype(np.int64)
    cells -= [axis.min() for axis in cells.T]
    order, nodes = split_cells(cells, 1)
    first = np.zeros(len(xyz), bool)
    first[nodes[1:, 0]] = True
    first[0] = False
    numbers = np.empty_like(order)
    numbers[order] = first.cumsum(dtype=order.dtype)
    return numbers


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
    points.extend(thinning.sample_faces(points.values(), points.faces, SAMPLES_PER_AREA))


def _fill_if_sparse(points: Conditioned, insist: bool) -> None:
    """Add points between those of a sparse cloud, so that a limit in points is one in area too."""
    count = len(points.xyz)
    if count > 3 * thinning.number_cells(points.xyz, 0.1).max():  # Quicker than the density.
        return
    if (density := thinning.density(points.xyz)) < TOO_SPARSE:
        fault = f"it has {density:,.0f} points to the square metre, and under {TOO_SPARSE} many"
        if count > FEW_POINTS and not insist:
            raise InputError(
                f"{fault} objects are missed. Export it more densely, or state its --unit to go on"
            )
        warnings.warn(f"{points.name}: {fault} objects are missed", stacklevel=1)
    if density < SPARSE and FEW_POINTS < count < THIN_FROM:
        more = int(count * (min(FILLED / density, MOST_FILL) - 1))
        points.extend(thinning.fill_gaps(points.values(), more))


def _snap(xyz: np.ndarray) -> None:
    """Undo what formats add to rounded coordinates, many of which lie on a voxel's very border."""
    for axis in xyz.T:
        rounded = np.rint(axis / thinning.STEP) * thinning.STEP
        if np.abs(rounded - axis).max() < thinning.STEP / 10:
            axis[:] = rounded
