from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.evaluation import PanopticSegMetric
from mmdet3d.evaluation.functional.panoptic_seg_eval import EvalPanoptic
from mmdet3d.registry import METRICS
from mmengine.logging import print_log

from msta3d.evaluation import samples
from msta3d.evaluation.report import log_table, mean_of_defined
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import STRUCTURE, semantic_classes

COLUMNS = ("IoU", "PQ", "SQ", "RQ")
ID_OFFSET = 2**31  # More than any number of predicted objects.


@METRICS.register_module()
class IndoorPanopticMetric(PanopticSegMetric):
    """Scores a `SemanticHead` with mmdet3d's panoptic matching, keeping only counts per scene.

    The parent takes all labels from the dataset's `classes`, which hold neither void nor walls.
    Returns `mIoU`, `PQ`, `SQ`, `RQ`, `PQ_things` and `PQ_stuff`, or nothing without a trained head.
    Means leave out a class that is in neither truth nor prediction.

    Args:
        stuff: The classes whose points are one segment in each scene, in any case of letters.
        ignore: Classes that are not scored: their true points are void.
        min_num_points: An unmatched segment with fewer points is no error.
        **kwargs: `collect_device` and `prefix`, as for every metric.
    """

    default_prefix = ""  # None would log a warning.

    def __init__(
        self,
        stuff: Sequence[str] = STRUCTURE,
        ignore: Sequence[str] = (),
        min_num_points: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__([], [], min_num_points, ID_OFFSET, **kwargs)
        self.stuff, self.ignore = stuff, ignore

    def _among(self, wanted: Sequence[str]) -> np.ndarray:
        """Tell for each of the K + 4 labels whether its name is `wanted`."""
        names = semantic_classes(self.dataset_meta["classes"])
        return np.isin([name.casefold() for name in names], [name.casefold() for name in wanted])

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Reduce each scene to its counts, or to None if it has no semantic result."""
        for sample in data_samples:
            self.results.append(self._count(sample) if "superpoint_probs" in sample else None)

    def _count(self, sample: dict) -> np.ndarray:
        """Return sums by label, (6, K + 4): shared and joint points, and then the matching's."""
        void, stuff = len(self.dataset_meta["classes"]), self._among(self.stuff)
        if sample["superpoint_probs"].shape[1] != (size := len(stuff)):
            raise InputError(f"{samples.scene_name(sample)}: the model has other classes")
        points = sample["pred_pts_seg"]
        labels, ids = (points[key].cpu().numpy() for key in ("pts_semantic_mask", "panoptic_ids"))
        true, true_ids = samples.true_labels(sample, void)
        true = np.where(self._among(self.ignore)[true], void, true)
        known = true != void
        shared = np.bincount(true[known & (true == labels)], minlength=size)
        either = np.bincount(np.r_[true[known], labels[known]], minlength=size) - shared

        absent = np.setdiff1d(range(size), np.r_[true, labels])  # To skip them saves time.
        matching = EvalPanoptic(range(size), [], [], self.min_num_points, ID_OFFSET, {}, [void])
        matching.include = np.setdiff1d(matching.include, absent)
        ids, true_ids = np.where(stuff[labels], 0, ids), np.where(stuff[true], 0, true_ids)
        matching.add_panoptic_sample(labels, true, ids, true_ids)
        sums = matching.pan_iou, matching.pan_tp, matching.pan_fp, matching.pan_fn
        return np.array([shared, either, *sums])

    def compute_metrics(self, results: list[np.ndarray | None]) -> dict[str, float]:
        """Log the table of classes and return the means, from 0 to 1."""
        if not (counts := [scene for scene in results if scene is not None]):
            print_log("No mIoU or PQ: these weights hold no trained SemanticHead", "current")
            return {}
        shared, either, overlap, hits, spurious, missed = np.sum(counts, 0)
        with np.errstate(invalid="ignore"):
            rq = hits / (hits + (spurious + missed) / 2)
            sq = np.where(np.isnan(rq), np.nan, overlap / hits.clip(1))
            values = np.column_stack([shared / either, sq * rq, sq, rq])
        # A label that the dataset does not have cannot be right.
        names, void = self.dataset_meta["label2cat"], len(self.dataset_meta["classes"])
        ignored = self._among(self.ignore)
        labels = [k for k in names if not ignored[k] and (k < void or names[k] in STRUCTURE)]
        values, stuff = values[labels], self._among(self.stuff)[labels]
        means = mean_of_defined(values)
        rows = [*zip(map(names.get, labels), values, strict=True), ("mean", means)]
        log_table("Semantic and panoptic scores", dict.fromkeys(COLUMNS, "absent"), rows)
        metrics = dict(zip(("mIoU", *COLUMNS[1:]), means.tolist(), strict=True))
        for name, among in ("things", ~stuff), ("stuff", stuff):
            metrics[f"PQ_{name}"] = float(mean_of_defined(values[among])[1])
        return metrics
