import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet3d.evaluation import InstanceSegMetric
from mmdet3d.registry import METRICS
from mmengine.logging import print_log

from msta3d.evaluation import samples
from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.overlaps import Overlaps, count_overlaps, make_disjoint
from msta3d.evaluation.report import log_table, mean_of_defined

COLUMNS = ("AP", "AP50", "AP25")


@METRICS.register_module()
class OverlapInstanceSegMetric(InstanceSegMetric):
    """ScanNet's mask AP for masks that may overlap, keeping a few kilobytes per scene.

    Returns `AP`, `AP50` and `AP25`, and `head_AP` and so on if the dataset groups its classes.

    Args:
        classwise: Also return each class's values, as `AP/chair`; NaN without truth.
        class_agnostic: Ignore classes, score every object of the scan, and give each point to at
            most one mask. Returns `agnostic_AP`, `agnostic_AP50` and `agnostic_AP25` instead.
        min_points: Masks and true instances with fewer points are left out. ScanNet uses 100.
        **kwargs: `collect_device` and `prefix`, as for every metric.
    """

    default_prefix = ""  # None would log a warning.

    def __init__(
        self,
        classwise: bool = False,
        class_agnostic: bool = False,
        min_points: int = 100,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.classwise = classwise
        self.class_agnostic = class_agnostic
        self.min_points = max(min_points, 1)  # An empty mask never counts.

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Reduce each scene to its `Overlaps`."""
        num_classes = len(self.dataset_meta["classes"])
        for sample in data_samples:
            masks, scores = samples.predicted_masks(sample), samples.predicted_scores(sample)
            if self.class_agnostic:
                # The model's classes need not be the dataset's.
                masks = make_disjoint(masks, scores)
                labels = torch.zeros(len(masks), dtype=torch.long)
                instance = samples.point_truth(sample, "pts_object_mask")
                semantic = np.zeros_like(instance)
            else:
                labels = samples.predicted_labels(sample, num_classes)
                semantic, instance = samples.true_instances(sample, num_classes)
            self.results.append(count_overlaps(masks, labels, scores, semantic, instance))

    def compute_metrics(self, results: list[Overlaps]) -> dict[str, float]:
        """Log the table of classes and return the means, from 0 to 1."""
        classes = ["any object"] if self.class_agnostic else list(self.dataset_meta["classes"])
        values = average_precision(results, len(classes), self.min_points)
        if np.isnan(values).all():
            print_log(
                f"AP is undefined: no scene has a true instance of {self.min_points} points or "
                "more. Check the class ids, or lower the metric's min_points.",
                logger="current",
                level=logging.WARNING,
            )
        rows = list(zip(classes, values, strict=True))
        if self.class_agnostic:
            means, keys = [], {"agnostic_": values[0]}
        else:
            groups = {
                group: mean_of_defined(values[np.isin(classes, names)])
                for group, names in self.dataset_meta.get("groups", {}).items()
            }
            keys = {"": mean_of_defined(values)} | {f"{g}_": row for g, row in groups.items()}
            means = [(f"mean of {g}", row) for g, row in groups.items()] + [("mean", keys[""])]
        log_table("Mask AP", dict.fromkeys(COLUMNS, "no truth"), rows + means)
        metrics = {
            start + column: float(row[i])
            for start, row in keys.items()
            for i, column in enumerate(COLUMNS)
        }
        if self.classwise and not self.class_agnostic:
            for i, column in enumerate(COLUMNS):
                metrics |= {f"{column}/{name}": float(row[i]) for name, row in rows}
        return metrics
