from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric
from torch import Tensor

from msta3d.structures.errors import InputError


def part_iou(logits: Tensor, labels: Tensor) -> float:
    """Return a shape's mean IoU over its category's parts. One absent from both sides counts 1.

    Args:
        logits: For those parts alone, (K, N).
        labels: In [0, K), (N,).
    """
    count, predicted = len(logits), logits.argmax(0)
    pairs = (labels * count + predicted).cpu()  # MPS has no float64.
    table = pairs.bincount(minlength=count**2).view(count, count).double()
    shared = table.diagonal()
    return (shared / (table.sum(0) + table.sum(1) - shared)).nan_to_num(1).mean().item()


class _PerShapeMetric(BaseMetric):
    """Averages a score over all shapes, and over the means of the classes that occur."""

    key: str
    default_prefix = ""  # None would log a warning.

    def compute_metrics(self, results: list[tuple[int, float]]) -> dict[str, float]:
        classes, scores = np.array(results, float).T
        by_class = pd.Series(scores).groupby(classes).mean()
        return {self.key: float(scores.mean()), f"class_{self.key}": float(by_class.mean())}


@METRICS.register_module()
class ShapeAccuracyMetric(_PerShapeMetric):
    """ModelNet40's scores: `accuracy` over all shapes, and `class_accuracy`."""

    key = "accuracy"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            label = int(sample["gt_instances_3d"]["labels_3d"])
            self.results.append((label, label == int(sample["pred_instances_3d"]["labels_3d"])))


@METRICS.register_module()
class PartIoUMetric(_PerShapeMetric):
    """ShapeNetPart's scores: `miou` over all shapes, and `class_miou` over the categories.

    As in that benchmark, a shape's category is given, and only its parts compete.
    """

    key = "miou"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        firsts = (self.dataset_meta or {})["first_parts"]
        for sample in data_samples:
            logits, category = sample["pts_seg_logits"]["pts_seg_logits"], sample["category"]
            if len(logits) != firsts[-1]:
                raise InputError(f"the dataset has {firsts[-1]} parts, but the model {len(logits)}")
            first, stop = firsts[category : category + 2]
            labels = sample["gt_pts_seg"]["pts_semantic_mask"] - first
            self.results.append((category, part_iou(logits[first:stop], labels)))
