"""All of MSTA3D that follows the backbone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import torch
from mmdet3d.registry import MODELS, TASK_UTILS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.kernels.pooling import mean_rows
from msta3d.models.msta3d.criterion import untrained_inputs
from msta3d.models.msta3d.shared_names import build_part
from msta3d.models.strict_module import StrictModule
from msta3d.ops.boxes import depth_boxes, mask_corners
from msta3d.structures.decoder_io import DecoderOutput, Padded


class InstanceHead(StrictModule):
    """A base for modules that turn per-point features into objects.

    A subclass calls `build_head` once. Then `decoder(pool(...))` gives the predictions, for
    `loss_by_feat` or `predict_by_feat`. The samples are those of `PackSuperpointInputs`.
    """

    def build_head(
        self,
        in_channels: int,
        pooling: dict,
        decoder: dict,
        criterion: dict | None,
        post_processor: dict,
        frozen: Sequence[str] = (),
    ) -> None:
        """Build the parts, for features that are `in_channels` wide. `MSTA3D` describes them."""
        self.pooling = MODELS.build(pooling, default_args={"in_channels": in_channels})
        self.decoder = MODELS.build(
            decoder, default_args={"in_channels": self.pooling.out_channels}
        )
        self.criterion = build_part(MODELS, criterion) if criterion else None
        self.post_processor = TASK_UTILS.build(post_processor)
        self.hold_untrained(dict(criterion=criterion, frozen=frozen))

    def hold_untrained(self, settings: dict) -> None:
        """Hold constant the decoder's heads that get no loss under a model's config.

        A frozen decoder stays as it was trained, whatever the criterion says now.
        """
        inputs = untrained_inputs(settings.get("criterion"))
        frozen = "decoder" in (settings.get("frozen") or ())
        if not frozen and hasattr(self.decoder, "hold_untrained"):
            self.decoder.hold_untrained(inputs)

    def pool(
        self, feats: Tensor, points: Tensor, samples: list[Det3DDataSample]
    ) -> dict[str, Padded]:
        """Pool packed `feats` (N, C) of `points` (N, 3 or more) to both scales, each (B, S, C).

        A pooling is called for each scale, unless it takes both at once with `pool_scales`.
        """
        ids, sizes, borders = {}, {}, None
        for scale in ("fine", "coarse"):
            sizes[scale] = [sample.num_superpoints[scale] for sample in samples]
            starts = zip(samples, accumulate(sizes[scale], initial=0), strict=False)
            ids[scale] = torch.cat([sample.superpoints[scale] + start for sample, start in starts])
        if hasattr(self.pooling, "pool_scales"):
            values, borders = self.pooling.pool_scales(feats, points, ids, sizes)
        else:
            values = {scale: self.pooling(feats, ids[scale], sum(sizes[scale])) for scale in ids}
        xyz, pooled = points[:, :3].contiguous(), {}
        for scale, counts in sizes.items():
            places = mean_rows(xyz, ids[scale], sum(counts))
            pooled[scale] = Padded.pad(*(list(t.split(counts)) for t in (values[scale], places)))
        return pooled | dict(fine=replace(pooled["fine"], borders=borders))

    def loss_by_feat(
        self, outputs: list[DecoderOutput], samples: list[Det3DDataSample]
    ) -> dict[str, Tensor]:
        """Return the weighted loss terms of all the decoder's predictions."""
        assert self.criterion is not None, "this model was built without a criterion"
        return self.criterion(outputs, [sample.gt_instances_3d for sample in samples])

    def predict_by_feat(
        self, last: DecoderOutput, points: list[Tensor], samples: list[Det3DDataSample]
    ) -> list[InstanceData]:
        """Return each scene's objects, from the last prediction and its points, (N, 3 + C)."""
        return list(map(self.add_boxes, self.objects_by_feat(last, samples), points, samples))

    def objects_by_feat(
        self, last: DecoderOutput, samples: list[Det3DDataSample]
    ) -> list[InstanceData]:
        """As `predict_by_feat`, without boxes."""
        return [
            self.post_processor(last.scene(i, s.num_superpoints["fine"]), s.superpoints.fine)
            for i, s in enumerate(samples)
        ]

    @staticmethod
    def add_boxes(objects: InstanceData, points: Tensor, sample: Det3DDataSample) -> InstanceData:
        """Give `objects` the boxes around their masks, in the frame before `CenterPoints`."""
        corners = mask_corners(objects.masks, points[:, :3])
        objects.bboxes_3d = depth_boxes(corners, sample.get("center", (0, 0, 0)))
        return objects

    @staticmethod
    def add_point_masks(sample: Det3DDataSample) -> None:
        """Repeat `pred_instances_3d` in `pred_pts_seg`, as mmdet3d's `InstanceSegMetric` reads it.

        `pts_instance_mask`, (N,), gives each point its best-scored object, or -1. It indexes
        `instance_labels` and `instance_scores`, both (I,).
        """
        objects, points = sample.pred_instances_3d, sample.get("pred_pts_seg", PointData())
        points.pts_instance_mask = objects.masks.flatten(objects.scores_3d)
        points.instance_labels = objects.labels_3d
        points.instance_scores = objects.scores_3d.float()  # NumPy has no bfloat16.
        sample.pred_pts_seg = points
