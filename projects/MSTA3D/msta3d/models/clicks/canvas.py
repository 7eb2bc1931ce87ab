"""A scan as clicks see it: small pieces, the borders between them, and a model's proposals.

Nothing here is a learned feature itself, only how alike two are. So a `ClickHead` keeps working
when the network under it is fine-tuned.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from msta3d.kernels.pooling import group_bounds, mean_rows
from msta3d.models.msta3d.post_processing import seed_agreement
from msta3d.ops.clicks import Clicks, honoured
from msta3d.ops.numbering import renumber
from msta3d.ops.superpoints import adjacency
from msta3d.structures.decoder_io import DecoderOutput

PIECE = 0.14  # Metres: the longest side of a piece.
REACH = 0.7  # Metres around a click that may always change.
MOST_PIECES = 3000  # That one answer decides on.
DOUBT = 0.03  # The odds of a proposal that goes against a click.
NODE_VALUES, EDGE_VALUES = adjacency.NODE_VALUES + 12, adjacency.EDGE_VALUES + 3
PAIR_VALUES = 16


class Region(NamedTuple):
    """The R pieces that K clicks may change, and the E borders between them.

    Attributes:
        pieces: Their numbers on the canvas, (R,).
        nodes: Each piece, (R, NODE_VALUES).
        pairs: Each piece beside each click, (R, K, PAIR_VALUES).
        ends: The rows of each border's two pieces, (2, E).
        edges: Each border, (E, EDGE_VALUES).
    """

    pieces: np.ndarray
    nodes: np.ndarray
    pairs: np.ndarray
    ends: np.ndarray
    edges: np.ndarray


def cut_superpoints(xyz: Tensor, fine: Tensor, size: int) -> np.ndarray:
    """Cut each of `size` superpoints into equal boxes of at most `PIECE`, and number them, (N,)."""
    low, high = group_bounds(xyz, fine, size).chunk(2, 1)
    extent = high - low + 1e-4
    counts = (extent / PIECE).ceil()
    x, y, z = ((xyz - low[fine]) * (counts / extent)[fine]).long().T
    totals, (_, ys, zs) = counts.prod(1).long(), counts.long()[fine].T
    return renumber(((totals.cumsum(0) - totals)[fine] + (x * ys + y) * zs + z).numpy())[0]


class Canvas:
    """One scan's N points in P pieces, each of which lies in one of S fine superpoints.

    Args:
        points: As `GraphPooling` takes them, (N, 7) or wider.
        fine: Their superpoints, (N,).
        feats: The superpoints' features, (S, C).
        scene: A seeded decoder's prediction, with Q masks.
        structure: The probabilities of wall, floor and ceiling, (S, 3).
        labels: Those of the masks, and then that of a mask unlike any, (Q + 1,).

    Attributes:
        xyz: The positions, (N, 3).
        pieces: Each point's piece, (N,).
        sizes: Each piece's number of points, (P,).
        parents: Its superpoint, (P,).
        masks: The proposals' probabilities, (Q, S).
        weights: How far each is trusted, (Q,).
    """

    def __init__(
        self,
        points: Tensor,
        fine: Tensor,
        feats: Tensor,
        scene: DecoderOutput,
        structure: Tensor,
        labels: list[int],
    ) -> None:
        self.labels = labels
        assert scene.seeds is not None and scene.seeds.cls_logits is not None
        weights = seed_agreement(scene, fine) * scene.mask_scores.clamp(0, 1)
        weights *= 1 - scene.cls_logits.softmax(1)[:, -1]
        classes = torch.cat([structure, scene.seeds.cls_logits.softmax(1)[:, -1:]], 1)
        units = torch.nn.functional.normalize(feats.float())
        arrays = weights, scene.mask_logits.sigmoid(), units, scene.seeds.centers, classes
        self.weights, self.masks, self.units, self.aims, kinds = (t.cpu().numpy() for t in arrays)

        points, fine = points[:, :7].cpu().contiguous(), fine.cpu()
        self.xyz = points[:, :3].numpy()
        self.pieces = cut_superpoints(points[:, :3].contiguous(), fine, len(feats))
        self.sizes = np.bincount(self.pieces)
        self.parents = parents = np.empty(count := len(self.sizes), np.int64)
        parents[self.pieces] = fine.numpy()
        self.means = mean_rows(points, torch.from_numpy(self.pieces), count).numpy()
        shares = np.bincount(parents, minlength=len(feats))
        self.areas = (self.masks > 0.5) @ np.bincount(parents, self.sizes)
        self.smallness = ((self.masks > 0.5) @ shares + 3.0).astype(np.float32) ** -1

        graph = adjacency.superpoint_graph(points.numpy(), self.pieces, count)
        heights = self.means[:, 6] - 1, np.tanh(5 * self.means[:, 6])
        self.nodes = np.column_stack(
            [graph.nodes, *heights, np.log(shares[parents]) / 2 - 1, kinds[parents]]
        )
        self.ends = graph.pairs.reshape(-1, 2).T
        alike = self._alike(*parents[self.ends])
        self.edges = np.column_stack([graph.edges.reshape(-1, adjacency.EDGE_VALUES), *alike])
        lengths = np.linalg.norm(np.subtract(*self.means[self.ends, :3]), axis=1)
        costs = 0.3 * lengths + (1 - alike[1]).clip(0) + 1e-3
        self.costs = csr_matrix((costs, self.ends), (count, count))

    def _alike(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return whether superpoints are one, their features' cosine, and their aims' nearness."""
        cosine = np.einsum("...c,...c->...", self.units[first], self.units[second])
        apart = np.linalg.norm(self.aims[first] - self.aims[second], axis=-1)
        return first == second, cosine, np.exp(-3 * apart)

    def shares(self, mask: np.ndarray) -> np.ndarray:
        """Return the share of each piece, (P,), that a mask of the points, (N,) bool, holds."""
        return np.bincount(self.pieces[mask], minlength=len(self.sizes)) / self.sizes

    def ious(self, mask: np.ndarray) -> np.ndarray:
        """Return the IoU of a mask, (N,) bool, with each proposal, (Q,)."""
        held = np.bincount(self.parents[self.pieces[mask]], minlength=self.masks.shape[1])
        shared = (self.masks[:, held > 0] > 0.5) @ held[held > 0]
        return shared / (self.areas + held.sum() - shared).clip(1)

    def judge(self, mask: np.ndarray) -> tuple[int, float]:
        """Return a mask's label, and as its score how far the best proposal bears it out."""
        ious = self.ious(mask)
        best = (scores := ious * np.sqrt(self.weights)).argmax()
        return self.labels[best if ious[best] > 0.5 else -1], float(scores[best])

    def region(self, clicks: Clicks, weights: np.ndarray | None = None) -> Region:
        """Describe what surrounds one or more clicks. `weights`, (Q,), replace the canvas's own."""
        weights = self.weights if weights is None else weights
        clicked, spots = self.pieces[clicks.rows], self.xyz[clicks.rows]
        under = self.masks[:, self.parents[clicked]].T
        fits = np.where(clicks.adds[:, None], under, 1 - under) + DOUBT
        # The mean of the proposals that fit all clicks; and for each click, of those under it,
        # of those under it that avoid what is removed, and of the small ones.
        meant = under[clicks.adds].max(0, initial=0)
        if clicks.start is not None:
            meant = np.maximum(meant, self.ious(clicks.start))
        fitting, own = weights * fits.prod(0) * meant, weights * under**2
        votes = np.r_[[fitting], own, own * fits[~clicks.adds].prod(0), own * 20 * self.smallness]
        means = (votes / (votes.sum(1, keepdims=True) + 0.02)).astype(np.float32) @ self.masks
        joint, each = means[0], means[1:].T.reshape(len(means.T), 3, -1)

        started = clicks.start is not None
        start = self.shares(clicks.start) if clicks.start is not None else 0.0 * self.sizes
        paths = dijkstra(self.costs, indices=clicked, limit=1.5).T.clip(max=1.5)
        gaps = np.linalg.norm(self.means[:, None, :3] - spots, axis=2)
        proposed = each[:, :2, clicks.adds].max((1, 2), initial=0)[self.parents]
        closeness = np.maximum.reduce([
            REACH - gaps.min(1), 0.45 - paths[:, clicks.adds].min(1, initial=1),
            np.maximum(proposed, start) - 0.05,
        ])  # fmt: skip
        pieces = np.flatnonzero(closeness > 0)
        pieces = pieces[np.argsort(gaps[pieces].min(1), kind="stable")[:MOST_PIECES]]

        parents, gaps = self.parents[pieces], gaps[pieces]
        offsets = self.means[pieces, None] - self.means[clicked]
        colours = np.linalg.norm(offsets[..., 3:6], axis=2)
        alike = self._alike(parents[:, None], self.parents[clicked])
        first = (np.arange(len(clicked)) == 0) & (not started)
        pairs = (
            *each[parents].transpose(1, 0, 2), *alike,
            pieces[:, None] == clicked, np.exp(-8 * gaps), np.exp(-1.5 * gaps), paths[pieces],
            np.exp(-8 * paths[pieces]), np.tanh(4 * offsets[..., 2]), np.exp(-4 * colours),
            gaps <= gaps.min(1, keepdims=True), first, 2.0 * clicks.adds - 1,
        )  # fmt: skip
        whole = np.tile([started, np.sqrt(fitting.max()), len(clicked) ** -0.5], (len(pieces), 1))
        nodes = np.column_stack([self.nodes[pieces], whole, start[pieces], joint[parents]])
        rows = np.full(len(self.sizes), -1)
        rows[pieces] = np.arange(len(pieces))
        ends = rows[self.ends]
        inside = ends.min(0) >= 0
        pairs_array = np.stack(np.broadcast_arrays(*pairs), 2)
        return Region(pieces, nodes, pairs_array, ends[:, inside], self.edges[inside])

    def mask(self, clicks: Clicks, pieces: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return the points, (N,) bool, once a region's `pieces` are `chosen` or not, each (R,).

        Of a mask to start from, only the pieces change that are mostly the other way.
        """
        start = np.zeros(len(self.xyz), bool) if clicks.start is None else clicks.start
        after = (before := self.shares(start) > 0.5).copy()
        after[pieces] = chosen
        mask = np.where((after != before)[self.pieces], after[self.pieces], start)
        return honoured(self.xyz, mask, clicks)
