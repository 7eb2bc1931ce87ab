"""Cutting a scene that is too large for one pass into storeys and overlapping tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from torch import Tensor

from msta3d.geometry.floors import find_floors

LOWEST_BUILDING = 2.8  # Metres. A lower scene has one storey.
MIN_POINTS = 32  # A tile with fewer of its own holds only strays.
# Metres: the most that a block spans, since `superpoint_graph` has tables that repeat after 25.6,
# and what it sees beyond its own points.
BLOCK_WIDTH, MARGIN = 22.0, 1.0


@dataclass(frozen=True, eq=False)
class Tile:
    """M points of a scene.

    Attributes:
        cell: The tile's storey, column and row. Only adjacent tiles of a storey overlap.
        rows: The points, (M,).
        weights: How well the tile sees each, (M,): 1 inside, and falling to 0 across an overlap.
    """

    cell: tuple[int, int, int]
    rows: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Tiling:
    """What a model may see in one pass. Lengths are in metres, along x and y.

    Attributes:
        max_extent: A scene up to so wide is taken whole.
        tile_size: A wider one is cut into tiles up to so wide.
        overlap: The width of the strip that adjacent tiles share.
        max_points: Of a scene or tile with more points, the network reads a sample.
    """

    max_extent: float = 20.0
    tile_size: float = 10.0
    overlap: float = 2.5
    max_points: int = 1_000_000

    def __post_init__(self) -> None:
        if not (0 < 3 * self.overlap <= self.tile_size <= self.max_extent and self.max_points > 0):
            raise ValueError(f"{self} needs 0 < 3 overlap <= tile_size <= max_extent, and points")

    def for_copy(self, scale: float) -> "Tiling":
        """Return the limits for a scaled and turned copy, which is whole if its scene can be."""
        scale = max(scale, 1)
        diagonal = self.max_extent * 2**0.5
        return replace(self, max_extent=scale * diagonal, tile_size=scale * self.tile_size)

    def too_wide(self, points: Tensor | np.ndarray) -> bool:
        """Tell whether finite points, (N, 3 + C), have to be cut."""
        extents = (points[:, axis].max() - points[:, axis].min() for axis in (0, 1))
        return len(points) > 0 and any(self.max_extent < extent < np.inf for extent in extents)

    @staticmethod
    def storeys(points: Tensor, storey: np.ndarray | None = None) -> list[np.ndarray]:
        """Return the rows of each storey of points, (N, 3 + C), if there are several.

        Each point's `storey`, (N,), is found unless it is given.
        """
        if not (len(points) and LOWEST_BUILDING < points[:, 2].max() - points[:, 2].min() < np.inf):
            return []
        if storey is None:
            xyz = points[:, :3].cpu().numpy()
            storey = find_floors(xyz).storey if np.isfinite(xyz).all() else np.zeros(1, int)
        numbers = np.flatnonzero(np.bincount(storey + 1)[1:])
        return [np.flatnonzero(storey == number) for number in numbers] if len(numbers) > 1 else []

    def cut(self, xy: np.ndarray, storeys: Sequence[np.ndarray] = ()) -> Iterator[Tile]:
        """Yield the tiles of finite positions (N, 2), given the rows of any `storeys`."""
        for number, rows in enumerate(storeys or [np.arange(len(xy))]):
            if not self.too_wide(own := xy[rows]):
                yield Tile((number, 0, 0), rows, np.ones(len(rows)))
                continue
            for (i, j), inside, weights in self._cut_plan(own):
                yield Tile((number, i, j), rows[inside], weights)

    def blocks(
        self, xy: np.ndarray, tiles: Sequence[Tile]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Share out the points of `tiles` among blocks that are as large as one pass may take.

        Yields:
            A block's rows, (M,), and which are its own, (M,) bool. The others lie in its margin.
        """
        storey = np.full(len(xy), -1, np.int32)
        for tile in tiles:
            storey[tile.rows] = tile.cell[0]
        seen = (np.flatnonzero(storey == number) for number in {tile.cell[0] for tile in tiles})
        stack = [(rows, np.ones(len(rows), bool)) for rows in seen]
        while stack:
            rows, own = stack.pop()
            places = xy.take(rows, 0)
            ends = [(axis.min(), axis.max()) for axis in places[own].T]
            low, high = ends[axis := int(np.ptp(ends, axis=1).argmax())]
            fits = len(rows) <= self.max_points or high - low <= self.tile_size
            if fits and high - low <= BLOCK_WIDTH:
                yield rows, own
                continue
            along = places[:, axis]
            for half in (lower := along < (low + high) / 2), ~lower:
                mine = along[own & half]
                near = (along >= mine.min() - MARGIN) & (along <= mine.max() + MARGIN)
                stack.append((rows[near], (own & half)[near]))

    def _cut_plan(self, xy: np.ndarray) -> Iterator[tuple]:
        """Yield each tile's column and row, points and weights. Empty space costs nothing."""
        starts, strides = np.array([self._grid(axis) for axis in xy.T], np.float32).T
        places = (xy - starts) / strides
        cells = np.floor(places).clip(-(2**30), 2**30).astype(np.int64)
        index, keys = pd.factorize((cells[:, 0] << 32) + cells[:, 1], sort=True)
        order = np.argsort(index.astype(np.min_scalar_type(len(keys))), kind="stable")
        parts = np.split(order, np.bincount(index).cumsum()[:-1])
        own = {tuple(cells[rows[0]].tolist()): rows for rows in parts}
        del cells, index
        for (i, j), rows in own.items():
            if len(rows) < MIN_POINTS:
                continue
            around = product((i - 1, i, i + 1), (j - 1, j, j + 1))
            rows = np.concatenate([own[cell] for cell in around if cell in own])
            weights = np.ones(len(rows), np.float32)
            for along, cell, stride in zip(places.T, (i, j), strides, strict=True):
                inside = (0.5 - np.abs(along[rows] - (cell + 0.5))) * stride
                weights *= (0.5 + inside / self.overlap).clip(0, 1)
            yield (i, j), rows[weights > 0], weights[weights > 0]

    def _grid(self, values: np.ndarray) -> tuple[float, float]:
        """Return the start and stride of equal cells along one axis, regardless of far strays."""
        low, high = np.percentile(values, (1, 99), method="nearest")
        near = values[(values >= low - self.overlap) & (values <= high + self.overlap)]
        start, extent = near.min() - 0.01, np.ptp(near) + 0.02
        stride = self.tile_size - self.overlap
        if extent <= self.tile_size:
            return start, max(extent, stride)
        return start, extent / np.ceil(extent / stride)
