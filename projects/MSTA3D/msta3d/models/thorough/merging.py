"""Choosing among the objects that a model proposes at several scales, by passes and pictures.

A shrunken scan gives up its doors and built-in cabinets, and an enlarged one the things on its
shelves. A mean over all passes would outvote both, so each range of scales proposes on its own.
Pictures propose nothing: to an image segmenter a chair's back is as good a mask as the chair, and
a piece of wall as good as a door. It knows better where a given thing ends.
"""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData
from scipy.sparse import coo_matrix, csr_matrix, diags
from torch import Tensor

from msta3d.models.msta3d.mask_voting import MIN_IOU, common_pieces
from msta3d.models.thorough.lifted_masks import LiftedMasks, Verdict
from msta3d.ops.objects import claim_superpoints, take_objects
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.sparse_masks import SparseMasks

PICTURES = 0.1  # Their part in a score.
MAJORITY = 0.6  # Of the votes on a piece, for it to stay in a proposal.
LEAST_KEPT = 2 / 3  # Of a proposal through that vote, and again beside better ones.
UNNAMED = "object"


def merge(
    ranges: Sequence[Det3DDataSample],
    passes: Sequence[Det3DDataSample],
    lifted: LiftedMasks,
    superpoints: Tensor,
    classes: tuple[str, ...],
) -> Det3DDataSample:
    """Score, trim and name the objects of all ranges, and keep those that repeat no better one.

    Args:
        ranges: The merged passes of each range of scales, with the model's usual one first.
        passes: The samples of all single passes, over the same N points.
        lifted: The masks of the pictures.
        superpoints: Those that `lifted` speaks of, (N,).
        classes: The model's class names.

    Returns:
        A copy of the first range's sample with those objects, on the pieces of all superpoints.
    """
    usual, sample = ranges[0], ranges[0].clone()
    pieces, held = common_pieces([superpoints.cpu(), *(r.superpoints.fine for r in ranges)])
    pictured, *parents = (rows.cpu().numpy() for rows in held)
    objects = InstanceData.cat(list(map(_proposals, ranges, parents, [pieces] * len(ranges))))
    masks, sizes = objects.masks, np.bincount(pieces)

    sample.superpoints = PointData(**dict(usual.superpoints.items(), fine=pieces))
    structure = np.zeros(len(sizes))
    if "superpoint_probs" in usual:
        sample.superpoint_probs = usual.superpoint_probs[parents[0]]
        structure = sample.superpoint_probs[:, -len(STRUCTURE) :].sum(1).cpu().numpy()
    shares = _shared_points(pieces, superpoints) @ diags(1 / np.bincount(superpoints.cpu()))
    verdict = lifted.judge(masks.table @ shares)
    scores, table = _scores(masks, passes, verdict), _voted(masks, structure, verdict, pictured)

    objects.masks = SparseMasks(table, pieces)
    objects.scores_3d = objects.scores_3d.new_tensor(scores)
    objects.labels_3d = _labels(masks, objects.labels_3d, usual.pred_instances_3d, classes)
    order = np.argsort(-scores, kind="stable")
    whole = table @ sizes >= LEAST_KEPT * (masks.table @ sizes)
    objects = take_objects(objects, order[whole[order]])
    sample.pred_instances_3d, _ = claim_superpoints(objects, pieces.numpy(), 0, LEAST_KEPT)
    return sample


def _proposals(sample: Det3DDataSample, parents: np.ndarray, pieces: Tensor) -> InstanceData:
    """Carry a sample's objects to P pieces, each of which lies in one of its superpoints, (P,)."""
    objects = sample.pred_instances_3d.clone()
    objects.masks = SparseMasks(SparseMasks.of(objects.masks).table[:, parents], pieces)
    return objects


def _scores(masks: SparseMasks, passes: Sequence[Det3DDataSample], verdict: Verdict) -> np.ndarray:
    """Return a root mean square, (I,), of each pass's best IoU times score and of the support.

    Unlike the plain mean, it lets a few passes that are sure of a mask outweigh the rest.
    """
    best = np.zeros((len(passes), len(masks)))
    for row, sample in zip(best, passes, strict=True):
        pairs = _ious(masks, objects := sample.pred_instances_3d)
        scores = objects.scores_3d.float().cpu().numpy()
        np.maximum.at(row, pairs.row, pairs.data * scores[pairs.col])
    part = PICTURES * verdict.views.clip(max=1)
    return np.sqrt((1 - part) * (best**2).mean(0) + part * verdict.support**2)


def _voted(
    masks: SparseMasks, structure: np.ndarray, verdict: Verdict, pictured: np.ndarray
) -> csr_matrix:
    """Return what stays of each mask, (I, P) bool, if the model has one vote beside the pictures.

    Args:
        masks: On P pieces.
        structure: The probability that a piece is wall, floor or ceiling, (P,): the model's no.
        verdict: On the masks.
        pictured: The superpoint of each piece in the verdict, (P,).
    """
    lead = masks.table @ diags(1 - structure - MAJORITY)
    lead += masks.table.multiply((verdict.ayes - MAJORITY * verdict.votes)[:, pictured])
    return lead > 0


def _labels(
    masks: SparseMasks, own: Tensor, usual: InstanceData, classes: tuple[str, ...]
) -> Tensor:
    """Give each mask the label of the best usual object that agrees with it, (I,).

    Size tells classes apart, so a mask that only other scales give keeps its `own` label only if
    there is no class for any object.
    """
    labels = torch.full_like(own, classes.index(UNNAMED)) if UNNAMED in classes else own.clone()
    pairs, best = _ious(masks, usual), np.full(len(masks), len(usual))
    agree = pairs.data > MIN_IOU
    np.minimum.at(best, pairs.row[agree], pairs.col[agree])
    rows = np.flatnonzero(best < len(usual))
    labels[rows] = usual.labels_3d[best[rows]]
    return labels


def _ious(masks: SparseMasks, objects: InstanceData) -> coo_matrix:
    """Return the IoU of I masks with J objects on other superpoints of the same points, (I, J)."""
    others = SparseMasks.of(objects.masks)
    pairs = masks.table @ _shared_points(masks.superpoints, others.superpoints) @ others.table.T
    pairs = pairs.tocoo()
    first, second = (each.table @ np.bincount(each.superpoints) for each in (masks, others))
    pairs.data /= first[pairs.row] + second[pairs.col] - pairs.data
    return pairs


def _shared_points(first: Tensor, second: Tensor) -> csr_matrix:
    """Count N points by two kinds of superpoints, each (N,) from 0."""
    return csr_matrix((np.ones(len(first)), (first.cpu().numpy(), second.cpu().numpy())))
