from collections.abc import Sequence
from typing import Any

from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.linear import Linear
from msta3d.kernels.pooling import take_rows
from msta3d.kernels.precision import sixteen_bits
from msta3d.models.backbones.sparse_layers import NormReLU
from msta3d.models.backbones.sparse_res_unet import SparseResUNet
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class SparsePyramidUNet(SparseResUNet):
    """A `SparseResUNet` whose output sums projections of the upward levels and the point.

    The finest level has most voxels, so a small model keeps it narrow. Here that level is no
    bottleneck for what the coarser ones know, and points in one voxel still differ.

    Args:
        in_channels: Values per point, without the position, which is no input.
        channels: The width of each level, from the finest.
        out_channels: The width of the output.
        norm_cfg: The normalisation; BatchNorm with eps 1e-4 and momentum 0.02 by default.
        **kwargs: The other arguments of `SparseResUNet`.
    """

    def __init__(
        self,
        in_channels: int,
        channels: Sequence[int] = (16, 48, 64, 96, 96),
        out_channels: int = 64,
        norm_cfg: dict | None = None,
        **kwargs: Any,
    ) -> None:
        norm_cfg = norm_cfg or dict(type="BN1d", eps=1e-4, momentum=0.02)
        fixed: dict = dict(use_xyz=False, drop_border=False)
        super().__init__(in_channels, channels=channels, norm_cfg=norm_cfg, **fixed, **kwargs)
        self.out_channels = out_channels
        del self.out
        self.level_out = nn.ModuleList(
            nn.Sequential(NormReLU(width, norm_cfg), Linear(width, out_channels, bias=False))
            for width in channels[:-1]
        )
        self.point_out = Linear(in_channels, out_channels, bias=False)

    def forward(self, batch: PointBatch) -> Tensor:
        """Return each point's features, (N, out_channels)."""
        grid, point_to_voxel, x = self.voxelize(batch)
        total = None
        with sixteen_bits(self.bfloat16):
            x, _, above = self._descend(x, grid)
            while above:
                parents = above[-1][2].table.amax(0).long()
                x = self._ascend(x, above)
                own = self.level_out[len(above)](x)
                total = own if total is None else own + take_rows(total, parents)
        assert total is not None
        # In place, since a new array as long as the scan costs more than any convolution.
        weight = self.point_out.weight
        return take_rows(total.to(weight.dtype), point_to_voxel).addmm_(batch.feats, weight.T)
