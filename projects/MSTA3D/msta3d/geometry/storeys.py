"""The floor and the ceiling of each storey. Lengths are in metres."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from msta3d.geometry.floors import HEADROOM
from msta3d.geometry.surface import Surface
from msta3d.geometry.thinning import group_means, number_cells
from msta3d.structures.label_sets import BUILT_IN, CEILING, FLOOR, WALL
from msta3d.structures.segmentation import Segmentation

CELL, MOST_CELLS = 0.05, 16_000_000  # A storey of over 200 m each way gets larger cells.
# The floor goes on across gaps up to so wide, such as a wardrobe's shadow, and under what is unseen
# in its midst, up to so many square metres. Larger holes are courtyards and atria.
GAP, HOLE = 0.8, 6.0
LEAST_CEILING = 1.0  # Square metres.
UPRIGHT = 0.3  # A wall is at least so tall. Less is a sill or a ledge.
MOST_POINTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Square cells over the plan, in rows along x.

    Attributes:
        corner: The least x and y, (2,).
        side: Of a cell.
        shape: The number of rows and columns.
    """

    corner: np.ndarray
    side: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, xy: np.ndarray, margin: float, side: float = CELL) -> "Grid":
        """Return the grid that holds places, (M, 2) with M > 0, and a margin."""
        low, high = np.transpose([(axis.min(), axis.max()) for axis in xy.T])
        side = max(side, (high - low).max() / MOST_CELLS**0.5)
        border = np.ceil(margin / side) + 1
        columns, rows = ((high - low) / side + 2 * border + 1).astype(int)
        return cls(low - border * side, side, (rows, columns))

    def cells(self, xy: np.ndarray) -> np.ndarray:
        """Return the flat index of each place's cell, (M,)."""
        column, row = ((xy - self.corner) / self.side).astype(np.int64).T
        return row * self.shape[1] + column

    def covered(self, cells: np.ndarray) -> np.ndarray:
        """Return which cells are among these, as an image."""
        image = np.zeros(self.shape, bool)
        image.ravel()[cells] = True
        return image

    def closed(self, image: np.ndarray, gap: float) -> np.ndarray:
        """Fill an image's gaps up to a width. Square corners along x and y stay as they are."""
        width = int(gap / self.side) // 2 * 2 + 1
        return ndimage.minimum_filter(ndimage.maximum_filter(image, width), width)


@dataclass(frozen=True, eq=False)
class Storey:
    """A storey from above, turned so that its walls run along x and y.

    Attributes:
        turn: What the plan's x + iy was multiplied by.
        grid: The cells of the next four images.
        floor: Where there is floor, seen or not.
        walls: Where a wall stands.
        lintels: Where that is seen only overhead, as above a doorway or a wardrobe.
        doors: Where a door or window stands.
        floor_area: In square metres; NaN if no floor is seen.
        ceiling_height: Its median above the floor; NaN if no ceiling is seen.
    """

    turn: complex
    grid: Grid
    floor: np.ndarray
    walls: np.ndarray
    lintels: np.ndarray
    doors: np.ndarray
    floor_area: float
    ceiling_height: float


def find_storeys(surface: Surface, result: Segmentation) -> list[Storey]:
    """Return each storey of a scan, from the lowest. Without `building`, all is furniture."""
    instance, parts = surface.labels(result)
    storey = surface.floors.storey
    # What is in no object and no part of the building may be a stray.
    rows = np.flatnonzero(((instance >= 0) | (parts >= 0)) & (storey >= 0))
    rows = rows[:: 1 + len(rows) // MOST_POINTS]
    each = (rows[storey[rows] == number] for number in range(storey.max(initial=-1) + 1))
    return [_storey(surface.xyz[own], parts[own], surface.floors.z[own]) for own in each]


def square_turn(xy: np.ndarray) -> complex:
    """Return the least turn, as a factor for x + iy, that lays walls along x and y.

    Then their points, (M, 2), crowd into few values of each.
    """
    plan = xy[:: 1 + len(xy) // 3000] @ (1, 1j)
    if len(plan) < 2:
        return 1
    plan -= np.median(plan.real) + 1j * np.median(plan.imag)
    plan *= 50 / (np.percentile(np.abs(plan), 90) or 1)

    def crowding(angle: float) -> float:
        turned = plan * np.exp(1j * angle)
        bins = ((axis.clip(-100, 100) + 100).astype(int) for axis in (turned.real, turned.imag))
        return sum(np.square(np.bincount(values)).sum() for values in bins)

    best = max(np.radians(np.arange(-45, 45, 1.5)), key=crowding)
    return np.exp(1j * max(best + np.radians(np.arange(-1, 1.1, 0.25)), key=crowding))


def turned(xyz: np.ndarray, turn: complex) -> np.ndarray:
    """Return the plan of points, (..., 3), after a turn, (..., 2)."""
    return xyz[..., :2] @ np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])


