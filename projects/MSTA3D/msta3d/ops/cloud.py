"""Sampling and neighbour search on scenes of unequal size.

Indices carry no gradient, and sampling is sequential, so both run on the host for every device:
a GPU needs no compiled op, and gets the indices that a CPU gets.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from msta3d.kernels.voxel_grid import SceneError
from msta3d.ops.farthest_points import sample_tree
from msta3d.ops.neighbours import (
    bounding_boxes,
    closest_leaves,
    own_leaves,
    search_tree,
    split_cells,
)

LEAF_SIZE = 24
MAX_COORDINATE = 1e9  # Metres. Up to here, a tree's cells stay finer than any scan.
THREADED_POINTS = 20_000  # Below this, starting threads costs more than it saves.


class _Tree:
    """One scene's points, sorted into the leaves of a tree."""

    def __init__(self, xyz: np.ndarray) -> None:
        shifted = xyz.astype(np.float64) - float(xyz.min())
        cells = (shifted * (2**50 / (shifted.max() or 1))).astype(np.int64)
        self.order, self.nodes = split_cells(cells, LEAF_SIZE)
        self.xyz = xyz.take(self.order, 0)
        self.boxes = bounding_boxes(self.xyz, self.nodes)

    def sample(self, count: int) -> np.ndarray:
        first = int(self.order.argmin())
        return self.order[sample_tree(self.xyz, self.nodes, self.boxes, first, count)]

    def search(self, queries: "_Tree", k: int, radius: float, start: int, out: np.ndarray) -> None:
        """Fill `out` (M, k) with the rows nearest to each query, counted from `start`."""
        if queries is self:
            leaves = own_leaves(self.nodes)
        else:
            leaves = closest_leaves(self.boxes, self.nodes, queries.xyz)
        near = search_tree(self.xyz, self.nodes, self.boxes, queries.xyz, leaves, k, radius**2)
        out[queries.order] = np.append(self.order + start, -1).take(near)


class Cloud:
    """The positions of a batch, ready for searching. Scenes never exchange neighbours.

    Args:
        xyz: Positions, (N, 3) on any device, scenes end to end.
        sizes: The number of points in each scene.

    Raises:
        SceneError: A scene is empty, is not finite or exceeds `MAX_COORDINATE`.
    """

    def __init__(self, xyz: Tensor, sizes: Sequence[int]) -> None:
        if xyz.shape != (sum(sizes), 3):
            raise ValueError(f"positions of shape {tuple(xyz.shape)} for {sum(sizes)} points")
        self.xyz, self.sizes = xyz.float(), list(sizes)
        self._starts = list(accumulate(sizes, initial=0))
        self._scenes = np.split(self.xyz.detach().cpu().contiguous().numpy(), self._starts[1:-1])
        self._in_farthest_order = False
        for index, scene in enumerate(self._scenes):
            if not len(scene):
                raise SceneError("it has no points", index)
            if not np.abs(scene).max() < MAX_COORDINATE:
                raise SceneError("some of its coordinates are not finite, or are huge", index)

    @cached_property
    def scene_index(self) -> Tensor:
        """Each point's scene, (N,)."""
        return torch.from_numpy(np.arange(len(self.sizes)).repeat(self.sizes)).to(self.xyz.device)

    def farthest_points(self, counts: Sequence[int]) -> Tensor:
        """Choose `counts[b]` distinct points of scene b, each the farthest from those before.

        A scene begins with its first point. One of too few points gives them all.

        Returns:
            Rows, scene by scene and in the order chosen, (M,).
        """
        counts = [min(pair) for pair in zip(counts, self.sizes, strict=True)]
        if min(counts) < 1:
            raise ValueError(f"cannot choose {min(counts)} points")
        if self._in_farthest_order:
            rows = [np.arange(count) for count in counts]
        else:
            rows = self._map(_Tree.sample, self._trees, counts)
        joined = np.concatenate(rows) + np.repeat(self._starts[:-1], counts)
        return torch.from_numpy(joined).to(self.xyz.device)

    def sample(self, counts: Sequence[int]) -> "Cloud":
        """Return the cloud of `farthest_points`. Sampling that again costs nothing."""
        sizes = list(map(min, counts, self.sizes))
        cloud = Cloud(self.xyz[self.farthest_points(counts)], sizes)
        cloud._in_farthest_order = True
        return cloud

    def nearest(self, queries: "Cloud", k: int, radius: float = np.inf) -> Tensor:
        """Find the `k` points nearest to each of M queries, within `radius` and the same scene.

        Returns:
            Rows, nearest first, and then -1 if there are too few, (M, k).
        """
        if k < 1 or not radius >= 0 or len(queries.sizes) != len(self.sizes):
            raise ValueError(
                f"cannot find {k} neighbours within {radius} for {len(queries.sizes)} scenes "
                f"among {len(self.sizes)}"
            )
        near = np.empty((len(queries.xyz), k), np.int64)
        self._map(
            lambda tree, other, start, out: tree.search(other, k, float(radius), start, out),
            self._trees,
            queries._trees,
            self._starts,
            np.split(near, queries._starts[1:-1]),
        )
        return torch.from_numpy(near).to(self.xyz.device)

    def ball_query(self, queries: "Cloud", k: int, radius: float = np.inf) -> Tensor:
        """As `nearest`, but the nearest point fills every gap, even from outside the radius."""
        near = self.nearest(queries, k, radius)
        first = near[:, :1] if near[:, 0].min() >= 0 else self.nearest(queries, 1)
        return torch.where(near < 0, first, near)

    def offsets(self, near: Tensor, queries: "Cloud") -> Tensor:
        """Return the positions of the rows `near` (M, k) relative to their queries, (M, k, 3)."""
        return self.xyz.index_select(0, near.flatten()).view(*near.shape, 3) - queries.xyz[:, None]

    @cached_property
    def _trees(self) -> list[_Tree]:
        return self._map(_Tree, self._scenes)

    def _map(self, function: Callable, *arguments: Sequence) -> list:
        """Apply a function to every scene, on as many threads as torch uses."""
        threads = min(torch.get_num_threads(), len(self.sizes))
        if threads == 1 or len(self.xyz) < THREADED_POINTS:
            return list(map(function, *arguments))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, *arguments))
