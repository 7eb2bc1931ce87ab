from collections.abc import Sequence
from itertools import pairwise

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.buffers import join_columns
from msta3d.kernels.pooling import mean_rows, take_rows
from msta3d.kernels.precision import sixteen_bits
from msta3d.kernels.voxel_grid import SHIFTS, Rules, VoxelGrid, voxelize
from msta3d.models.backbones.sparse_layers import NormConv, NormReLU, ResidualBlock, SparseConv
from msta3d.models.checkpointing import call_module
from msta3d.models.strict_module import StrictModule
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class SparseResUNet(StrictModule):
    """The sparse residual U-Net of SSTNet, SPFormer and MSTA3D.

    Args:
        in_channels: Values per point, the position included if it is used.
        use_xyz: Whether the position is an input, beside deciding the voxel.
        channels: The width of each level, from the finest. The first is `out_channels`.
        num_blocks: Residual blocks per level, on the way down and again on the way up.
        voxel_size: A voxel's side in metres.
        drop_border: As released: where the batch's grid has an odd size, its last slice does not
            reach the next level, so a scene's features depend on its batch mates. Off, they do not.
        min_shape: The least size of that grid. It matters only with `drop_border`.
        norm_cfg: The normalisation; BatchNorm with eps 1e-4 by default.
        backend: The convolutions' back end: "auto", "numba", "spconv", "torch" or "triton".
        init_cfg: As in mmengine.
        with_cp: Save memory in training by running each block again in the backward pass.
        bfloat16: Multiply in 16 bits on a CPU that gains by it, also in training.
    """

    def __init__(
        self,
        in_channels: int = 6,
        use_xyz: bool = True,
        channels: Sequence[int] = (32, 64, 96, 128, 160),
        num_blocks: int = 2,
        voxel_size: float = 0.02,
        drop_border: bool = True,
        min_shape: int = 128,
        norm_cfg: dict | None = None,
        backend: str = "auto",
        init_cfg: dict | None = None,
        with_cp: bool = False,
        bfloat16: bool = False,
    ) -> None:
        super().__init__(init_cfg)
        norm_cfg = norm_cfg or dict(type="BN1d", eps=1e-4, momentum=0.1)
        self.in_channels, self.out_channels, self.use_xyz = in_channels, channels[0], use_xyz
        self.voxel_size, self.drop_border, self.min_shape = voxel_size, drop_border, min_shape
        self.global_channels, self.with_cp, self.bfloat16 = channels[-1], with_cp, bfloat16

        def stage(first: int, width: int) -> nn.ModuleList:
            inputs = [first] + [width] * (num_blocks - 1)
            return nn.ModuleList(ResidualBlock(c, width, norm_cfg, backend) for c in inputs)

        steps = list(pairwise(channels))
        self.stem = SparseConv(in_channels, channels[0], 3, backend)
        self.encoder = nn.ModuleList(stage(width, width) for width in channels)
        self.down = nn.ModuleList(NormConv(a, b, 2, norm_cfg, backend) for a, b in steps)
        self.up = nn.ModuleList(NormConv(b, a, 2, norm_cfg, backend) for a, b in steps)
        self.decoder = nn.ModuleList(stage(2 * width, width) for width in channels[:-1])
        self.out = NormReLU(channels[0], norm_cfg)

    @property
    def is_local(self) -> bool:
        """Whether a point's features depend on its surroundings alone, wherever those lie."""
        return not self.use_xyz

    def voxelize(self, batch: PointBatch) -> tuple[VoxelGrid, Tensor, Tensor]:
        """Return the grid, each point's voxel (N,) and the voxels' mean [feats; xyz], (V, C)."""
        inputs = torch.cat([batch.feats, batch.xyz], 1) if self.use_xyz else batch.feats
        if inputs.shape[1] != self.in_channels:
            raise ValueError(
                f"{inputs.shape[1]} values a point, but in_channels={self.in_channels}"
            )
        xyz = batch.xyz if batch.grid_xyz is None else batch.grid_xyz
        grid, point_to_voxel = voxelize(xyz, batch.sizes, self.voxel_size, self.min_shape)
        return grid, point_to_voxel, mean_rows(inputs, point_to_voxel, len(grid))

    def forward(self, batch: PointBatch) -> Tensor:
        """Return each point's features, (N, out_channels)."""
        grid, point_to_voxel, x = self.voxelize(batch)
        with sixteen_bits(self.bfloat16):
            x, _, above = self._descend(x, grid)
            while above:
                x = self._ascend(x, above)
        return take_rows(self.out(x), point_to_voxel)

    def encode(self, batch: PointBatch) -> Tensor:
        """Return each scene's mean over the voxels of the coarsest level, (B, global_channels)."""
        grid, _, x = self.voxelize(batch)
        with sixteen_bits(self.bfloat16):
            x, grid, _ = self._descend(x, grid)
        return mean_rows(x, grid.keys >> SHIFTS[0], grid.scenes)

    def _descend(
        self, x: Tensor, grid: VoxelGrid
    ) -> tuple[Tensor, VoxelGrid, list[tuple[Tensor, VoxelGrid, Rules]]]:
        """Return the coarsest features and grid, and each finer level's with the way up to it."""
        levels, above = grid.pyramid(len(self.down), self.drop_border), []
        x = self._stage(self.encoder[0], self.stem(x, grid.neighbours), grid)
        for level, (coarse, down, up) in enumerate(levels):
            above.append((x, grid, up))
            x = self._stage(self.encoder[level + 1], self.down[level](x, down), coarse)
            grid = coarse
        return x, grid, above

    def _ascend(self, x: Tensor, above: list[tuple[Tensor, VoxelGrid, Rules]]) -> Tensor:
        """Take the last level from `above`, and return its features."""
        skip, grid, up = above.pop()
        x = join_columns(skip, self.up[len(above)](x, up))
        del skip
        return self._stage(self.decoder[len(above)], x, grid)

    def _stage(self, blocks: nn.Module, x: Tensor, grid: VoxelGrid) -> Tensor:
        for block in blocks.children():
            x = call_module(block, x, grid.neighbours, with_cp=self.with_cp)
        return x
