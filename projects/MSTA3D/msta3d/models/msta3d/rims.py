"""Drawing the rims of merged objects from the probabilities of all passes.

A pass's mask ends where its superpoints happen to, and the least change of the points moves those.
A mean of probabilities moves less than a majority of masks, and does not depend on which of two
neighbours scores a little more.
"""

from typing import Any

import numpy as np
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from scipy.sparse import block_diag, csr_matrix, diags, hstack

from msta3d.models.msta3d.semantic_head import SemanticHead
from msta3d.ops.objects import SCORE_THR, claim_superpoints, scoring, take_objects
from msta3d.structures.sparse_masks import SparseMasks

FAINT = 0.05  # A lesser probability counts as none, which keeps the tables sparse.
LEAST_IOU = 0.25  # From which a pass's mask has a say in an object.
LEAST_VOTE = 0.36  # A mean chance, times that of being no wall, floor or ceiling.
BLURS = 2


def keep_chances(view: Det3DDataSample) -> None:
    """Give a pass's sample its objects' `chances` on each superpoint, (I, S), for `redraw_rims`.

    They replace its `query_logits`. Without those, as after tiles, they are the masks themselves.
    """
    objects, logits = view.pred_instances_3d, view.pop("query_logits", None)
    if logits is None or "queries" not in objects:
        view.chances = SparseMasks.of(objects.masks).table.astype(np.float32)
    else:
        probs = logits[objects.queries].float().sigmoid()
        view.chances = csr_matrix((probs * (probs > FAINT)).detach().cpu().numpy())


def redraw_rims(model: Any, sample: Det3DDataSample, views: list[Det3DDataSample]) -> None:
    """Give each piece of a merged sample to the object that its `views` vote for most.

    Objects that score under `SCORE_THR` stay as they are. Of the others, those that repeat better
    ones are dropped, and the rest share no piece.
    """
    objects, pieces = sample.pred_instances_3d, sample.superpoints.fine.cpu()
    sizes, everywhere = np.bincount(pieces).astype(np.float32), np.arange(int(pieces.max()) + 1)
    sure, _ = claim_superpoints(objects, everywhere, SCORE_THR)
    if not len(sure):
        return
    votes = _votes(sure.masks.table, sizes, views)
    for head in model.heads.values():
        if isinstance(head, SemanticHead):
            votes.data *= head.open_to_objects(sample)[votes.indices]
    votes.data *= votes.data > LEAST_VOTE
    votes.eliminate_zeros()
    sure.masks = SparseMasks(votes, pieces)
    sure, _ = claim_superpoints(sure, everywhere, SCORE_THR)
    sure.masks = SparseMasks(_winners(sure.masks.table), pieces)
    rest = take_objects(objects, np.arange(len(scoring(objects, SCORE_THR)), len(objects)))
    sample.pred_instances_3d = InstanceData.cat([sure, rest])


def _votes(masks: csr_matrix, sizes: np.ndarray, views: list[Det3DDataSample]) -> csr_matrix:
    """Average, for I masks on P pieces of `sizes` points, the chances of like objects, (I, P)."""
    pieces, ones = np.arange(len(sizes)), np.ones_like(sizes)
    holders = [csr_matrix((ones, (pieces, view.parents.cpu().numpy()))) for view in views]
    holds = hstack(holders, "csr")  # The superpoints of all views that hold each piece, (P, S).
    points = diags(sizes) @ holds
    extents, spread = sizes @ holds, holds.T.tocsr()
    found = [view.pred_instances_3d for view in views]
    own = block_diag([SparseMasks.of(objects.masks).table for objects in found], "csr")
    scores = np.concatenate([objects.scores_3d.float().cpu().numpy() for objects in found])

    say = (masks @ points @ own.T).tocoo()
    iou = say.data / ((masks @ sizes)[say.row] + (own @ extents)[say.col] - say.data)
    say.data = (iou - LEAST_IOU).clip(0) * scores[say.col]
    say.data /= np.bincount(say.row, say.data).clip(1e-9)[say.row]
    say.eliminate_zeros()
    votes = say @ block_diag([view.chances for view in views], "csr") @ spread
    # Pieces that many views put in one superpoint likely belong together.
    means = points @ diags(1 / (len(views) * extents.clip(1)))
    for _ in range(BLURS):
        votes = votes @ means @ spread
    return votes.tocsr()


def _winners(votes: csr_matrix) -> csr_matrix:
    """Keep the greatest entry of each column of (I, P), and of equal ones the first, as True."""
    entries = votes.tocoo()
    order = np.lexsort((-entries.data, entries.col))
    best = order[np.diff(entries.col[order], prepend=-1) > 0]
    return csr_matrix(
        (np.ones(len(best), bool), (entries.row[best], entries.col[best])), votes.shape
    )
