from collections.abc import Sequence

import torch
from mmdet3d.models import Base3DDetector
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.models.backbones.point_layers import BATCH_NORM, SharedMLP
from msta3d.models.strict_module import StrictModule
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch


@MODELS.register_module()
class ShapeHead(nn.Module):
    """An MLP with dropout after each layer, and a class layer.

    Args:
        in_channels: The backbone's `global_channels`, which the model fills in.
        num_classes: K.
        channels: The hidden widths.
        dropout_ratio: The share that is dropped.
        norm_cfg: The normalisation; BatchNorm by default.
        loss_cls: Called with the logits (B, K) and the labels (B,); cross-entropy by default.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        channels: Sequence[int] = (512, 256),
        dropout_ratio: float = 0.5,
        norm_cfg: dict | None = None,
        loss_cls: dict | None = None,
    ) -> None:
        super().__init__()
        self.num_classes, self.layers = num_classes, nn.Sequential()
        for width in channels:
            self.layers.append(SharedMLP(in_channels, [width], norm_cfg or BATCH_NORM))
            self.layers.append(nn.Dropout(dropout_ratio))
            in_channels = width
        self.layers.append(nn.Linear(in_channels, num_classes))
        self.loss_cls = MODELS.build(loss_cls or dict(type="mmdet.CrossEntropyLoss"))

    def forward(self, feats: Tensor) -> Tensor:
        """Map (B, C) to class logits, (B, K)."""
        return self.layers(feats)


@MODELS.register_module()
class PointClassifier(StrictModule, Base3DDetector):
    """Gives each point cloud one class. In a data sample, a shape is the only instance.

    Args:
        backbone: Any backbone; its `encode` is used.
        head: Turns that into class logits.
        loss_regularization: As in `EncoderDecoder3D`: a loss, or a list of them, that is called
            with `model.modules()`.
        data_preprocessor: As in mmengine.
        init_cfg: As in mmengine.
    """

    def __init__(
        self,
        backbone: dict,
        head: dict,
        loss_regularization: dict | list[dict] | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        self.head = MODELS.build(head, default_args={"in_channels": self.backbone.global_channels})
        penalties = loss_regularization or []
        self.loss_regularization = nn.ModuleList(
            map(MODELS.build, [penalties] if isinstance(penalties, dict) else penalties)
        )

    def extract_feat(self, inputs: dict) -> Tensor:
        """Return the features (B, C) of `inputs["points"]`, each (N, 3 + C)."""
        return self.backbone.encode(PointBatch.pack(inputs["points"]))

    def _forward(self, inputs: dict, samples: list[Det3DDataSample] | None = None) -> Tensor:
        """Return the class logits, (B, K)."""
        count = samples[0].get("num_classes") if samples else None
        if count not in (None, self.head.num_classes):
            raise InputError(
                f"the dataset has {count} classes, but model.head.num_classes is "
                f"{self.head.num_classes}"
            )
        return self.head(self.extract_feat(inputs))

    def loss(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Tensor]:
        """Return the weighted loss terms, against each sample's `gt_instances_3d.labels_3d`."""
        labels = torch.cat([sample.gt_instances_3d.labels_3d for sample in samples])
        losses = dict(loss_cls=self.head.loss_cls(self._forward(inputs, samples), labels))
        if self.loss_regularization:
            losses["loss_regularize"] = sum(f(self.modules()) for f in self.loss_regularization)
        return losses

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `pred_instances_3d` to each sample, with `labels_3d` (1,) and `scores_3d` (1,)."""
        scores, labels = self._forward(inputs, samples).softmax(1).max(1, keepdim=True)
        results = [
            InstanceData(scores_3d=s, labels_3d=k) for s, k in zip(scores, labels, strict=True)
        ]
        return self.add_pred_to_datasample(samples, results)
