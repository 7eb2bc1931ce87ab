from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmdet3d.evaluation.functional.indoor_eval import eval_det_cls
from mmdet3d.structures import DepthInstance3DBoxes
from mmdet3d.structures.ops import axis_aligned_bbox_overlaps_3d
from torch import Tensor


@dataclass(frozen=True, eq=False)
class SceneBoxes:
    """A scene's I predicted and T true boxes, as rows of `DepthInstance3DBoxes` without yaw.

    Attributes:
        boxes: (I, 7).
        labels: (I,).
        scores: (I,).
        true_boxes: (T, 7).
        true_labels: (T,).
    """

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    true_boxes: np.ndarray
    true_labels: np.ndarray


class _AlignedBoxes(DepthInstance3DBoxes):
    """Boxes without yaw, whose IoU needs no `box_iou_rotated` from compiled mmcv."""

    @classmethod
    def overlaps(cls, boxes1: Any, boxes2: Any, mode: str = "iou") -> Tensor:
        # The default eps is a floor on the union, and too high for objects below a centimetre.
        return axis_aligned_bbox_overlaps_3d(boxes1.bounds(), boxes2.bounds(), mode, eps=1e-18)

    def bounds(self) -> Tensor:
        """Return the lowest and the highest corner, (I, 6)."""
        centre, half = self.gravity_center, self.dims / 2
        return torch.cat([centre - half, centre + half], 1)


def box_precision(
    scenes: Sequence[SceneBoxes], num_classes: int, iou_thresholds: Sequence[float]
) -> np.ndarray:
    """Score boxes with the matching and the curve of mmdet3d's `IndoorMetric`.

    Its own loop over classes, `indoor_eval`, fails on NumPy 2.4, and one prediction of a class
    without truth makes its means NaN.

    Returns:
        AP and recall per class and threshold, (K, thresholds, 2); NaN for a class without truth.
    """
    result = np.full((num_classes, len(iou_thresholds), 2), np.nan)
    for label in {label for scene in scenes for label in scene.true_labels.tolist()}:
        found, truth = {}, {}
        for number, scene in enumerate(scenes):
            found[number] = [
                (_AlignedBoxes(scene.boxes[i, None]), scene.scores[i])
                for i in np.flatnonzero(scene.labels == label)
            ]
            truth[number] = [
                _AlignedBoxes(box[None]) for box in scene.true_boxes[scene.true_labels == label]
            ]
        curves = eval_det_cls(found, truth, iou_thresholds)
        result[label] = [(ap.item(), recall.max(initial=0)) for recall, _, ap in curves]
    return result
