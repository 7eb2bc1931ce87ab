"""Points to per-point features: `forward(PointBatch)` returns (N, out_channels)."""

from msta3d.models.backbones.sparse_res_unet import SparseResUNet

__all__ = ["SparseResUNet"]
