"""Exact farthest point sampling that skips the parts of a tree which a new centre cannot affect."""

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.ops.neighbours import box_distance

SPAN = 256  # Scanning a node of so few points is faster than descending into it.


@kernel(inline="always")
def _shrink(
    axes: np.ndarray, gaps: np.ndarray, start: int, stop: int, x: float, y: float, z: float
) -> np.float32:
    """Lower the gaps of some points to their squared distance from a centre; return the widest."""
    bits, widest = gaps.view(np.int32), np.int32(-(2**31))
    for i in range(np.uint64(start), np.uint64(stop)):  # Unsigned, so that it vectorises.
        gap = (axes[0, i] - x) ** 2 + (axes[1, i] - y) ** 2 + (axes[2, i] - z) ** 2
        gaps[i] = gap if gap < gaps[i] else gaps[i]
    for i in range(np.uint64(start), np.uint64(stop)):
        widest = max(widest, bits[i])  # Floats that are not negative sort as their bits do.
    return np.int32(widest).view(np.float32)


@kernel()
def sample_tree(
    xyz: np.ndarray, nodes: np.ndarray, boxes: np.ndarray, first: int, count: int
) -> np.ndarray:
    """Choose points in turn, each the farthest from all those chosen before.

    Args:
        xyz: Positions in the order that `split_cells` gave, (N, 3) float32.
        nodes: The tree that it gave.
        boxes: The tree's `bounding_boxes`.
        first: The row to begin with.
        count: From 1 to N.

    Returns:
        Distinct rows of `xyz`, (count,).
    """
    axes = np.empty((3, len(xyz)), np.float32)
    for i in range(len(xyz)):
        axes[0, i], axes[1, i], axes[2, i] = xyz[i, 0], xyz[i, 1], xyz[i, 2]
    gaps = np.full(len(xyz), np.inf, np.float32)  # Squared, and -1 once chosen.
    widest = np.full(len(nodes), np.inf, np.float32)  # Of the gaps under each node.
    chosen, stack = np.empty(count, np.int64), np.empty(400, np.int64)
    row = first
    for step in range(count):
        chosen[step], gaps[row] = row, -1
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        stack[0] = top = 0
        while top >= 0:
            node = stack[top]
            top -= 1
            if node < 0:  # Both children of ~node are done.
                widest[~node] = max(widest[~node + 1], widest[nodes[~node, 2]])
            elif box_distance(boxes, node, x, y, z) >= widest[node]:
                continue
            elif nodes[node, 2] and nodes[node, 1] - nodes[node, 0] > SPAN:
                stack[top + 1], stack[top + 2], stack[top + 3] = ~node, nodes[node, 2], node + 1
                top += 3
            else:
                widest[node] = _shrink(axes, gaps, nodes[node, 0], nodes[node, 1], x, y, z)
        if not widest[0] > 0:  # Only copies of chosen points are left.
            for row in range(len(xyz)):
                if gaps[row] == 0 and step + 1 < count:
                    step += 1
                    chosen[step] = row
            break
        node = 0
        while nodes[node, 2] and nodes[node, 1] - nodes[node, 0] > SPAN:
            node = node + 1 if widest[node + 1] == widest[0] else nodes[node, 2]
        row = nodes[node, 0]
        while gaps[row] != widest[0]:
            row += 1
    return chosen
