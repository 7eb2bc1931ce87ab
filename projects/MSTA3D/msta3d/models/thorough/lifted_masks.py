"""What the pictures of a scan say of any set of its superpoints."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, diags, vstack

LEAST_SHOWN = 0.1  # A picture that shows less of a set says nothing of it.
DOUBT = 0.5  # Each set starts with so many pictures against it.
ROUNDS, LEAST_VIEWS = 2, 1.5
MATCH = 0.5  # Sets with a greater IoU are of the same thing.
SETS_AT_ONCE = 1024


class Verdict(NamedTuple):
    """How I sets of superpoints compare with their closest mask in each picture.

    Attributes:
        support: The mean IoU, within what each picture shows, (I,); less if few show the set.
        views: In how many pictures it shows; half of it counts as half, (I,).
        voted: The superpoints that most of the matching masks have, (I, S) bool. Where none of
            their pictures shows, it is the set itself.
    """

    support: np.ndarray
    views: np.ndarray
    voted: csr_matrix


@dataclass(frozen=True, eq=False)
class LiftedMasks:
    """K masks from V pictures of S superpoints.

    Attributes:
        seen: The square metres of each superpoint that each picture shows, (V, S).
        masks: The same for each mask's own superpoints, (K, S).
        picture: Each mask's picture, (K,).
    """

    seen: csr_matrix
    masks: csr_matrix
    picture: np.ndarray

    def judge(self, sets: csr_matrix, area: np.ndarray) -> Verdict:
        """Compare sets, (I, S) bool, with the masks. `area` is that of the superpoints, (S,)."""
        starts = range(0, max(sets.shape[0], 1), SETS_AT_ONCE)
        parts = (self._judge(sets[start : start + SETS_AT_ONCE], area) for start in starts)
        support, views, voted = zip(*parts, strict=True)
        return Verdict(np.concatenate(support), np.concatenate(views), vstack(voted, "csr"))

    def agreed(self, area: np.ndarray, least: float) -> tuple[csr_matrix, np.ndarray]:
        """Turn the masks into sets that several pictures agree on.

        Each round of votes drops what one picture got wrong, and adds what it did not show.

        Returns:
            The best of any sets that are much alike, (I, S) bool, and their support, (I,), which
            descends to `least`.
        """
        sets = distinct(self.masks > 0)
        for _ in range(ROUNDS):
            sets = distinct(self.judge(sets, area).voted)
        verdict = self.judge(sets, area)
        order = np.argsort(-verdict.support, kind="stable")
        order = order[((verdict.support > least) & (verdict.views >= LEAST_VIEWS))[order]]
        sets, sizes = sets[order], (sets @ area)[order]
        shared, kept = sets @ diags(area) @ sets.T, np.ones(len(order), bool)
        for row in range(len(order)):
            if kept[row]:
                line = shared[row]
                others, both = line.indices, line.data
                alike = both > MATCH * (sizes[row] + sizes[others] - both)
                kept[others[alike & (others > row)]] = False
        return sets[kept], verdict.support[order[kept]]

    def company(self, kind: np.ndarray) -> np.ndarray:
        """Return how much of what shares a mask with each superpoint is of a `kind`, both (S,)."""
        masks, count = self.masks.tocoo(), len(kind)
        rest = self._sizes[masks.row] - masks.data
        alike = (self.masks @ kind)[masks.row] - masks.data * kind[masks.col]
        weights = masks.data * (rest > 1e-6)
        total = np.bincount(masks.col, weights * alike / rest.clip(1e-6), count)
        return total / np.bincount(masks.col, weights, count).clip(1e-12)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self.masks @ np.ones(self.masks.shape[1])

    @cached_property
    def _by_superpoint(self) -> tuple[csr_matrix, csr_matrix]:
        return self.seen.T.tocsr(), self.masks.T.tocsr()

    def _judge(self, sets: csr_matrix, area: np.ndarray) -> Verdict:
        seen, masks = self._by_superpoint
        shown, pairs = (sets @ seen).toarray(), (sets @ masks).tocoo()
        shares = shown / (sets @ area).clip(1e-12)[:, None]
        shares[shares < LEAST_SHOWN] = 0
        cells, sizes = (pairs.row, self.picture[pairs.col]), self._sizes
        ious = pairs.data / (shown[cells] + sizes[pairs.col] - pairs.data)
        best, closest = np.zeros(shown.shape), np.zeros(shown.shape, int)
        np.maximum.at(best, cells, ious)
        won = ious == best[cells]
        closest[cells[0][won], cells[1][won]] = pairs.col[won]

        weights = shares * best * (best > MATCH)
        rows, pictures = np.nonzero(weights)
        voters = weights[rows, pictures], (rows, closest[rows, pictures])
        ayes = csr_matrix(voters, pairs.shape) @ self.masks
        cast = csr_matrix(weights) @ self.seen
        voted = (2 * ayes > cast) + (sets > (cast > 0))
        views = shares.sum(1)
        return Verdict((shares * best).sum(1) / (views + DOUBT), views, voted)


def distinct(sets: csr_matrix) -> csr_matrix:
    """Return each row of (I, S) once."""
    sets = sets.sorted_indices()
    rows = {members(sets, row).tobytes(): row for row in range(sets.shape[0])}
    return sets[sorted(rows.values())]


def members(sets: csr_matrix, row: int) -> np.ndarray:
    """Return the superpoints of one set."""
    return sets.indices[sets.indptr[row] : sets.indptr[row + 1]]
