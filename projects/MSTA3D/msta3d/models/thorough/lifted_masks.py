"""What the pictures of a scan say of any set of its superpoints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, diags, vstack

from msta3d.models.msta3d.mask_voting import MIN_IOU

LEAST_SHOWN = 0.1  # A picture that shows less of a set says nothing of it.
DOUBT = 0.5  # Each set starts with so many pictures against it.
SETS_AT_ONCE = 1024


class Verdict(NamedTuple):
    """How I sets of S superpoints compare with their closest mask in each picture.

    A picture whose mask matches a set votes on the set's superpoints. Its vote counts by their
    IoU, and by how much of the set and of the superpoint it shows.

    Attributes:
        support: The mean IoU, within what each picture shows, (I,); less if few show the set.
        views: In how many pictures it shows; half of it counts as half, (I,).
        votes: The votes on each of its superpoints, (I, S).
        ayes: Those of them whose mask has the superpoint, (I, S).
    """

    support: np.ndarray
    views: np.ndarray
    votes: csr_matrix
    ayes: csr_matrix


@dataclass(frozen=True, eq=False)
class LiftedMasks:
    """K masks from V pictures of S superpoints.

    Attributes:
        area: The square metres of each superpoint, (S,).
        seen: Those that each picture shows, (V, S).
        masks: The same for each mask's own superpoints, (K, S).
        picture: Each mask's picture, (K,).
    """

    area: np.ndarray
    seen: csr_matrix
    masks: csr_matrix
    picture: np.ndarray

    def judge(self, sets: csr_matrix) -> Verdict:
        """Compare sets with the masks. Each has a share of each superpoint, (I, S)."""
        starts = range(0, max(sets.shape[0], 1), SETS_AT_ONCE)
        parts = (self._judge(sets[start : start + SETS_AT_ONCE]) for start in starts)
        support, views, votes, ayes = zip(*parts, strict=True)
        return Verdict(np.hstack(support), np.hstack(views), vstack(votes), vstack(ayes))

    def _judge(self, sets: csr_matrix) -> Verdict:
        shown, pairs = (sets @ self.seen.T).toarray(), (sets @ self.masks.T).tocoo()
        shares = shown / (sets @ self.area).clip(1e-12)[:, None]
        shares[shares < LEAST_SHOWN] = 0
        cells, sizes = (pairs.row, self.picture[pairs.col]), self.masks @ np.ones(len(self.area))
        ious = pairs.data / (shown[cells] + sizes[pairs.col] - pairs.data)
        best, closest = np.zeros(shown.shape), np.zeros(shown.shape, int)
        np.maximum.at(best, cells, ious)
        won = ious == best[cells]
        closest[cells[0][won], cells[1][won]] = pairs.col[won]

        weights = shares * best * (best > MIN_IOU)
        rows, pictures = np.nonzero(weights)
        voters = csr_matrix((weights[rows, pictures], (rows, closest[rows, pictures])), pairs.shape)
        own = (sets > 0) @ diags(1 / self.area.clip(1e-12))
        votes, ayes = (
            own.multiply(csr_matrix(weights) @ self.seen),
            own.multiply(voters @ self.masks),
        )
        views = shares.sum(1)
        return Verdict((shares * best).sum(1) / (views + DOUBT), views, votes, ayes)
