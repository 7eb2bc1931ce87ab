"""The floor under each place of an upright scan, and its storeys. Lengths are in metres.

Level patches that touch form sheets. From the lowest up, a sheet is a floor if things stand on it
and none hang from it, and if it is neither furniture on a floor nor its reflection in one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from msta3d.geometry.thinning import STEP, linked_parts, median_point

VOXEL = 0.06
COLUMN = 4 * VOXEL
FILLED = 7  # Of a column's 16 voxels, a level patch fills so many more than what lies above it.
# Square metres: of any floor, of one a step above another, and of what is too large for furniture.
LEAST_AREA, RAISED_AREA, LARGE_AREA = 1.0, 2.0, 8.0
LOWEST_TOP, HIGHEST_TOP = 0.12, 1.25  # Of furniture that could pass for a floor.
BESIDE = 1.5  # Furniture has a lower floor within this of most of its top.
HEADROOM = 1.9  # Floors side by side are one storey if they differ by less.
REACH = 2.0  # A storey takes what lies above it, unless a lower floor is so much nearer.
# Hand-held scans warp a level floor by up to so much, and models are trained on that. So without
# a step, such a floor has one height, which is the first percentile of z.
WARP, STAIR = 0.7, 0.25
SUNKEN = 0.2  # A point so far under its floor is no part of the room.
AROUND = 48  # Patches: about a metre each way. A warped floor may be scanned twice, at two heights.
REFLECTED = 0.05  # Of a scan's things, no more lie just under a small floor.
_BITS = np.array([bin(mask).count("1") for mask in range(2**16)], np.int8)


class Floors(NamedTuple):
    """What N points stand on.

    Attributes:
        storey: Each one's storey, (N,), from 0 for the lowest; -1 under a floor.
        z: The height of the floor under it, (N,).
    """

    storey: np.ndarray
    z: np.ndarray


class _Storey:
    """The level patches of floors that belong together, (P, 3)."""

    def __init__(self, patches: np.ndarray, stepped: bool = False) -> None:
        self.patches, self.stepped, self.tree = patches, stepped, cKDTree(patches[:, :2])

    def under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far the nearest patch lies from places in the plan, (M, 2), and its z."""
        gaps, rows = self.tree.query(xy)
        return gaps, self.patches[rows, 2]

    def lowest(self, xy: np.ndarray) -> np.ndarray:
        """Return the least z of the patches around places in the plan, (M, 2)."""
        rows = self.tree.query(xy, range(1, min(AROUND, len(self.patches)) + 1))[1]
        return self.patches[rows, 2].min(1)


def find_floors(xyz: np.ndarray) -> Floors:
    """Find the floors of finite points with z up, (N, 3). Without any, the lowest points count."""
    middle = median_point(xyz)
    box, boxes, masks, keys = _boxes(xyz, middle)
    patches = _level_patches(boxes, masks, keys)
    level = cKDTree(patches).query(boxes, distance_upper_bound=VOXEL)[0] < np.inf
    level |= _BITS[masks] > 1.5 * FILLED  # A ceiling close under a floor is no patch.
    storeys = _storeys(list(_sheets(patches)), boxes, np.bincount(box) * ~level)
    storey, under = (values[box] for values in _assign(boxes, storeys))
    z = under.astype(xyz.dtype) + middle[2]
    flat = [not floor.stepped and np.ptp(floor.patches[:, 2]) < WARP for floor in storeys]
    for number in np.flatnonzero(flat or [True]):
        if (own := storey == number).any():
            z[own] = np.percentile(xyz[:, 2][own], 1).item()
    return Floors(storey, z)


