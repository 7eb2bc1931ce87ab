"""Superpoints of a cloud without faces."""

from bisect import bisect_left

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.ops.neighbours import nearest_neighbours, split_cells
from msta3d.ops.superpoints.graph import segment_graph
from msta3d.ops.superpoints.regions import (
    AREA,
    COLUMNS,
    Costs,
    link_voxels,
    merge_regions,
    refine_borders,
)

STEPS_PER_METRE = 10_000
FARTHEST = 1e11  # Metres. Steps up to here are exact in float64.
VOXEL_STEPS = (80, 240)  # The least and the most.
NEIGHBOURS = 8
WIDEST_SPACING = 0.06  # Metres. A sparser cloud is treated as if it were shrunk to this.
SEED_THRESHOLD = 0.03
SEED_SIZE = 32  # Seeds see normals alone: unchecked, one covers a clean wall and its posters.
BLOCK = 65_536  # Voxels whose patches are grown at once, in the cache. Later rounds heal the seams.
# The most that a merger may cost in each round.
MERGE_LIMIT = 0.132
PATCH_LIMITS = MERGE_LIMIT * np.array([1 / 64, 1 / 24, 1 / 8, 1 / 8])
FINE_LIMITS = MERGE_LIMIT * np.array([1 / 4, 1 / 2, 1, 1])
COARSE_LIMITS = MERGE_LIMIT * np.array([1.5, 2.2, 3.3, 5, 5])
# Rows: red, green, blue. Shadows change brightness, so the two hue columns count for more.
OPPONENT_COLOURS = np.array([[1 / 3, 1.7, 0.85], [1 / 3, -1.7, 0.85], [1 / 3, 0, -1.7]]) / 255


def segment_cloud(xyz: np.ndarray, rgb: np.ndarray | None) -> np.ndarray:
    """Segment a cloud by merging its voxels into regions of like plane and colour.

    Costs are weighed by surface area, not by points, so density hardly changes the result.

    Args:
        xyz: Finite positions in metres, (N, 3) float64, with N > 0.
        rgb: Colours from 0 to 255, (N, 3), or None.

    Returns:
        Fine and coarse superpoints, (N, 2), each numbered from 0. The fine nest in the coarse.
    """
    voxels, near, point_voxels = _describe_surface(xyz, rgb)
    costs = Costs()
    edges, borders, bends = link_voxels(voxels, near, costs)
    fine = np.empty(len(voxels), np.int32)
    count = 0
    for start in range(0, len(voxels), BLOCK):
        block = slice(start, start + BLOCK)
        own = slice(bisect_left(edges[:, 0], start), bisect_left(edges[:, 0], block.stop))
        patches = _grow_patches(voxels[block], edges[own] - start, borders[own], bends[own], costs)
        fine[block] = count + patches
        count += patches.max() + 1
    fine = refine_borders(voxels, fine, near, costs)
    fine = merge_regions(voxels, fine, edges, borders, FINE_LIMITS, costs)
    for _ in range(2):
        fine = refine_borders(voxels, fine, near, costs)
    coarse = merge_regions(voxels, fine, edges, borders, COARSE_LIMITS, costs)
    return np.stack([fine, coarse], 1).take(point_voxels, 0)


def _grow_patches(
    voxels: np.ndarray, edges: np.ndarray, borders: np.ndarray, bends: np.ndarray, costs: Costs
) -> np.ndarray:
    """Return the small smooth patch of each voxel in a block, skipping edges that leave it."""
    inside = np.flatnonzero((edges[:, 1] >= 0) & (edges[:, 1] < len(voxels)))
    keys = (np.sqrt(bends[inside]) * 40_000).astype(np.uint16)  # These sort in linear time.
    order = inside[np.argsort(keys, kind="stable")]
    seeds = segment_graph(
        len(voxels), edges.take(order, 0), bends[order], SEED_THRESHOLD, 1, SEED_SIZE
    )
    edges, borders = edges.take(inside, 0), borders.take(inside, 0)
    return merge_regions(voxels, seeds, edges, borders, PATCH_LIMITS, costs)


