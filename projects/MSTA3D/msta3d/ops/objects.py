"""From a model's overlapping masks to objects that each own their points."""

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix

from msta3d.kernels.pooling import group_bounds
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.sparse_masks import SparseMasks

SCORE_THR = 0.3
MIN_SHARE = 0.3  # An object that better ones leave with less of its mask repeats them.


def resolve_overlaps(
    objects: InstanceData,
    classes: tuple[str, ...],
    xyz: np.ndarray,
    superpoints: np.ndarray,
    score_thr: float,
    keep_masks: bool = False,
) -> Segmentation:
    """Give each point of a file to the best object that covers it.

    Args:
        objects: A sample's `pred_instances_3d`, by descending score.
        classes: The class names.
        xyz: The file's positions, (N, 3) float64.
        superpoints: Their superpoints as the sample numbers them, (N, 2); -1 for none.
        score_thr: Objects that score less are left out.
        keep_masks: Whether to expand the overlapping masks too.
    """
    masks, scores = SparseMasks.of(objects.masks), objects.scores_3d.float().cpu().numpy()
    table, fine = masks.table, superpoints[:, 0]
    size = table.shape[1]
    sizes = np.bincount(masks.superpoints.numpy(), minlength=size)
    # The extra last entries stand for "no superpoint".
    in_file, owner = np.zeros(size + 1, bool), np.full(size + 1, -1, np.int32)
    in_file[fine] = True
    kept: list[int] = []
    for row in np.flatnonzero(scores >= score_thr).tolist():
        mask = table.indices[table.indptr[row] : table.indptr[row + 1]]
        free = mask[owner[mask] < 0]
        if in_file[free].any() and sizes[free].sum() >= MIN_SHARE * sizes[mask].sum():
            owner[free] = len(kept)
            kept.append(row)
    instance, overlapping = owner[fine], None
    if keep_masks:
        rows = np.flatnonzero(fine >= 0)
        points = csr_matrix((np.ones(len(rows), bool), (fine[rows], rows)), (size, len(fine)))
        overlapping = (table[kept] @ points).sorted_indices()
    boxes = group_bounds(
        torch.from_numpy(np.require(xyz, requirements=["C", "W"])),
        torch.from_numpy(instance),
        len(kept),
    )
    labels = objects.labels_3d.cpu().numpy()
    return Segmentation(
        instance, labels[kept], scores[kept], boxes.numpy(), classes, superpoints, overlapping
    )
