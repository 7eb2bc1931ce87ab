from mmdet3d.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor

from msta3d.structures.point_batch import PointBatch
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class DenseBackboneAdapter(BaseModule):
    """Lets one of our backbones serve mmdet3d's `EncoderDecoder3D`, whose scenes are of one size.

    Args:
        backbone: Turns a `PointBatch` into per-point features.
        init_cfg: As in mmengine.
    """

    def __init__(self, backbone: dict, init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        self.backbone = MODELS.build(backbone)
        self.out_channels = self.backbone.out_channels

    def forward(self, points: Tensor) -> dict[str, Tensor]:
        """Map (B, N, 3 + C) to `features` (B, out_channels, N) and `xyz` (B, N, 3)."""
        feats = self.backbone(PointBatch.pack(list(points)))
        return dict(features=feats.unflatten(0, points.shape[:2]).mT, xyz=points[..., :3])
