from mmdet3d.models.decode_heads.decode_head import Base3DDecodeHead
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from torch import Tensor, nn


@MODELS.register_module()
class PointwiseHead(Base3DDecodeHead):
    """Dropout and a class layer on the `features` of `DenseBackboneAdapter`.

    It takes the arguments of `Base3DDecodeHead`. `channels` is the backbone's `out_channels`.
    """

    def build_conv_seg(self, channels: int, num_classes: int, kernel_size: int) -> nn.Module:
        return nn.Linear(channels, num_classes)  # In memory, the features' channels are last.

    def forward(self, feats_dict: dict) -> Tensor:
        """Map `features` (B, C, N) to class logits, (B, K, N)."""
        feats = feats_dict["features"]
        if feats.shape[1] != self.channels:
            raise ValueError(
                f"the backbone has {feats.shape[1]} channels, but decode_head.channels is "
                f"{self.channels}"
            )
        return self.cls_seg(feats.mT).mT

    def loss_by_feat(
        self, seg_logit: Tensor, batch_data_samples: list[Det3DDataSample]
    ) -> dict[str, Tensor]:
        """Return the loss over rows (B * N, K), the shape that all of mmdet's losses take."""
        logits, labels = seg_logit.mT.flatten(0, 1), self._stack_batch_gt(batch_data_samples)
        loss = self.loss_decode(logits, labels.flatten(), ignore_index=self.ignore_index)
        return dict(loss_sem_seg=loss)
