"""Joining the objects of overlapping tiles."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.sparse.csgraph import connected_components

MIN_IOU = 0.55  # Of two masks that are one object, on what both tiles see.
MIN_SUPPORT = 0.2  # An object with less was found only by tiles that barely see it.


@dataclass(frozen=True, eq=False)
class TileObjects:
    """The I objects that were found on a tile's T superpoints.

    Attributes:
        cell: The tile's storey, column and row.
        superpoints: Their ids in the scene, (T,) ascending.
        sight: How well the tile sees each: the sum of its points' weights, (T,).
        members: The masks, (I, T) bool. One mask may come with several labels.
        labels: (I,).
        scores: (I,), descending.
    """

    cell: tuple[int, int, int]
    superpoints: np.ndarray
    sight: np.ndarray
    members: np.ndarray
    labels: np.ndarray
    scores: np.ndarray


def join_tiles(tiles: list[TileObjects], size: int) -> tuple[csr_matrix, np.ndarray, np.ndarray]:
    """Join masks that agree where two tiles overlap, whatever their labels.

    The tiles that found an object vote on each of its superpoints by how well they see it. Its
    score for a class is the mean over all tiles that see it, weighted alike.

    Args:
        tiles: The objects of each tile.
        size: S, the number of superpoints in the scene.

    Returns:
        Masks (I, S) bool, labels (I,) and scores (I,), by descending score.
    """
    if not any(len(tile.members) for tile in tiles):
        return csr_matrix((0, size), dtype=bool), np.zeros(0, np.int64), np.zeros(0, np.float32)
    classes = 1 + max(tile.labels.max(initial=0) for tile in tiles)
    masks, scores = zip(*(_distinct(tile, classes) for tile in tiles), strict=True)
    starts = np.cumsum([0, *map(len, masks)])
    count, group = connected_components(_matches(tiles, masks, scores, starts), directed=False)
    groups = csr_matrix((np.ones(len(group)), (group, np.arange(len(group)))), (count, len(group)))

    def seen(table: csr_matrix) -> csr_matrix:
        """Return what each mask's tile sees of its group's row in `table`, (M, S)."""
        parts = zip(tiles, np.split(group, starts[1:-1]), strict=True)
        return vstack([_weigh(table[g][:, t.superpoints], t, size) for t, g in parts], "csr")

    ayes = groups @ vstack([_weigh(m, t, size) for m, t in zip(masks, tiles, strict=True)], "csr")
    joined = 2 * ayes > groups @ seen(ayes.astype(bool))
    weights = seen(joined) @ np.ones(size)
    sight = np.zeros(size)
    for tile in tiles:
        sight[tile.superpoints] += tile.sight
    found = groups @ weights
    total = np.maximum(joined @ sight, found)
    table = (groups.multiply(weights) @ vstack(scores, "csr")).tocoo()
    kept = np.flatnonzero((found > MIN_SUPPORT * total)[table.row])
    rows, labels = table.row[kept], table.col[kept].astype(np.int64)
    means = (table.data[kept] / total[rows]).astype(np.float32)
    order = np.argsort(-means, kind="stable")
    return joined[rows[order]], labels[order], means[order]


def _distinct(tile: TileObjects, classes: int) -> tuple[np.ndarray, csr_matrix]:
    """Return a tile's M different masks, (M, T), and their best score for each class, (M, K)."""
    numbers: dict[bytes, int] = {}
    mask = np.array([numbers.setdefault(m.tobytes(), len(numbers)) for m in tile.members], int)
    best = np.unique(mask * classes + tile.labels, return_index=True)[1]
    scores = csr_matrix(
        (tile.scores[best], (mask[best], tile.labels[best])), (len(numbers), classes)
    )
    return tile.members[np.unique(mask, return_index=True)[1]], scores


def _weigh(masks: np.ndarray | csr_matrix, tile: TileObjects, size: int) -> csr_matrix:
    """Turn masks on a tile's superpoints, (M, T), into its sight of them in the scene, (M, S)."""
    local = csr_matrix(masks)
    parts = tile.sight[local.indices], tile.superpoints[local.indices], local.indptr
    return csr_matrix(parts, (local.shape[0], size))


def _matches(
    tiles: list[TileObjects], masks: tuple, scores: tuple, starts: np.ndarray
) -> csr_matrix:
    """Pair the masks of adjacent tiles one to one, surest first. Returns a graph of all masks."""
    sure = [table.toarray().max(1).clip(1e-6) for table in scores]
    at = {tile.cell: index for index, tile in enumerate(tiles)}
    edges = []
    for (storey, i, j), a in at.items():
        for cell in ((i, j + 1), (i + 1, j - 1), (i + 1, j), (i + 1, j + 1)):
            if (b := at.get((storey, *cell))) is None:
                continue
            _, in_a, in_b = np.intersect1d(tiles[a].superpoints, tiles[b].superpoints, True, True)
            weights = np.minimum(tiles[a].sight[in_a], tiles[b].sight[in_b])
            first, second = masks[a][:, in_a] * weights, masks[b][:, in_b]
            shared = csr_matrix(first) @ second.T
            iou = shared / (first.sum(1)[:, None] + second @ weights - shared).clip(1e-9)
            rows, columns = np.nonzero(iou > MIN_IOU)
            merit = iou[rows, columns] * np.sqrt(sure[a][rows] * sure[b][columns])
            pairs = np.c_[starts[a] + rows, starts[b] + columns][np.argsort(-merit, kind="stable")]
            taken: set[int] = set()
            for pair in pairs.tolist():
                if taken.isdisjoint(pair):
                    taken.update(pair)
                    edges.append(pair)
    ends = np.array(edges, int).reshape(-1, 2).T
    return csr_matrix((np.ones(len(edges)), tuple(ends)), (starts[-1], starts[-1]))
