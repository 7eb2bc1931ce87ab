from collections.abc import Sequence
from typing import Any

from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric

from msta3d.evaluation import samples
from msta3d.evaluation.coverage import coverage
from msta3d.evaluation.overlaps import Overlaps, count_overlaps, make_disjoint
from msta3d.evaluation.report import report_classes

COLUMNS = {"Prec": "no masks", "Rec": "no truth", "Cov": "no truth", "WCov": "no truth"}


@METRICS.register_module()
class CoverageMetric(BaseMetric):
    """S3DIS's `mPrec`, `mRec`, `mCov` and `mWCov`, with each point in its best-scored mask.

    Args:
        score_thr: Masks that score less are dropped first. The protocol sets no value, and all
            four numbers depend on it: quote it with them.
        **kwargs: `collect_device` and `prefix`, as for every metric.
    """

    default_prefix = ""  # None would log a warning.

    def __init__(self, score_thr: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.score_thr = score_thr

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Reduce each room to its `Overlaps`."""
        num_classes = len(self.dataset_meta["classes"])
        for sample in data_samples:
            labels = samples.predicted_labels(sample, num_classes)
            scores = samples.predicted_scores(sample)
            keep = scores >= self.score_thr
            masks = make_disjoint(samples.predicted_masks(sample)[keep], scores[keep])
            truth = samples.true_instances(sample, num_classes)
            self.results.append(count_overlaps(masks, labels[keep], scores[keep], *truth))

    def compute_metrics(self, results: list[Overlaps]) -> dict[str, float]:
        """Log the table of classes and return the means, from 0 to 1."""
        classes = self.dataset_meta["classes"]
        title = f"Masks that score {self.score_thr} or more"
        return report_classes(title, COLUMNS, classes, coverage(results, len(classes)))