def _boxes(xyz: np.ndarray, middle: np.ndarray) -> tuple[np.ndarray, ...]:
    """Gather points in slices of columns, one voxel high.

    Returns:
        Each point's box (N,); and of B boxes, the column's centre with the mean z (B, 3), a bit
        for each voxel that holds a point (B,), and ascending keys that count up a column (B,).
    """
    x, y, z = (
        ((axis - centre + STEP / 2) / VOXEL + 2**19).clip(4, 2**20 - 5).astype(np.int64)
        for axis, centre in zip(xyz.T, middle.astype(float), strict=True)
    )
    box, keys = pd.factorize(x >> 2 << 40 | y >> 2 << 20 | z, sort=True)
    filled = np.zeros((len(keys), 16), bool)
    filled[box, (x & 3) << 2 | y & 3] = True
    plan = (np.c_[keys >> 40, keys >> 20 & 2**20 - 1] - 2**17 + 0.5) * COLUMN
    heights = np.bincount(box, xyz[:, 2]) / np.bincount(box) - middle[2]
    return box, np.c_[plan, heights], np.packbits(filled, 1).view(np.uint16)[:, 0], keys


def _level_patches(boxes: np.ndarray, masks: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the places, (P, 3), where a column is filled across and open above."""

    def shifted(by: int) -> np.ndarray:
        rows = np.searchsorted(keys, keys + by).clip(max=len(keys) - 1)
        return np.where(keys[rows] == keys + by, masks[rows], 0)

    below, above = shifted(-1), shifted(1)
    fullest = (_BITS[masks] > _BITS[below]) & (_BITS[masks] >= _BITS[above])
    excess = _BITS[masks | below | above] - _BITS[shifted(2) | shifted(3)]
    return boxes[fullest & (excess >= FILLED)]


def _sheets(patches: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the large groups of touching patches, each (P, 3). A long ramp comes in pieces."""
    group = linked_parts(patches / (COLUMN, COLUMN, VOXEL), 1.4, np.inf)
    for number in np.flatnonzero(np.bincount(group) * COLUMN**2 >= LEAST_AREA):
        sheet = patches[group == number]
        piece = (sheet[:, 2] - sheet[:, 2].min()) // HEADROOM
        yield from (sheet[piece == value] for value in np.unique(piece))


def _storeys(sheets: list[np.ndarray], boxes: np.ndarray, things: np.ndarray) -> list[_Storey]:
    """Sort the floors among `sheets` into storeys. `things` counts the other points in each box."""
    storeys: list[_Storey] = []
    for sheet in sorted(sheets, key=lambda sheet: np.median(sheet[:, 2])):
        beside, home, step = np.zeros(len(sheet), bool), None, 0.0
        for number, storey in enumerate(storeys):
            gaps, z = storey.under(sheet[:, :2])
            rise, covers = sheet[:, 2] - z, np.median(gaps) < 2 * COLUMN
            nearest = np.median(rise[gaps <= gaps.min() + COLUMN])
            if nearest < (HIGHEST_TOP if covers else HEADROOM):
                home, step = number, nearest
            if 4 * len(storey.patches) > len(sheet):
                beside |= (rise > LOWEST_TOP) & (rise < HIGHEST_TOP) & (gaps < BESIDE)
        raised = step > LOWEST_TOP
        if beside.mean() > 0.7 or (raised and _inner_area(sheet) < RAISED_AREA):
            continue
        if not storeys and _stands_among_things(sheet, boxes, things):
            continue
        is_upper = raised or (bool(storeys) and home is None)
        if not _bears(sheet, boxes, things, is_upper) or _mirrored(sheet, sheets, boxes):
            continue
        if home is None:
            storeys.append(_Storey(sheet))
        else:
            stepped = storeys[home].stepped or abs(step) > STAIR
            storeys[home] = _Storey(np.r_[storeys[home].patches, sheet], stepped)
    return storeys


def _inner_area(sheet: np.ndarray) -> float:
    """Return a sheet's area without its rim, of which a counter has little."""
    tree = cKDTree(sheet[:, :2])
    around = tree.query_ball_point(tree.data, 1.5 * COLUMN, return_length=True)
    return float((around >= 9).sum() * COLUMN**2)


def _stands_among_things(sheet: np.ndarray, boxes: np.ndarray, things: np.ndarray) -> bool:
    """Tell whether a sheet is a small top in a scan whose floor is missing: much lies lower."""
    depth = np.median(sheet[:, 2]) - boxes[:, 2]
    lower = things[(depth > SUNKEN) & (depth < HIGHEST_TOP)].sum()
    return bool(len(sheet) * COLUMN**2 < RAISED_AREA and lower > REFLECTED * things.sum())


def _around(sheet: np.ndarray, boxes: np.ndarray, height: float) -> np.ndarray:
    """Return the rows of the boxes over or under a sheet's bounds, within `height` of it."""
    margin = (2 * COLUMN, 2 * COLUMN, height)
    low, high = sheet.min(0) - margin, sheet.max(0) + margin
    start, end = np.searchsorted(boxes[:, 0], (low[0], high[0]))  # They come by ascending x.
    return start + np.flatnonzero(((boxes[start:end] > low) & (boxes[start:end] < high)).all(1))


def _bears(sheet: np.ndarray, boxes: np.ndarray, things: np.ndarray, is_upper: bool) -> bool:
    """Tell whether more stands on a sheet than hangs from it, or holds it up."""
    near = _around(sheet, boxes, 1.0)
    gaps, z = _Storey(sheet).under(boxes[near, :2])
    rise, counts = boxes[near, 2] - z, things[near] * (gaps < 2.5 * COLUMN)

    def between(bottom: float, top: float) -> float:
        return float(counts[(rise > bottom) & (rise < top)].sum())

    share = 1.2 if len(sheet) * COLUMN**2 > LARGE_AREA else 0.6
    if not is_upper:  # A bare street has nothing on either side.
        return between(-1, -0.22) < share * between(0.22, 1) / 3 + len(sheet) / 4
    # The storey below may come close, but a room's worth has to stand here.
    hanging, standing = between(-0.22, -0.08), between(0.08, 0.22)
    return hanging < share * standing and 4 * between(0.7, 0.84) > standing > 20


def _mirrored(sheet: np.ndarray, sheets: list[np.ndarray], boxes: np.ndarray) -> bool:
    """Tell whether a sheet has a twin on the other side of a larger one just above it."""
    middle = np.median(sheet, 0)
    for mirror in (other for other in sheets if len(other) > len(sheet)):
        z = mirror[np.abs(mirror[:, :2] - middle[:2]).sum(1).argmin(), 2]
        if LOWEST_TOP < z - middle[2] < HIGHEST_TOP:
            twin = sheet * (1, 1, -1) + (0, 0, 2 * z)
            gaps = cKDTree(boxes[_around(twin, boxes, COLUMN)]).query(twin)[0]
            if (gaps < 0.08).mean() > 0.8:
                return True
    return False


def _assign(boxes: np.ndarray, storeys: list[_Storey]) -> tuple[np.ndarray, np.ndarray]:
    """Return the storey of each of B places, and the z of its floor."""
    storey, under = np.full(len(boxes), -1 if storeys else 0), np.zeros(len(boxes))
    nearest = np.full(len(boxes), np.inf)
    column, plan = pd.factorize(boxes[:, 0] + 1j * boxes[:, 1])
    for number, floor in enumerate(storeys):
        gaps, z = (values[column] for values in floor.under(np.c_[plan.real, plan.imag]))
        # What lies just under an upper floor is the ceiling of the storey below.
        depth = np.where((storey < 0) | (nearest > gaps + REACH), SUNKEN, LOWEST_TOP)
        above, claims = boxes[:, 2] > z - depth, gaps < nearest + REACH
        storey[above & claims] = number
        under = np.where(claims & (above | (storey < 0)), z, under)
        nearest = np.minimum(nearest, gaps)
    if storeys and (sunken := np.flatnonzero(storey < 0)).size:
        storey[sunken[boxes[sunken, 2] > storeys[0].lowest(boxes[sunken, :2]) - SUNKEN]] = 0
    return storey, under
