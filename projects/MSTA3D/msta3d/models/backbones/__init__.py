"""Points to features, under one contract.

`forward(PointBatch)` returns (N, out_channels), a row for each input point in its order, and
`encode(PointBatch)` returns (B, global_channels).
"""

from msta3d.models.backbones.dense_adapter import DenseBackboneAdapter
from msta3d.models.backbones.point_transformer import PointTransformerBackbone
from msta3d.models.backbones.pointnet import PointNetBackbone, TNetPenalty
from msta3d.models.backbones.pointnet2 import PointNet2Backbone
from msta3d.models.backbones.pyramid_unet import SparsePyramidUNet
from msta3d.models.backbones.sparse_res_unet import SparseResUNet
from msta3d.models.backbones.stock_adapters import MinkUNetAdapter, PointNet2SASSGAdapter

__all__ = [
    "DenseBackboneAdapter",
    "MinkUNetAdapter",
    "PointNet2Backbone",
    "PointNet2SASSGAdapter",
    "PointNetBackbone",
    "PointTransformerBackbone",
    "SparsePyramidUNet",
    "SparseResUNet",
    "TNetPenalty",
]
