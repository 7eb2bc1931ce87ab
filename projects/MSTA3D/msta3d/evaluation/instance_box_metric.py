from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet3d.evaluation import IndoorMetric
from mmdet3d.registry import METRICS
from mmdet3d.structures import DepthInstance3DBoxes
from mmdet3d.structures.ops import axis_aligned_bbox_overlaps_3d
from torch import Tensor

from msta3d.evaluation import samples
from msta3d.structures.errors import InputError


class _AlignedBoxes(DepthInstance3DBoxes):
    """Boxes without yaw, whose IoU needs no `box_iou_rotated` from compiled mmcv."""

    @classmethod
    def overlaps(cls, boxes1: Any, boxes2: Any, mode: str = "iou") -> Tensor:
        # The default eps is a floor on the union, and too high for objects below a centimetre.
        return axis_aligned_bbox_overlaps_3d(boxes1.bounds(), boxes2.bounds(), mode, eps=1e-18)

    def bounds(self) -> Tensor:
        """Return the lowest and the highest corner, (I, 6)."""
        return torch.cat([self.gravity_center + side * self.dims for side in (-0.5, 0.5)], 1)


@METRICS.register_module()
class InstanceBoxMetric(IndoorMetric):
    """`IndoorMetric` for the instances' axis-aligned boxes, keeping only boxes per scene.

    Takes the parent's arguments and returns its means: `box/mAP_0.25`, `box/mAR_0.25` and so on
    for each of `iou_thr`. They are over the classes that have truth, and NaN if none has.
    """

    default_prefix = "box"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Keep each scene's boxes, classes and scores."""
        for sample in data_samples:
            boxes = sample["pred_instances_3d"]["bboxes_3d"], samples.truth(sample, "gt_bboxes_3d")
            if any(part.yaw.any() for part in boxes):
                raise InputError(f"{samples.scene_name(sample)}: a box is not axis-aligned")
            fields = (
                *(part.tensor.detach().cpu().float() for part in boxes),
                samples.predicted_labels(sample, len(self.dataset_meta["classes"])),
                torch.as_tensor(samples.truth(sample, "gt_labels_3d")).cpu().long(),
                samples.predicted_scores(sample),
            )
            self.results.append([field.numpy().copy() for field in fields])

    def compute_metrics(self, results: list[list[np.ndarray]]) -> dict[str, float]:
        """Log the parent's table of classes and return the means, from 0 to 1."""
        keys = [f"{name}_{iou:.2f}" for iou in self.iou_thr for name in ("mAP", "mAR")]
        with_truth = np.unique(np.concatenate([scene[3] for scene in results]))
        if not len(with_truth):
            return dict.fromkeys(keys, float("nan"))
        scenes = []
        for boxes, true_boxes, labels, true_labels, scores in results:
            # One prediction of a class without truth would make the parent's means NaN.
            keep = np.isin(labels, with_truth)
            annotation = dict(gt_bboxes_3d=_AlignedBoxes(true_boxes), gt_labels_3d=true_labels)
            predictions = dict(
                bboxes_3d=_AlignedBoxes(boxes[keep]),
                labels_3d=torch.from_numpy(labels[keep]),
                scores_3d=torch.from_numpy(scores[keep]),
            )
            scenes.append((annotation, predictions))
        metrics = super().compute_metrics(scenes)
        return {key: metrics[key] for key in keys}
