"""Merging neighbouring regions of a surface, and moving their borders.

A voxel or region is a row of `COLUMNS` numbers. All but the area are means by area:

- 0-2: position, in metres
- 3-5: brightness, red minus green, yellow minus blue
- 6-11: the normal times itself (xx, yy, zz, xy, xz, yz), which ignores its unknown sign
- 12: area, in square metres
"""

from typing import NamedTuple

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.ops.superpoints.graph import find, number_trees

COLUMNS = 13
AREA = 12
_FAST: dict = dict(error_model="numpy", fastmath={"contract", "reassoc", "arcp"})
_fast = kernel(**_FAST)
_inline = kernel(forceinline=True, **_FAST)


class Costs(NamedTuple):
    """How much each difference counts. Lengths are in metres, colours from 0 to 1."""

    # Merging two regions
    base: float = 0.13
    distance: float = 0.6
    offset: float = 900.0
    colour: float = 40.0
    bend: float = 0.35
    border_offset: float = 30.0
    border_colour: float = 2.5
    border_bend: float = 1.2
    level_discount: float = 0.7
    # Moving a voxel to another region
    move_distance: float = 0.5
    move_offset: float = 70.0
    move_colour: float = 4.5
    move_bend: float = 2.4
    move_roughness: float = 0.9
    move_size: float = 0.55
    move_vote: float = 0.05
    # The variance of normals that noise alone gives
    noise: float = 0.1


@_inline
def _compare(
    one: np.ndarray, a: int, other: np.ndarray, b: int
) -> tuple[float, float, float, float]:
    """Return four squared differences: position, offset from b's plane, colour and normal."""
    x, y, z = one[a, 0] - other[b, 0], one[a, 1] - other[b, 1], one[a, 2] - other[b, 2]
    offset = other[b, 6] * x * x + other[b, 7] * y * y + other[b, 8] * z * z
    offset += 2 * (other[b, 9] * x * y + other[b, 10] * x * z + other[b, 11] * y * z)
    colour = bend = 0.0
    for j in range(3):
        colour += (one[a, 3 + j] - other[b, 3 + j]) ** 2
        bend += (one[a, 6 + j] - other[b, 6 + j]) ** 2 + 2 * (one[a, 9 + j] - other[b, 9 + j]) ** 2
    return x * x + y * y + z * z, abs(offset), colour, bend


@_inline
def _roughness(rows: np.ndarray, a: int) -> float:
    """Return the variance of a region's normals."""
    length = 0.0
    for j in range(3):
        length += rows[a, 6 + j] ** 2 + 2 * rows[a, 9 + j] ** 2
    return max(1 - length, 0.0)


