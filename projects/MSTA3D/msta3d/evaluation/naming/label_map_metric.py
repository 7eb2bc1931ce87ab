from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric

from msta3d.evaluation.report import log_table, mean_of_defined


@METRICS.register_module()
class LabelMapMetric(BaseMetric):
    """`mIoU` from 0 to 1, over the labelled pixels and the classes that any of them has.

    If the dataset holds classes out, also `seen_mIoU` and `held_out_mIoU`. All names compete.
    """

    default_prefix = ""  # None would log a warning.

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Count each class's right, predicted and true pixels."""
        count = len(self.dataset_meta["classes"])
        for sample in data_samples:
            truth, found = (sample[key].cpu().numpy() for key in ("gt_labels", "pred_labels"))
            truth, found = truth[truth >= 0], found[truth >= 0]
            pixels = truth[truth == found], found, truth
            self.results.append([np.bincount(labels, minlength=count) for labels in pixels])

    def compute_metrics(self, results: list) -> dict[str, float]:
        """Log the table of classes and return the means."""
        classes = self.dataset_meta["classes"]
        right, found, true = np.sum(results, 0)
        iou = np.where(true > 0, right / np.maximum(found + true - right, 1), np.nan)[:, None]
        means = dict(mIoU=mean_of_defined(iou))
        if (held := np.isin(classes, self.dataset_meta["held_out"])).any():
            means.update(
                seen_mIoU=mean_of_defined(iou[~held]), held_out_mIoU=mean_of_defined(iou[held])
            )
        log_table("Pixels", dict(IoU="no truth"), [*zip(classes, iou, strict=True), *means.items()])
        return {key: value.item() for key, value in means.items()}
