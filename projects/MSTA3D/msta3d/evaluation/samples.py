"""Checked access to the samples that mmengine hands to a metric. Errors name the scene."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.masks import SuperpointMasks


def scene_name(sample: dict) -> str:
    """Return the name of the scene's points file, without folder and suffix."""
    return Path(sample["lidar_path"]).stem


def predicted_labels(sample: dict, num_classes: int) -> Tensor:
    """Return the predicted classes on the CPU, (I,) int64."""
    labels = sample["pred_instances_3d"]["labels_3d"].cpu().long()
    if ((labels < 0) | (labels >= num_classes)).any():
        raise InputError(
            f"{scene_name(sample)}: a predicted class is outside the dataset's {num_classes} "
            "classes; the model was made for other classes"
        )
    return labels


def predicted_scores(sample: dict) -> Tensor:
    """Return the scores on the CPU, (I,) float32."""
    scores = sample["pred_instances_3d"]["scores_3d"].detach().cpu().float()
    if not scores.isfinite().all():
        raise InputError(f"{scene_name(sample)}: a score is not finite; did training diverge?")
    return scores


def predicted_masks(sample: dict) -> SuperpointMasks:
    """Return the predicted masks on the CPU."""
    return sample["pred_instances_3d"]["masks"].to("cpu")


def truth(sample: dict, key: str) -> Any:
    """Return a field of the scene's annotation."""
    annotation = sample.get("eval_ann_info") or {}
    if key not in annotation:
        raise InputError(
            f"{scene_name(sample)} has no labels ('{key}') to score against; use a labelled "
            "split, or ScanNetSubmission as the only evaluator of ScanNet's test split"
        )
    return annotation[key]


def point_truth(sample: dict, key: str) -> np.ndarray:
    """Return a label per point, (N,) int64, for the same N points that the masks cover."""
    values = np.asarray(truth(sample, key), np.int64)
    count = len(sample["pred_instances_3d"]["masks"].superpoints)
    if values.shape != (count,):
        raise InputError(
            f"{scene_name(sample)}: the masks cover {count} points but '{key}' has shape "
            f"{values.shape}; the test pipeline must keep every point"
        )
    return values


def true_labels(sample: dict, num_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's label among the `semantic_classes`, and its instance id, both (N,)."""
    semantic = point_truth(sample, "pts_semantic_mask")
    if semantic.max(initial=0) > num_classes + len(STRUCTURE):
        raise InputError(
            f"{scene_name(sample)}: true class {semantic.max()} is outside the dataset's "
            f"{num_classes} classes; raw ids must be mapped before scoring"
        )
    return np.where(semantic < 0, num_classes, semantic), point_truth(sample, "pts_instance_mask")


def true_instances(sample: dict, num_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's class and instance id, both (N,); negative is void."""
    semantic, instance = true_labels(sample, num_classes)
    return np.where(semantic >= num_classes, -1, semantic), instance
