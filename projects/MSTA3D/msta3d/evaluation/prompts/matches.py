"""How I found objects meet the T true ones. `truth` is a sample's `eval_ann_info["prompts"]`."""

import numpy as np
from mmdet3d.structures.ops import axis_aligned_bbox_overlaps_3d
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from msta3d.evaluation.overlaps import point_table

MIN_POINTS = 100  # Smaller true objects are not scored, as in ScanNet's protocol.
MODEL = "model"


def mask_ious(objects: InstanceData, truth: dict) -> np.ndarray:
    """Return the IoU in points, (I, T)."""
    if "table" not in truth:  # Every object has a point, and "no object" has the last key.
        truth["table"] = point_table(objects.masks, truth["owner"])[1]
    counts = objects.masks.members.numpy() @ truth["table"]
    shared = counts[:, : len(truth["sizes"])]
    return shared / (counts.sum(1, keepdims=True) + truth["sizes"] - shared)


def box_ious(objects: InstanceData, truth: dict) -> np.ndarray:
    """Return the IoU of the boxes, (I, T)."""
    return axis_aligned_bbox_overlaps_3d(objects.corners, truth["boxes"]).numpy()


def match(ious: np.ndarray, least: float) -> list[tuple[int, int]]:
    """Pair rows and columns one to one, where their IoU is `least` or more."""
    rows, columns = linear_sum_assignment(np.where(ious >= least, ious, 0), maximize=True)
    return [
        (r, c) for r, c in zip(rows.tolist(), columns.tolist(), strict=True) if ious[r, c] >= least
    ]


def closeness(first: InstanceData, second: InstanceData) -> dict[str, np.ndarray]:
    """Return how alike two scans' objects are to each of the baselines, (I, J)."""
    a, b = (f / f.norm(dim=1, keepdim=True).clamp(min=1e-9) for f in (first.feats, second.feats))
    gaps = np.linalg.norm(first.centres.numpy()[:, None] - second.centres.numpy(), axis=2)
    return {"nearest centre": -gaps, "feature cosine": (a @ b.T).numpy()}


def group(track: int, truths: list[dict]) -> str:
    """Tell whether an object has moved in any of these scans, and if so whether it has a twin."""
    if not any(track in truth["moved"] for truth in truths):
        return "unmoved"
    return "moved twins" if any(track in truth["twins"] for truth in truths) else "moved"
