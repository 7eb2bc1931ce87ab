from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.evaluation.functional.scannet_utils.evaluate_semantic_instance import (
    compute_averages,
    evaluate_matches,
    get_options,
)

from msta3d.evaluation.overlaps import Overlaps


def average_precision(
    scenes: Sequence[Overlaps], num_classes: int, min_points: int = 100
) -> np.ndarray:
    """Score masks by ScanNet's protocol, pooled over the scenes.

    Args:
        scenes: One record per scene.
        num_classes: K.
        min_points: Masks and true instances with fewer points are left out.

    Returns:
        AP, AP50 and AP25 per class, (K, 3); NaN for a class without a true instance.
    """
    options = get_options({"min_region_sizes": np.array([min_points])})
    present = [{*scene.labels.tolist(), *scene.true_labels.tolist()} for scene in scenes]
    result = np.empty((num_classes, 3))
    # mmdet3d visits every (class, scene) that it is given, ten times. One class at a time, with
    # only the scenes that hold it, skips most of those and bounds the memory of its dicts.
    for label in range(num_classes):
        matches = {
            number: _matches(scene, number, label, min_points)
            for number, scene in enumerate(scenes)
            if label in present[number]
        }
        curves = evaluate_matches(matches, [label], options)
        if np.isnan(curves).any():
            result[label] = np.nan
        else:
            means = compute_averages(curves, options, [label])
            result[label] = means["all_ap"], means["all_ap_50%"], means["all_ap_25%"]
    return result


def _matches(scene: Overlaps, number: int, label: int, min_points: int) -> dict[str, Any]:
    """Describe one class of a scene as mmdet3d's `assign_instances_for_scan` would, but shorter.

    Small true instances count as void, as they do in the protocol. Of the other pairs, only those
    that pass the lowest threshold can matter.
    """
    large = scene.true_sizes >= min_points
    on_small = np.bincount(
        scene.pair_mask, scene.shared * ~large[scene.pair_truth], len(scene.labels)
    )
    # Ids below 1000 mean groups to mmdet3d, and a mask's name must be unique over all scenes.
    truths: dict[int, dict[str, Any]] = {
        t: dict(instance_id=1000, vert_count=int(scene.true_sizes[t]), med_dist=-1, dist_conf=0)
        for t in np.flatnonzero((scene.true_labels == label) & large).tolist()
    }
    masks: dict[int, dict[str, Any]] = {
        m: dict(
            filename=(number, m),
            vert_count=int(scene.sizes[m]),
            confidence=float(scene.scores[m]),
            void_intersection=int(scene.void[m] + on_small[m]),
            matched_gt=[],
        )
        for m in np.flatnonzero((scene.labels == label) & (scene.sizes >= min_points)).tolist()
    }
    matched: dict[int, list] = {t: [] for t in truths}
    for pair in np.flatnonzero((scene.labels[scene.pair_mask] == label) & (scene.iou() > 0.25)):
        m, t, shared = scene.pair_mask[pair], scene.pair_truth[pair], int(scene.shared[pair])
        if m in masks and t in truths:
            matched[t].append(dict(masks[m], intersection=shared))
            masks[m]["matched_gt"].append(dict(truths[t], intersection=shared))
    return {
        "gt": {label: [dict(truths[t], matched_pred=matched[t]) for t in truths]},
        "pred": {label: list(masks.values())},
    }
