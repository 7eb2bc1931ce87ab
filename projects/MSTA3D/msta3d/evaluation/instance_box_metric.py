from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.evaluation import IndoorMetric
from mmdet3d.registry import METRICS

from msta3d.evaluation import samples
from msta3d.evaluation.box_precision import SceneBoxes, box_precision
from msta3d.evaluation.report import report_classes
from msta3d.structures.errors import InputError


@METRICS.register_module()
class InstanceBoxMetric(IndoorMetric):
    """`IndoorMetric` for the instances' axis-aligned boxes, keeping only boxes per scene.

    Takes the parent's arguments and returns its means: `box/mAP_0.25`, `box/mAR_0.25` and so on
    for each of `iou_thr`. They are over the classes that have truth, and NaN if none has.
    """

    default_prefix = "box"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Reduce each scene to its `SceneBoxes`."""
        num_classes = len(self.dataset_meta["classes"])
        for sample in data_samples:
            true_boxes = samples.truth(sample, "gt_bboxes_3d")
            boxes = sample["pred_instances_3d"]["bboxes_3d"]
            if boxes.yaw.any() or true_boxes.yaw.any():
                raise InputError(f"{samples.scene_name(sample)}: a box is not axis-aligned")
            scene = SceneBoxes(
                boxes.tensor.detach().cpu().numpy().copy(),
                samples.predicted_labels(sample, num_classes).numpy().copy(),
                samples.predicted_scores(sample).numpy().copy(),
                true_boxes.tensor.cpu().numpy().copy(),
                np.asarray(samples.truth(sample, "gt_labels_3d"), np.int64).copy(),
            )
            self.results.append(scene)

    def compute_metrics(self, results: list[SceneBoxes]) -> dict[str, float]:
        """Log the table of classes and return the means, from 0 to 1."""
        classes = self.dataset_meta["classes"]
        columns = {f"{name}_{iou:.2f}": "no truth" for iou in self.iou_thr for name in ("AP", "AR")}
        values = box_precision(results, len(classes), self.iou_thr).reshape(len(classes), -1)
        return report_classes("Box AP", columns, classes, values)
