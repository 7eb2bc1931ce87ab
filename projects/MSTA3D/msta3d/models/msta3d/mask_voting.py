"""Merging the objects that several passes found in one scene."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from torch import Tensor

MIN_IOU = 0.5  # Of two masks that are one object.


def common_pieces(superpoints: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """Cut N points wherever the superpoints of any pass, each (N,) from 0, part them.

    Returns:
        Each point's piece, (N,), and for each pass the superpoint of each of the P pieces, (P,).
        If all passes have the same superpoints, the pieces are those.
    """
    pieces = superpoints[0].cpu().numpy()
    for ids in superpoints[1:]:
        pieces = pd.factorize(pieces * (int(ids.max()) + 1) + ids.cpu().numpy(), sort=True)[0]
    rows = np.empty(pieces.max() + 1, np.int64)
    rows[pieces] = np.arange(len(pieces))
    return superpoints[0].new_tensor(pieces), [ids[rows] for ids in superpoints]


def vote_on_masks(
    masks: csr_matrix, sizes: np.ndarray, kinds: np.ndarray, scores: np.ndarray, passes: np.ndarray
) -> tuple[csr_matrix, csr_matrix, np.ndarray]:
    """Group the masks that agree, and let each group vote on its superpoints by score.

    A mask's merit is the sum, over the passes, of the best IoU times score among that pass's masks
    which agree with it. By falling merit, each free mask founds a group with the free ones that
    agree with it.

    Args:
        masks: Those of all passes, (M, S) bool. None is empty.
        sizes: The points in each superpoint, (S,).
        kinds: Only masks of one kind can agree, (M,).
        scores: (M,).
        passes: Each mask's pass, (M,).

    Returns:
        For I groups: the weights of their members, (I, M), where each row sums to 1; their masks,
        (I, S) bool; and their merits among their own members, (I,).
    """
    shared, areas = (masks.multiply(sizes).tocsr() @ masks.T).tocoo(), masks @ sizes
    iou = shared.data / (areas[shared.row] + areas[shared.col] - shared.data)
    agree = (iou > MIN_IOU) & (kinds[shared.row] == kinds[shared.col])
    first, second, iou = shared.row[agree], shared.col[agree], iou[agree]

    def merits(pairs: np.ndarray | slice) -> np.ndarray:
        best = np.zeros((len(scores), passes.max(initial=0) + 1))
        np.maximum.at(best, (first[pairs], passes[second[pairs]]), (iou * scores[second])[pairs])
        return best.sum(1)

    founder, starts = np.full(len(scores), -1), np.searchsorted(first, range(len(scores) + 1))
    for row in np.argsort(-merits(slice(None)), kind="stable"):
        if founder[row] < 0:
            others = second[starts[row] : starts[row + 1]]
            founder[others[founder[others] < 0]] = row
    founders, group = np.unique(founder, return_inverse=True)
    weights = scores.clip(1e-6) / np.bincount(group, scores.clip(1e-6))[group]
    members = csr_matrix((weights, (group, np.arange(len(group)))), (len(founders), len(group)))
    return members, members @ masks >= 0.5, merits(first == founder[second])[founders]