def _storey(xyz: np.ndarray, parts: np.ndarray, ground: np.ndarray) -> Storey:
    turn = square_turn(xyz[:, :2])
    xy, z = turned(xyz, turn), xyz[:, 2]
    grid = Grid.around(xy if len(xy) else np.zeros((1, 2)), GAP)
    cells = grid.cells(xy)
    floor, ceiling = (np.flatnonzero(parts == part) for part in (FLOOR, CEILING))
    walls, doors = (_upright(grid, cells[parts == p], z[parts == p]) for p in (WALL, BUILT_IN))
    low = (parts == WALL) & (z - ground < HEADROOM)
    lintels = walls & ~ndimage.maximum_filter(_upright(grid, cells[low], z[low]), 3)
    if not len(floor):
        return Storey(turn, grid, np.zeros_like(walls), walls, lintels, doors, np.nan, np.nan)

    # A window shows what lies outside.
    inside = _filled(grid, grid.covered(cells[parts != BUILT_IN]))
    rooms, _ = ndimage.label(inside & ~walls & ~doors)
    seen = rooms.ravel()[cells[np.r_[floor, ceiling]]]
    inside &= np.isin(rooms, np.append(seen, 0))  # Not what is behind a wall, or within one.
    inside = ~grid.closed(~inside, GAP / 4)  # Nor a wall without a floor beside it.
    pieces, _ = ndimage.label(inside)
    inside &= np.isin(pieces, pieces.ravel()[cells[floor]])
    # The face of a wall runs through the middle of its cells, and so does an open edge.
    edge = inside & (walls | doors | ~ndimage.binary_erosion(inside))
    area = (inside.sum() - edge.sum() / 2) * grid.side**2
    height = _ceiling_height(xyz[floor], xyz[ceiling])
    return Storey(turn, grid, inside, walls, lintels, doors, area, height)


def _upright(grid: Grid, cells: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return where points, by their cells and heights, (M,), form something `UPRIGHT`."""
    top, bottom = np.full((2, np.prod(grid.shape)), -np.inf)
    np.maximum.at(top, cells, z)
    np.maximum.at(bottom, cells, -z)
    return grid.closed((top + bottom > UPRIGHT).reshape(grid.shape), GAP / 4)


def _filled(grid: Grid, covered: np.ndarray) -> np.ndarray:
    """Return an image without its gaps and small holes."""
    closed = grid.closed(covered, GAP)
    holes, _ = ndimage.label(~closed)
    small = np.bincount(holes.ravel()) * grid.side**2 < HOLE
    small[holes[0, 0]] = False  # All around the storey.
    return closed | small[holes]


def _ceiling_height(floor: np.ndarray, ceiling: np.ndarray) -> float:
    """Return the median over the ceiling's area. What is lower than a door is a shelf or a beam."""
    floor, ceiling = (_patches(xyz, 4 * CELL) for xyz in (floor, ceiling))
    heights = ceiling[:, 2] - floor[cKDTree(floor[:, :2]).query(ceiling[:, :2])[1], 2]
    heights = heights[heights > HEADROOM]
    return float(np.median(heights)) if len(heights) * (4 * CELL) ** 2 > LEAST_CEILING else np.nan


def _patches(xyz: np.ndarray, side: float) -> np.ndarray:
    return group_means(xyz, number_cells(xyz * (1, 1, 0), side))
