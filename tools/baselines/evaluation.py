"""ScanNet's evaluation script, as mmdet3d ships it, on dense masks."""

from collections.abc import Sequence

import numpy as np
from mmdet3d.evaluation.functional.scannet_utils.evaluate_semantic_instance import scannet_eval

from msta3d.compat import restore_in1d


def mask_ap(scenes: Sequence[dict], num_classes: int = 18) -> dict[str, float]:
    """Score what `SPFormer.predict` returns, with each scene's `truth` added."""
    restore_in1d()
    names = {label: str(label) for label in range(1, num_classes + 1)}
    found = [
        {
            (number, i): dict(mask=mask, label_id=label + 1, conf=score)
            for i, (mask, label, score) in enumerate(
                zip(*(np.asarray(scene[key]) for key in ("masks", "labels", "scores")), strict=True)
            )
        }
        for number, scene in enumerate(scenes)
    ]
    truth = [np.asarray(scene["truth"]) for scene in scenes]
    means = scannet_eval(found, truth, None, list(names), list(names.values()), names)
    return dict(AP=means["all_ap"], AP50=means["all_ap_50%"], AP25=means["all_ap_25%"])
