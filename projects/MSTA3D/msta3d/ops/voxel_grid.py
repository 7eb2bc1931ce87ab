"""Voxelisation, and which voxel reads which in a sparse convolution."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from msta3d.ops.jit import kernel
from msta3d.ops.threads import run_parallel
from msta3d.structures.errors import InputError

# A voxel's key holds its scene, x, y and z in 16 bits each. The largest value of a field is
# never used, so a step off the grid's edge cannot land on another voxel.
SHIFTS = (48, 32, 16, 0)
MAX_EXTENT = (1 << 16) - 1
_STEPS = [(x << 32) + (y << 16) + z for x, y, z in product((-1, 0, 1), repeat=3)]


class SceneError(InputError):
    """One scene of a batch is unusable. `index` is its place in the batch."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


@dataclass(eq=False)
class Rules:
    """The rows that one convolution connects.

    Attributes:
        table: The input row that each output row reads at each kernel offset, or -1,
            (K, V_out) int32. Offsets run over x, y, z with z fastest.
        reverse: The same for the convolution that goes back, (K, V_in). None if input and
            output are the same voxels, where it is `table` with the offsets mirrored.
        keys: The voxels' keys, (V,), if input and output are the same voxels.
        cache: What a back end derives from these rules, kept for the next convolution.
    """

    table: Tensor
    reverse: Tensor | None = None
    keys: Tensor | None = None
    cache: dict[str, Any] = field(default_factory=dict)


def unpack_keys(keys: Tensor) -> Tensor:
    """Return the scene, x, y and z of each key, (V, 4)."""
    return torch.stack([(keys >> shift) & MAX_EXTENT for shift in SHIFTS], 1)


@kernel(parallel=True)
def _neighbour_table(keys: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Find neighbours by walking the sorted keys once for each of the nine (x, y) steps."""
    size = len(keys)
    table = np.empty((27, size), np.int32)
    for column in prange(9):
        rows = table[3 * column : 3 * column + 3]
        rows[:] = -1
        cursor = 0
        for i in range(size):
            lowest = keys[i] + steps[3 * column]
            while cursor < size and keys[cursor] < lowest:
                cursor += 1
            j = cursor
            while j < size and keys[j] <= lowest + 2:
                rows[keys[j] - lowest, i] = j
                j += 1
    return table


def search_neighbours(keys: Tensor) -> Tensor:
    """Return the 3x3x3 table of sorted keys, (27, V) int32, in plain torch."""
    wanted = keys + keys.new_tensor(_STEPS)[:, None]
    found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys[found] == wanted, found, -1).int()


@dataclass(eq=False)
class VoxelGrid:
    """The occupied voxels of a batch at one resolution.

    Attributes:
        keys: One per voxel, ascending, (V,) int64.
        shape: The size of the grid along x, y and z, which all scenes share.
    """

    keys: Tensor
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def neighbours(self) -> Rules:
        """The rules of a 3x3x3 submanifold convolution."""
        if self.keys.device.type == "cpu":
            table = run_parallel(_neighbour_table, self.keys, np.array(_STEPS))
            return Rules(torch.from_numpy(table), keys=self.keys)
        return Rules(search_neighbours(self.keys), keys=self.keys)

    def coarsen(self, drop_border: bool) -> tuple["VoxelGrid", Rules, Rules]:
        """Halve the resolution.

        Args:
            drop_border: Leave the last slice of an axis of odd size without parents.

        Returns:
            The coarser grid, and the rules of the 2x2x2 convolutions down to it and back up.
        """
        keys, rows = self.keys, torch.arange(len(self), device=self.keys.device)
        for shift, size in zip(SHIFTS[1:], self.shape, strict=True):
            if drop_border and size % 2:
                kept = (keys >> shift) & MAX_EXTENT != size - 1
                keys, rows = keys[kept], rows[kept]
        halved = (keys >> 48 << 48) | ((keys >> 1) & 0x7FFF_7FFF_7FFF)
        parent_keys, parents = torch.unique(halved, return_inverse=True)
        offsets = ((keys >> 30) & 4) | ((keys >> 15) & 2) | (keys & 1)
        down = keys.new_full((8, len(parent_keys)), -1, dtype=torch.int32)
        up = keys.new_full((8, len(self)), -1, dtype=torch.int32)
        down[offsets, parents], up[offsets, rows] = rows.int(), parents.int()
        shape = tuple((size + (not drop_border)) // 2 for size in self.shape)
        return VoxelGrid(parent_keys, shape), Rules(down, up), Rules(up, down)


def voxelize(
    xyz: Tensor, sizes: list[int], voxel_size: float, min_shape: int = 1
) -> tuple[VoxelGrid, Tensor]:
    """Put the points of a batch into voxels. Each scene's grid starts at its minimum corner.

    Args:
        xyz: Positions in metres, (N, 3), scenes end to end.
        sizes: The number of points in each scene.
        voxel_size: A voxel's side in metres.
        min_shape: The least size of the grid along each axis.

    Returns:
        The grid, and each point's voxel, (N,).

    Raises:
        SceneError: A scene is empty, is not finite or spans more than `MAX_EXTENT` voxels.
    """
    if 0 in sizes:
        raise SceneError("it has no points", sizes.index(0))
    # Axes first: reductions along the last axis are the fast ones.
    scenes = (xyz.float().t().contiguous() * (1 / voxel_size)).split(sizes, 1)
    scenes = tuple(scene - scene.amin(1, keepdim=True) for scene in scenes)
    extents = torch.stack([scene.amax(1) for scene in scenes]).cpu()
    for index, extent in enumerate(extents):
        if not extent.isfinite().all():
            raise SceneError("some of its coordinates are not finite", index)
        if extent.max() >= MAX_EXTENT:
            raise SceneError(
                f"it spans {extent.max() * voxel_size:,.0f} m, and at most "
                f"{MAX_EXTENT * voxel_size:,.0f} m fit the voxel grid; is it in metres?",
                index,
            )
    cells = (scene.long() for scene in scenes)
    keys = torch.cat([(x << 32 | y << 16 | z) + (b << 48) for b, (x, y, z) in enumerate(cells)])
    voxel_keys, point_to_voxel = torch.unique(keys, return_inverse=True)
    shape = tuple(max(min_shape, int(size) + 1) for size in extents.amax(0))
    return VoxelGrid(voxel_keys, shape), point_to_voxel
