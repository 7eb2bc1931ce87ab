"""Greedy choices among a few thousand items. They are sequential, so they run on the host."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from msta3d.kernels.jit import kernel
from msta3d.kernels.threads import as_array


@kernel()
def _spread(xyz: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    chosen = np.empty(count, np.int64)
    gaps = np.full(len(xyz), 1e6)
    taken = np.zeros(len(xyz), np.bool_)
    for step in range(count):
        best, highest = int(np.argmin(taken)), -1.0
        for i in range(len(xyz)):
            if not taken[i] and gaps[i] * weights[i] > highest:
                best, highest = i, gaps[i] * weights[i]
        chosen[step], taken[best] = best, True
        x, y, z = xyz[best]
        for i in range(len(xyz)):
            gap = (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2
            gaps[i] = min(gaps[i], np.sqrt(gap))
    return chosen


def weighted_farthest_points(xyz: Tensor, weights: Tensor, count: int) -> Tensor:
    """Choose rows in turn, each the highest in weight times distance to those chosen before.

    Args:
        xyz: Positions, (S, 3).
        weights: Not negative, (S,).
        count: At most S.

    Returns:
        Distinct rows, (count,), on the host.
    """
    if count > len(xyz):
        raise ValueError(f"cannot choose {count} of {len(xyz)} points")
    return torch.from_numpy(_spread(*(as_array(t.float().cpu()) for t in (xyz, weights)), count))


def overlaps(members: Tensor, weights: Tensor) -> Tensor:
    """Return what each two masks, (I, S) bool, share of the superpoints' `weights`, (I, I)."""
    if members.is_cpu:  # A mask holds few of a scene's superpoints.
        rows, columns = np.divmod(np.flatnonzero(members.numpy()), members.shape[1])
        weighted = csr_matrix((as_array(weights.float())[columns], (rows, columns)), members.shape)
        return torch.from_numpy((weighted @ weighted.astype(bool).T).toarray())
    with torch.autocast("cuda" if members.is_cuda else "cpu", enabled=False):  # Counts overflow.
        return (members * weights.float()) @ members.T.contiguous().float()


def mask_nms(members: Tensor, sizes: Tensor, scores: Tensor, max_iou: float) -> Tensor:
    """Drop each mask that overlaps a better mask that is kept.

    Args:
        members: Masks over superpoints, (I, S) bool.
        sizes: Points in each superpoint, (S,).
        scores: One per mask, (I,).
        max_iou: The greatest IoU, counted in points, that two kept masks may have.

    Returns:
        The kept rows, by descending score.
    """
    order = scores.argsort(descending=True, stable=True)
    shared = overlaps(members[order], sizes)
    areas = shared.diagonal()
    clashes = (shared > max_iou * (areas + areas[:, None] - shared)).triu(1).cpu().numpy()
    dropped = np.zeros(len(order), bool)
    for row, clash in enumerate(clashes):
        if not dropped[row]:
            dropped |= clash
    return order[torch.from_numpy(~dropped).to(order.device)]
