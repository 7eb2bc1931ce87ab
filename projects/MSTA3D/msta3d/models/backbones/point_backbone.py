from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from msta3d.kernels.pooling import mean_rows, take_rows
from msta3d.kernels.voxel_grid import SHIFTS, voxelize
from msta3d.models.strict_module import StrictModule
from msta3d.ops.cloud import Cloud
from msta3d.structures.point_batch import PointBatch


class PointBackbone(StrictModule):
    """The backbones' contract, for a network that works on the points themselves.

    A subclass sets `out_channels` and `global_channels`.

    Args:
        in_channels: Values per point, the position included if `use_xyz`.
        use_xyz: Whether the position is an input, beside deciding the neighbours.
        voxel_size: For whole rooms: the network sees one point per voxel of this side, the mean,
            and all of the voxel's points get its features. None keeps every point.
        encoder_only: Leave out the layers that `encode` does not use, for classification.
        init_cfg: As in mmengine.
    """

    out_channels: int
    global_channels: int

    def __init__(
        self,
        in_channels: int = 6,
        use_xyz: bool = True,
        voxel_size: float | None = None,
        encoder_only: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if voxel_size is not None and not voxel_size > 0:
            raise ValueError(f"voxel_size is {voxel_size}, but must be positive or None")
        self.in_channels, self.use_xyz = in_channels, use_xyz
        self.voxel_size, self.encoder_only = voxel_size, encoder_only

    def forward(self, batch: PointBatch) -> Tensor:
        """Return each point's features, (N, out_channels)."""
        if self.encoder_only:
            raise ValueError("a backbone with encoder_only=True has no per-point features")
        x, cloud, point_to_voxel = self._inputs(batch)
        x = self._decode(self._encode(x, cloud))
        return x if point_to_voxel is None else take_rows(x, point_to_voxel)

    def encode(self, batch: PointBatch) -> Tensor:
        """Return each scene's features, (B, global_channels)."""
        return self._summarise(self._encode(*self._inputs(batch)[:2]))

    def _inputs(self, batch: PointBatch) -> tuple[Tensor, Cloud, Tensor | None]:
        """Return the network's V points: values (V, in_channels) and positions; and each row's."""
        if (count := batch.feats.shape[1] + 3 * self.use_xyz) != self.in_channels:
            raise ValueError(f"{count} values a point, but in_channels={self.in_channels}")
        points, sizes, point_to_voxel = torch.cat([batch.xyz, batch.feats], 1), batch.sizes, None
        if self.voxel_size:
            xyz = batch.xyz if batch.grid_xyz is None else batch.grid_xyz
            grid, point_to_voxel = voxelize(xyz, sizes, self.voxel_size)
            points = mean_rows(points, point_to_voxel, len(grid))
            sizes = (grid.keys >> SHIFTS[0]).bincount().tolist()
        cloud = Cloud(points[:, :3].contiguous(), sizes)
        return points if self.use_xyz else points[:, 3:], cloud, point_to_voxel

    @abstractmethod
    def _encode(self, x: Tensor, cloud: Cloud) -> Any:
        """Run the encoder on the values (V, in_channels) at `cloud`."""

    @abstractmethod
    def _decode(self, encoded: Any) -> Tensor:
        """Turn the encoder's result into (V, out_channels)."""

    @abstractmethod
    def _summarise(self, encoded: Any) -> Tensor:
        """Turn the encoder's result into (B, global_channels)."""