@_fast
def _pool(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the row of each label, (S, COLUMNS)."""
    pooled = np.zeros((labels.max() + 1, COLUMNS))
    for i, label in enumerate(labels):
        pooled[label, AREA] += rows[i, AREA]
        for j in range(AREA):
            pooled[label, j] += rows[i, AREA] * rows[i, j]
    for label in range(len(pooled)):
        for j in range(AREA):
            pooled[label, j] /= pooled[label, AREA]
    return pooled


@_fast
def link_voxels(
    voxels: np.ndarray, near: np.ndarray, costs: Costs
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Link each voxel to its neighbours, `near` (V, k), once per pair.

    Returns:
        The pairs by ascending first voxel, (E, 2); their borders, (E, 2), as a length and the sum
        of the steps in height, colour and normal along it; and their normals' bends, (E,).
    """
    edges = np.empty((near.size, 2), np.int32)
    borders = np.empty((near.size, 2), np.float32)
    bends = np.empty(near.size, np.float32)
    count = 0
    for a in range(len(near)):
        for b in near[a, 1:]:
            mutual = 0
            for j in range(near.shape[1]):
                mutual += near[b, j] == a
            if mutual and b < a:
                continue
            distance, offset, colour, bend = _compare(voxels, a, voxels, b)
            if distance > 50 * min(voxels[a, AREA], voxels[b, AREA]):  # A gap, or a stray point.
                continue
            offset += _compare(voxels, b, voxels, a)[1]
            step = (
                costs.border_offset * offset / distance
                + costs.border_colour * colour
                + costs.border_bend * bend
            )
            edges[count, 0], edges[count, 1], bends[count] = a, b, bend
            borders[count, 0], borders[count, 1] = 1 + mutual, (1 + mutual) * step
            count += 1
    return edges[:count], borders[:count], bends[:count]


@_fast
def _contract(
    edges: np.ndarray, borders: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one edge for each pair of touching labels, with the sum of their borders."""
    last = np.full(labels.max() + 1, -1, np.int32)  # A linked list of edges for each label.
    earlier = np.empty(len(edges), np.int32)
    for edge in range(len(edges)):
        a, b = labels[edges[edge, 0]], labels[edges[edge, 1]]
        if a != b:
            earlier[edge], last[min(a, b)] = last[min(a, b)], edge
    pairs, sums = np.empty_like(edges), np.empty_like(borders)
    slot = np.full(len(last), -1, np.int32)
    count = 0
    for a, edge in enumerate(last):
        first = count
        while edge >= 0:
            b = max(labels[edges[edge, 0]], labels[edges[edge, 1]])
            if slot[b] < first:
                pairs[count, 0], pairs[count, 1], sums[count], slot[b] = a, b, 0, count
                count += 1
            sums[slot[b], 0] += borders[edge, 0]
            sums[slot[b], 1] += borders[edge, 1]
            edge = earlier[edge]
    return pairs[:count], sums[:count]


@_inline
def _merge_cost(rows: np.ndarray, a: int, b: int, step: float, costs: Costs, limit: float) -> float:
    """Ward's criterion: the spread that a merger adds. Exact only if below `limit`."""
    area_a, area_b = rows[a, AREA], rows[b, AREA]
    share = area_b / (area_a + area_b)
    distance, offset, colour, bend = _compare(rows, a, rows, b)
    offset = share * offset + (1 - share) * _compare(rows, b, rows, a)[1]
    cost = costs.base + step + costs.distance * distance + costs.offset * offset
    # Little lies flush in a floor or a table top, whereas doors and pictures do in a wall.
    scale = 1 - costs.level_discount * (rows[a, 8] * rows[b, 8]) ** 2
    cost = scale * area_a * share * (cost + costs.colour * colour)
    if cost >= limit:
        return cost
    # Normals count by likelihood, so a slight bend parts two flat regions but not two rough ones.
    rough_a, rough_b = _roughness(rows, a) + costs.noise, _roughness(rows, b) + costs.noise
    rough = (1 - share) * (rough_a + share * bend) + share * rough_b
    lost = area_a * np.log(rough / rough_a) + area_b * np.log(rough / rough_b)
    return cost + scale * costs.bend * lost


@_fast
def _merge_once(
    rows: np.ndarray, edges: np.ndarray, borders: np.ndarray, limit: float, costs: Costs
) -> tuple[np.ndarray, np.ndarray]:
    """Merge each region with its best neighbour, if by its turn that still costs below `limit`.

    Returns:
        Each region's new label, and the labels' rows, which overwrite the start of `rows`.
    """
    lowest = np.full(len(rows), limit)
    best = np.full(len(rows), -1, np.int32)
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        cost = _merge_cost(
            rows, a, b, borders[edge, 1] / borders[edge, 0], costs, max(lowest[a], lowest[b])
        )
        for end in (a, b):
            if cost < lowest[end]:
                lowest[end], best[end] = cost, edge
    parent = np.arange(len(rows), dtype=np.int32)
    for edge in best[best >= 0]:
        a, b = find(parent, edges[edge, 0]), find(parent, edges[edge, 1])
        if (
            a != b
            and _merge_cost(rows, a, b, borders[edge, 1] / borders[edge, 0], costs, limit) < limit
        ):
            parent[b] = a
            rows[a, AREA] += rows[b, AREA]
            for j in range(AREA):
                rows[a, j] += (rows[b, j] - rows[a, j]) * rows[b, AREA] / rows[a, AREA]
    labels = number_trees(parent)
    count = 0
    for region, label in enumerate(labels):  # No root comes before its label, so none is lost.
        if label == count:
            root = find(parent, region)
            for j in range(COLUMNS):
                rows[label, j] = rows[root, j]
            count += 1
    return labels, rows[:count]


def merge_regions(
    voxels: np.ndarray,
    labels: np.ndarray,
    edges: np.ndarray,
    borders: np.ndarray,
    limits: np.ndarray,
    costs: Costs,
) -> np.ndarray:
    """Merge the regions `labels`, (V,), in one round for each of the rising cost `limits`."""
    rows, step = _pool(voxels, labels), labels
    merged = np.arange(len(rows), dtype=np.int32)
    for limit in limits:
        edges, borders = _contract(edges, borders, step)
        step, rows = _merge_once(rows, edges, borders, limit, costs)
        merged = step[merged]
    return merged[labels]


@_fast
def refine_borders(
    voxels: np.ndarray, labels: np.ndarray, near: np.ndarray, costs: Costs
) -> np.ndarray:
    """Give each voxel to the region that fits it best among its neighbours', `near` (V, k).

    Returns:
        New labels, (V,), numbered from 0 without gaps.
    """
    rows = _pool(voxels, labels)
    rough = np.array([_roughness(rows, region) + costs.noise for region in range(len(rows))])
    # A voxel in a crease fits both sides. It more often belongs to the smaller and rougher one.
    bias = costs.move_roughness * np.log(rough) - costs.move_size * np.log(rows[:, AREA])
    labels = labels.copy()
    votes = np.zeros(len(rows), np.int32)
    for voxel in range(len(voxels)):
        for j in range(near.shape[1]):
            votes[labels[near[voxel, j]]] += 1
        lowest, best = np.inf, labels[voxel]
        for j in range(near.shape[1]):
            region = labels[near[voxel, j]]
            if 0 < votes[region] < near.shape[1]:
                distance, offset, colour, bend = _compare(voxels, voxel, rows, region)
                cost = bias[region] + costs.move_bend * np.log(1 + bend / rough[region])
                cost += costs.move_offset * np.sqrt(offset) + costs.move_colour * np.sqrt(colour)
                cost += costs.move_distance * distance - costs.move_vote * votes[region]
                if cost < lowest:
                    lowest, best = cost, region
            votes[region] = 0
        labels[voxel] = best
    return (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32)[labels]
