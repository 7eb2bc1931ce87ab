"""Voxelisation, and which voxel reads which in a sparse convolution."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msta3d.kernels.jit import kernel
from msta3d.kernels.threads import run_tasks
from msta3d.kernels.transfer import to_device, to_host
from msta3d.structures.errors import InputError

# A voxel's key holds its scene, x, y and z in 16 bits each. The largest value of a field is
# never used, so a step off the grid's edge cannot land on another voxel.
SHIFTS = (48, 32, 16, 0)
MAX_EXTENT = (1 << 16) - 1
_ABSENT = (1 << 63) - 1  # Sorts after every key.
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
        shape: With `keys`, the number of scenes and the size of the grid along x, y and z.
        cache: What a back end derives from these rules, kept for the next convolution.
    """

    table: Tensor
    reverse: Tensor | None = None
    keys: Tensor | None = None
    shape: tuple[int, ...] = ()
    cache: dict[str, Any] = field(default_factory=dict)


def unpack_keys(keys: Tensor) -> Tensor:
    """Return the scene, x, y and z of each key, (V, 4)."""
    return torch.stack([(keys >> shift) & MAX_EXTENT for shift in SHIFTS], 1)


@kernel()
def _neighbour_table(
    begin: int, end: int, keys: np.ndarray, steps: np.ndarray, table: np.ndarray
) -> None:
    """Fill some voxels' columns, by walking the sorted keys once for each of nine (x, y) steps."""
    size = len(keys)
    table[:, begin:end] = -1
    for column in range(9 * (begin < end)):
        rows = table[3 * column : 3 * column + 3]
        cursor = np.searchsorted(keys, keys[begin] + steps[3 * column])
        for i in range(begin, end):
            lowest = keys[i] + steps[3 * column]
            while cursor < size and keys[cursor] < lowest:
                cursor += 1
            j = cursor
            while j < size and keys[j] <= lowest + 2:
                rows[keys[j] - lowest, i] = j
                j += 1


def search_neighbours(keys: Tensor) -> Tensor:
    """Return the 3x3x3 table of sorted keys, (27, V) int32, in plain torch."""
    wanted = keys + to_device(torch.tensor(_STEPS), keys.device)[:, None]
    found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys[found] == wanted, found, -1).int()


def _unique(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return what `torch.unique` does, but padded with `_ABSENT` if the host would have to wait."""
    if keys.device.type in ("cpu", "mps"):  # MPS has rounded int64 in its sort and its scatter.
        distinct, places = torch.unique(keys.cpu(), return_inverse=True)
        return distinct.to(keys.device), places.to(keys.device)
    return padded_unique(keys)


def padded_unique(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct keys, ascending and padded to (N,), and each key's place among them."""
    ordered, order = keys.sort()
    places = (ordered.diff(prepend=ordered[:1]) != 0).cumsum(0)
    distinct = torch.full_like(keys, _ABSENT).scatter_(0, places, ordered)
    return distinct, torch.empty_like(keys).scatter_(0, order, places)


def _strided_rules(keys: Tensor, parents: Tensor, count: int) -> tuple[Rules, Rules]:
    """Return the rules down to `count` voxels and back up. A parent of `count` stands for none."""
    offsets = ((keys >> 30) & 4) | ((keys >> 15) & 2) | (keys & 1)
    rows = torch.arange(len(keys), device=keys.device, dtype=torch.int32)
    down = rows.new_full((8 * (count + 1),), -1).scatter_(0, offsets * (count + 1) + parents, rows)
    down = down.view(8, -1)[:, :count].contiguous()
    kept = torch.where(parents < count, parents, -1).int()
    up = rows.new_full((8, len(keys)), -1).scatter_(0, offsets[None], kept[None])
    return Rules(down, up), Rules(up, down)


@dataclass(eq=False)
class VoxelGrid:
    """The occupied voxels of a batch at one resolution.

    Attributes:
        keys: One per voxel, ascending, (V,) int64.
        shape: The size of the grid along x, y and z, which all scenes share.
        scenes: Their number.
    """

    keys: Tensor
    shape: tuple[int, ...]
    scenes: int

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def neighbours(self) -> Rules:
        """The rules of a 3x3x3 submanifold convolution."""
        if self.keys.is_cpu:
            table = torch.from_numpy(np.empty((27, len(self)), np.int32))
            run_tasks(_neighbour_table, len(self), self.keys, np.array(_STEPS), table)
        else:
            table = search_neighbours(self.keys)
        return Rules(table, keys=self.keys, shape=(self.scenes, *self.shape))

    def pyramid(self, steps: int, drop_border: bool) -> list[tuple["VoxelGrid", Rules, Rules]]:
        """Halve the resolution `steps` times. The host reads all the sizes at once.

        Args:
            steps: The number of coarser grids.
            drop_border: Leave the last slice of an axis of odd size without parents.

        Returns:
            Each coarser grid, and the rules of the 2x2x2 convolutions down to it and back up.
        """
        keys, shape, found = self.keys, self.shape, []
        for _ in range(steps):
            absent = keys == _ABSENT
            for shift, size in zip(SHIFTS[1:], shape, strict=True):
                if drop_border and size % 2:
                    absent |= (keys >> shift) & MAX_EXTENT == size - 1
            halved = (keys >> 48 << 48) | ((keys >> 1) & 0x7FFF_7FFF_7FFF)
            keys, parents = _unique(halved.masked_fill(absent, _ABSENT))
            shape = tuple((size + (not drop_border)) // 2 for size in shape)
            found.append((keys, parents, shape))
        counts = torch.stack([(f[0] != _ABSENT).sum() for f in found]).tolist() if found else []
        fine, levels = self, []
        for (keys, parents, shape), count in zip(found, counts, strict=True):
            rules = _strided_rules(fine.keys, parents[: len(fine)], count)
            fine = VoxelGrid(keys[:count], shape, self.scenes)
            levels.append((fine, *rules))
        return levels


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
    cells = (scene.long() for scene in scenes)
    keys = torch.cat([(x << 32 | y << 16 | z) + (b << 48) for b, (x, y, z) in enumerate(cells)])
    voxel_keys, point_to_voxel = _unique(keys)
    # One read for the extents and the count, in two halves that float32 holds exactly.
    last = point_to_voxel.amax(0, keepdim=True)
    *extents, high, low = to_host([*(s.amax(1) for s in scenes), last >> 16, last & MAX_EXTENT])
    for index, extent in enumerate(extents):
        if not extent.isfinite().all():
            raise SceneError("some of its coordinates are not finite", index)
        if extent.max() >= MAX_EXTENT:
            raise SceneError(
                f"it spans {extent.max() * voxel_size:,.0f} m, and at most "
                f"{MAX_EXTENT * voxel_size:,.0f} m fit the voxel grid; is it in metres?",
                index,
            )
    shape = tuple(max(min_shape, int(size) + 1) for size in torch.stack(extents).amax(0))
    count = (int(high) << 16) + int(low) + 1
    return VoxelGrid(voxel_keys[:count], shape, len(sizes)), point_to_voxel
