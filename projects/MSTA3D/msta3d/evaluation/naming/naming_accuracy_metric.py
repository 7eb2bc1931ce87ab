from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric

from msta3d.evaluation.samples import scene_name
from msta3d.structures.errors import InputError


def naming_accuracy(labels: np.ndarray, truth: np.ndarray, num_names: int) -> dict[str, float]:
    """Score the `labels` of I objects, with -1 for none, which is wrong, against `truth`; (I,).

    Returns:
        The number of `objects`, their `accuracy`, its mean over the classes that have any
        (`class_accuracy`), the share that is `unnamed`, and what `chance` and always giving the
        `commonest` class would score. Without an object, the shares are NaN.
    """
    counts, right = (np.bincount(of, minlength=num_names) for of in (truth, truth[labels == truth]))
    total, present = len(truth) or np.nan, counts > 0
    return dict(
        objects=len(truth),
        accuracy=float(right.sum() / total),
        class_accuracy=float((right[present] / counts[present]).sum() / (present.sum() or np.nan)),
        unnamed=float((labels < 0).sum() / total),
        chance=1 / num_names,
        commonest=float(counts.max() / total),
    )


@METRICS.register_module()
class NamingAccuracyMetric(BaseMetric):
    """`naming_accuracy` of the names that a `NamingHead` gives to the true masks."""

    default_prefix = "naming"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Keep each scene's given and true labels."""
        for sample in data_samples:
            if (named := sample.get("true_names")) is None:
                raise InputError(
                    f"{scene_name(sample)}: its true masks were not named; that takes labels, and "
                    "OpenVocabularyMSTA3D with true_masks=True"
                )
            self.results.append(np.stack([named["labels_3d"], named["true_labels"]]))

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        """Return the shares, from 0 to 1."""
        labels, truth = np.hstack(results)
        return naming_accuracy(labels, truth, len(self.dataset_meta["classes"]))
