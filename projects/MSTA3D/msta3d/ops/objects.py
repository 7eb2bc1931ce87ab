"""From a model's overlapping masks to objects that each own their points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix

from msta3d.kernels.pooling import group_bounds
from msta3d.structures.label_sets import STRUCTURE, building_parts, semantic_classes
from msta3d.structures.segmentation import Segmentation, leading_corners
from msta3d.structures.sparse_masks import SparseMasks

SCORE_THR = 0.3
MIN_SHARE = 0.3  # An object that better ones leave with less of its mask repeats them.
# Every other tensor of a prediction becomes one of its result's `fields`.
_NO_FIELDS = {"masks", "labels_3d", "scores_3d", "bboxes_3d", "queries", "embeddings", "tracks"}


class Shell(NamedTuple):
    """What S superpoints are of the building.

    Attributes:
        structure: Their `superpoint_structure`, (S,).
        built_in: Whether they belong to it, (S,) bool.
    """

    structure: np.ndarray
    built_in: np.ndarray


def scoring(objects: InstanceData, least: float) -> InstanceData:
    """Return the first of `objects`, which come by descending score, down to the score `least`."""
    return objects[: int((objects.scores_3d >= least).sum())]


def take_objects(objects: InstanceData, rows: np.ndarray) -> InstanceData:
    """Return `objects[rows]`. mmengine would cut masks and boxes into rows, and join them again."""
    taken = InstanceData(metainfo=objects.metainfo)
    for name, values in objects.items():
        taken[name] = [values[i] for i in rows] if isinstance(values, Sequence) else values[rows]
    return taken


def claim_superpoints(
    objects: InstanceData, fine: np.ndarray, score_thr: float, min_share: float = MIN_SHARE
) -> tuple[InstanceData, np.ndarray]:
    """Give each of N points to the best object that covers it.

    Args:
        objects: A sample's `pred_instances_3d`, by descending score.
        fine: The points' fine superpoints as the sample numbers them, (N,); -1 for none.
        score_thr: Objects that score less are left out.
        min_share: So are those that better ones leave with less of their mask.

    Returns:
        The objects that get any point, and each point's index into them, (N,); -1 for none.
    """
    objects, owner = _claim(objects, fine, score_thr, min_share)
    return objects, owner[fine]


def _claim(
    objects: InstanceData, fine: np.ndarray, score_thr: float, min_share: float = MIN_SHARE
) -> tuple[InstanceData, np.ndarray]:
    """As `claim_superpoints`, with the object of each superpoint and then -1, (S + 1,)."""
    masks, scores = SparseMasks.of(objects.masks), objects.scores_3d.detach().float().cpu().numpy()
    table, size = masks.table, masks.table.shape[1]
    sizes = np.bincount(masks.superpoints.numpy(), minlength=size)
    # The extra last entries stand for "no superpoint".
    present, owner = np.zeros(size + 1, bool), np.full(size + 1, -1, np.int32)
    present[fine] = True
    kept: list[int] = []
    for row in np.flatnonzero(scores >= score_thr).tolist():
        mask = table.indices[table.indptr[row] : table.indptr[row + 1]]
        free = mask[owner[mask] < 0]
        if present[free].any() and sizes[free].sum() >= min_share * sizes[mask].sum():
            owner[free] = len(kept)
            kept.append(row)
    return take_objects(objects, np.array(kept, np.int64)), owner


def superpoint_structure(probs: torch.Tensor | None, classes: tuple[str, ...]) -> np.ndarray | None:
    """Tell which superpoints are more likely wall, floor or ceiling than not.

    Args:
        probs: A `SemanticHead`'s `superpoint_probs`, (S, K + 4), if the model gives any.
        classes: The model's K classes, among which those three may be.

    Returns:
        Indices into `STRUCTURE` or -1, (S,) int8. None if the head was taught none of the three,
        and so gives them no probability.
    """
    if probs is None:
        return None
    table, values = label_parts(probs, classes), probs.detach().float().cpu().numpy()
    shares = np.stack([values[:, table == part].sum(1) for part in range(len(STRUCTURE))], 1)
    return (
        np.where(shares.sum(1) > 0.5, shares.argmax(1), -1).astype("i1") if shares.any() else None
    )


def label_parts(probs: torch.Tensor, classes: tuple[str, ...]) -> np.ndarray:
    """Return the `building_parts` of the columns of `superpoint_probs`, (K + 4,)."""
    if len(names := semantic_classes(classes)) != probs.shape[1]:  # An open vocabulary's names.
        names = ("void",) * (probs.shape[1] - len(STRUCTURE)) + STRUCTURE
    return np.array(building_parts(names), np.int8)


def point_boxes(xyz: np.ndarray, instance: np.ndarray, count: int) -> np.ndarray:
    """Return the corners, (I, 6), around the points (N, 3) of each of I objects, (N,)."""
    positions = torch.from_numpy(np.require(xyz, requirements=["C", "W"]))
    return group_bounds(positions, torch.from_numpy(instance), count).numpy()


def to_segmentation(
    objects: InstanceData,
    classes: tuple[str, ...],
    xyz: np.ndarray,
    superpoints: np.ndarray,
    score_thr: float,
    keep_masks: bool = False,
    shell: Shell | None = None,
    faces: np.ndarray | None = None,
) -> Segmentation:
    """Carry a prediction to the points of a file, by `claim_superpoints`.

    Args:
        objects: A sample's `pred_instances_3d`, by descending score.
        classes: The class names.
        xyz: The file's positions, (N, 3) float64.
        superpoints: Their superpoints as the sample numbers them, (N, 2); -1 for none.
        score_thr: Objects that score less are left out.
        keep_masks: Whether to expand the overlapping masks too.
        shell: Of the superpoints. Points of the kept objects get the `structure` -1.
        faces: If the faces get labels of their own: three fine superpoints on each, (F, 3).
    """
    fine, masks = superpoints[:, 0], None
    objects, owner = _claim(objects, fine, score_thr)
    tables = dict(instance=owner)
    if shell:
        tables["structure"] = np.where(owner < 0, np.append(shell.structure, -1), -1).astype("i1")
        tables["built_in"] = np.append(shell.built_in, False)
    labels: dict = {name: values[fine] for name, values in tables.items()}
    if faces is not None:
        leading = leading_corners(faces, owner, tables.get("structure", -1))
        labels.update({f"face_{name}": values[leading] for name, values in tables.items()})
    if keep_masks:
        table, rows = SparseMasks.of(objects.masks).table, np.flatnonzero(fine >= 0)
        members = np.ones(len(rows), bool), (fine[rows], rows)
        masks = (table @ csr_matrix(members, (table.shape[1], len(fine)))).sorted_indices()
    arrays = {
        name: (value.float() if value.is_floating_point() else value).detach().cpu().numpy()
        for name, value in objects.items()
        if torch.is_tensor(value)
    }
    return Segmentation(
        label=arrays["labels_3d"],
        score=arrays["scores_3d"],
        box=point_boxes(xyz, labels["instance"], len(objects)),
        classes=classes,
        superpoints=superpoints,
        masks=masks,
        track=arrays.get("tracks"),
        fields={name: values for name, values in arrays.items() if name not in _NO_FIELDS},
        **labels,
    )