def _voxel_steps(steps: np.ndarray) -> int:
    """Choose small voxels for a sparse cloud, and ones that average out noise for a dense one."""

    def count_distinct(cells: np.ndarray) -> int:
        keys = np.sort((cells[:, 0] << 42) + (cells[:, 1] << 21) + cells[:, 2])  # A hash will do.
        return 1 + int(np.count_nonzero(np.diff(keys)))

    least, most = VOXEL_STEPS
    crowding = count_distinct(steps) / count_distinct(steps // most)
    return int(np.clip(most * (crowding - 1) / 1.5, least, most))


def _describe_surface(
    xyz: np.ndarray, rgb: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the voxels, (V, COLUMNS), their neighbours, (V, k), and each point's voxel, (N,)."""
    # Whole steps from the median point make every sum exact, so that neither the order of the
    # points nor the place of the cloud matters.
    xyz = xyz.clip(-FARTHEST, FARTHEST)
    origin = [np.partition(axis, len(xyz) // 2)[len(xyz) // 2] for axis in xyz.T]
    steps = np.rint((xyz - origin) * STEPS_PER_METRE)
    cells = steps.astype(np.int64)
    cells //= _voxel_steps(cells)
    cells -= [axis.min() for axis in cells.T]

    order, nodes = split_cells(cells, 1)
    starts, stops, _ = nodes[nodes[:, 2] == 0].T
    voxel_order, tree = split_cells(cells[order[starts]], 24)
    rank = np.empty_like(voxel_order)
    rank[voxel_order] = np.arange(len(rank))
    point_voxels = np.empty_like(order)
    point_voxels[order] = rank.repeat(stops - starts)

    def means(values: np.ndarray) -> np.ndarray:
        sums = [np.bincount(point_voxels, column) for column in values.T]
        return (sums / (stops - starts)[voxel_order]).T

    voxels = np.zeros((len(rank), COLUMNS))
    voxels[:, :3] = means(steps) / STEPS_PER_METRE
    if rgb is not None:
        voxels[:, 3:6] = np.einsum("ij,jk->ik", means(rgb), OPPONENT_COLOURS)
    near = nearest_neighbours(voxels[:, :3].copy(), tree, min(NEIGHBOURS, len(voxels)))
    _fit_planes(voxels, near)
    typical = np.median(voxels[:, AREA])
    shrink = min(1, WIDEST_SPACING**2 / typical)
    voxels[:, :3] *= np.sqrt(shrink)
    voxels[:, AREA] = voxels[:, AREA].clip(max=4 * typical) * shrink  # Strays cover no surface.
    return voxels, near, point_voxels


@kernel(error_model="numpy")
def _fit_planes(voxels: np.ndarray, near: np.ndarray) -> None:
    """Fill in each voxel's normal and area from its neighbours, `near` (V, k)."""
    k = near.shape[1]
    for i in range(len(voxels)):
        spread = 1e-12
        for j in near[i]:
            for axis in range(3):
                spread += (voxels[j, axis] - voxels[i, axis]) ** 2 / k
        voxels[i, AREA] = 2 * np.pi * spread / k
        total = sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for j in near[i]:
            x, y = voxels[j, 0] - voxels[i, 0], voxels[j, 1] - voxels[i, 1]
            z = voxels[j, 2] - voxels[i, 2]
            w = 1 / (spread + 8 * (x * x + y * y + z * z)) ** 2  # Keeps creases sharp.
            total, sx, sy, sz = total + w, sx + w * x, sy + w * y, sz + w * z
            xx, yy, zz = xx + w * x * x, yy + w * y * y, zz + w * z * z
            xy, xz, yz = xy + w * x * y, xz + w * x * z, yz + w * y * z
        xx, yy, zz = xx - sx * sx / total, yy - sy * sy / total, zz - sz * sz / total
        xy, xz, yz = xy - sx * sy / total, xz - sx * sz / total, yz - sy * sz / total
        # Powers of the covariance's adjugate tend to the normal times itself.
        a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        for _ in range(2):
            aa, bb, cc = a * a + d * d + e * e, d * d + b * b + f * f, e * e + f * f + c * c
            d, e, f = a * d + d * b + e * f, a * e + d * f + e * c, d * e + b * f + f * c
            a, b, c = aa, bb, cc
        for column, value in enumerate((a, b, c, d, e, f)):
            voxels[i, 6 + column] = value / (a + b + c + 1e-300)
