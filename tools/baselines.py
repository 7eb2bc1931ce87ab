"""What the benchmark compares with: MSTA3D's parts as its authors build them."""

import spconv.pytorch as spconv
import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.backbones import SparseResUNet
from msta3d.models.backbones.sparse_layers import NormConv, ResidualBlock, SparseConv
from msta3d.models.msta3d import BoxRegularizer
from msta3d.ops.voxel_grid import unpack_keys
from msta3d.structures.point_batch import PointBatch


@MODELS.register_module()
class LiteralBoxRegularizer(BoxRegularizer):
    """The regularizer as published: a linear layer over a (Q, S, D) tensor."""

    def forward(self, queries: Tensor, boxes: Tensor, keys: Tensor) -> Tensor:
        feats, negated_boxes = keys[:, None].split([self.mask_dims, 6], -1)
        feats = feats.expand(-1, queries.shape[1], -1, -1)
        joined = torch.cat([feats, boxes[:, :, None] + negated_boxes], -1)
        return torch.einsum("bqd,bqsd->bqs", queries, self.proj(joined))


def _conv(ours: SparseConv, kind: type, key: str, **options: int) -> nn.Module:
    offsets, in_channels, out_channels = ours.weight.shape
    size = round(offsets ** (1 / 3))
    layer = kind(in_channels, out_channels, size, bias=False, indice_key=key, **options)
    layer.weight.data = ours.weight.data.permute(2, 0, 1).reshape(layer.weight.shape).contiguous()
    return layer


def _norm_conv(ours: NormConv, kind: type, key: str, **options: int) -> nn.Module:
    conv = _conv(ours.conv, kind, key, **options)
    return spconv.SparseSequential(ours.act.norm, nn.ReLU(inplace=True), conv)


class _Block(spconv.SparseModule):
    def __init__(self, ours: ResidualBlock, key: str) -> None:
        super().__init__()
        self.skip = ours.skip
        self.branch = spconv.SparseSequential(
            *(_norm_conv(part, spconv.SubMConv3d, key) for part in (ours.first, ours.second))
        )

    def forward(self, x: spconv.SparseConvTensor) -> spconv.SparseConvTensor:
        return x.replace_feature(self.branch(x).features + self.skip(x.features))


class _Level(nn.Module):
    def __init__(self, ours: SparseResUNet, level: int) -> None:
        super().__init__()

        def stage(blocks: nn.ModuleList) -> nn.Module:
            return spconv.SparseSequential(*(_Block(block, f"sub{level}") for block in blocks))

        self.encoder, self.below = stage(ours.encoder[level]), None
        if level < len(ours.down):
            self.down = _norm_conv(ours.down[level], spconv.SparseConv3d, f"down{level}", stride=2)
            self.below = _Level(ours, level + 1)
            self.up = _norm_conv(ours.up[level], spconv.SparseInverseConv3d, f"down{level}")
            self.decoder = stage(ours.decoder[level])

    def forward(self, x: spconv.SparseConvTensor) -> spconv.SparseConvTensor:
        x = self.encoder(x)
        if self.below is None:
            return x
        below = self.up(self.below(self.down(x)))
        return self.decoder(x.replace_feature(torch.cat([x.features, below.features], 1)))


class SpconvUNet(nn.Module):
    """A `SparseResUNet` with the same weights, in spconv's own layers.

    It borrows our voxelisation, since the authors' needs CUDA.
    """

    def __init__(self, ours: SparseResUNet) -> None:
        super().__init__()
        self.voxelize = ours.voxelize
        self.stem = _conv(ours.stem, spconv.SubMConv3d, "sub0")
        self.levels, self.norm = _Level(ours, 0), ours.out.norm

    def forward(self, batch: PointBatch) -> Tensor:
        grid, point_to_voxel, feats = self.voxelize(batch)
        coords = unpack_keys(grid.keys).int()
        x = spconv.SparseConvTensor(feats, coords, list(grid.shape), len(batch.sizes))
        return self.norm(self.levels(self.stem(x)).features).relu_().index_select(0, point_to_voxel)
