"""MSTA3D's instance head beside the semantic head of one of mmdet3d's segmentation models."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet3d.models import EncoderDecoder3D
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from torch import Tensor, nn

from msta3d.models.backbones.point_layers import BATCH_NORM
from msta3d.models.backbones.sparse_layers import NormReLU
from msta3d.models.msta3d.instance_head import InstanceHead
from msta3d.ops.grouping import interpolate_dense
from msta3d.structures.decoder_io import DecoderOutput


@MODELS.register_module()
class SuperpointInstanceHead(InstanceHead):
    """All of MSTA3D after the backbone, as the `auxiliary_head` of an `EncoderDecoder3D`.

    It reads the set abstraction levels of one of mmdet3d's point backbones, or the one level of
    `DenseBackboneAdapter`. It projects each, carries it to the points, and adds them up, with a
    projection of the position, from which boxes are learned.

    Args:
        in_channels: The width of each level, from the finest.
        channels: The width of their sum.
        init_cfg: As in mmengine.
        **parts: `pooling`, `decoder`, `criterion` and `post_processor`, as for `MSTA3D`.
    """

    def __init__(
        self, in_channels: Sequence[int], channels: int, init_cfg: dict | None = None, **parts: Any
    ) -> None:
        super().__init__(init_cfg)
        self.position = nn.Linear(3, channels, bias=False)
        self.lateral = nn.ModuleList(nn.Linear(c, channels, bias=False) for c in in_channels)
        self.act = NormReLU(channels, BATCH_NORM)
        self.build_head(channels, **parts)

    def forward(self, x: dict, samples: list[Det3DDataSample]) -> list[DecoderOutput]:
        """Return every prediction of the decoder, from the backbone's result `x`."""
        if "features" in x:
            xyz, levels = x["xyz"], [(x["xyz"], x["features"])]
        else:
            xyz, levels = x["sa_xyz"][0], list(zip(x["sa_xyz"], x["sa_features"], strict=True))[1:]
        total = self.position(xyz)
        for lateral, (places, feats) in zip(self.lateral, levels, strict=True):
            feats = lateral(feats.mT)
            total = total + (feats if places is xyz else interpolate_dense(feats, places, xyz))
        return self.decoder(self.pool(self.act(total.flatten(0, 1)), xyz.flatten(0, 1), samples))

    def loss(self, x: dict, samples: list[Det3DDataSample], train_cfg: Any) -> dict[str, Tensor]:
        """Return the weighted loss terms."""
        return self.loss_by_feat(self(x, samples), samples)


@MODELS.register_module()
class JointEncoderDecoder3D(EncoderDecoder3D):
    """An `EncoderDecoder3D` that also predicts with its `SuperpointInstanceHead`.

    Training is the base's own. Objects need whole scenes, so `test_cfg.mode` must be "whole".
    """

    def predict(
        self, inputs: dict, samples: list[Det3DDataSample], rescale: bool = True
    ) -> list[Det3DDataSample]:
        """Add `pred_pts_seg` and `pred_instances_3d` to each sample, from one backbone pass."""
        if self.test_cfg["mode"] != "whole":
            raise ValueError("objects need whole scenes: set model.test_cfg.mode='whole'")
        logits, head = [], self.auxiliary_head
        for points, sample in zip(inputs["points"], samples, strict=True):
            x = self.extract_feat(torch.stack([points]))
            last = head(x, [sample])[-1]
            (sample.pred_instances_3d,) = head.predict_by_feat(last, [points], [sample])
            logits.append(self.decode_head.predict(x, [sample.metainfo], self.test_cfg)[0])
        return self.postprocess_result(logits, samples)
