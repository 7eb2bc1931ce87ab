"""Voxels and nearest neighbours from one kind of tree. Single-threaded, so safe after a fork."""

import numpy as np

from msta3d.ops.jit import kernel


@kernel()
def split_cells(cells: np.ndarray, leaf_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Halve space until each part holds one cell, or at most `leaf_size` points.

    The parts depend on the set of points alone, not on their order.

    Args:
        cells: Each point's cell, (N, 3) int64 and not negative, with N > 0.
        leaf_size: The most points in a leaf of several cells.

    Returns:
        The points in Morton order of their leaves, (N,), and the tree's nodes in depth-first
        order, (T, 3): each one's start and stop in that order, and its second child, or 0 for
        a leaf. The first child is the next node.
    """
    order = np.arange(len(cells), dtype=np.int32)
    cells = cells.copy()
    nodes = np.empty((2 * len(cells), 3), np.int32)
    pending = [(0, len(cells), -1)]
    count = 0
    while pending:
        start, stop, parent = pending.pop()
        nodes[count] = start, stop, 0
        if parent >= 0:
            nodes[parent, 2] = count
        x = y = z = 0
        if stop - start > leaf_size:
            for i in range(start, stop):
                x |= cells[i, 0] ^ cells[start, 0]
                y |= cells[i, 1] ^ cells[start, 1]
                z |= cells[i, 2] ^ cells[start, 2]
        bit = x | y | z
        if bit:
            while bit & (bit - 1):
                bit &= bit - 1
            axis = 0 if x & bit else 1 if y & bit else 2
            middle = start
            while not cells[middle, axis] & bit:
                middle += 1
            for i in range(middle, stop):  # Always swapping is faster than a branch that misses.
                low = (cells[i, axis] & bit) == 0
                order[i], order[middle] = order[middle], order[i]
                for j in range(3):
                    cells[i, j], cells[middle, j] = cells[middle, j], cells[i, j]
                middle += low
            pending.append((middle, stop, count))
            pending.append((start, middle, -1))
        count += 1
    return order, nodes[:count]


@kernel(inline="always")
def _box_distance(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel()
def _bounding_boxes(xyz: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    boxes = np.empty((len(nodes), 6))
    for node in range(len(nodes) - 1, -1, -1):
        start, stop, second = nodes[node]
        for j in range(3):
            if second:
                boxes[node, j] = min(boxes[node + 1, j], boxes[second, j])
                boxes[node, j + 3] = max(boxes[node + 1, j + 3], boxes[second, j + 3])
            else:
                boxes[node, j] = xyz[start:stop, j].min()
                boxes[node, j + 3] = xyz[start:stop, j].max()
    return boxes


@kernel(inline="always")
def _keep_nearest(keys: np.ndarray, count: int, spare: np.ndarray, k: int) -> None:
    """Sort the `k` least of `count` distinct keys to the front, by counting, without a branch."""
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += keys[j] < keys[i]
        spare[rank] = keys[i]
    for i in range(k):
        keys[i] = spare[i]


@kernel()
def nearest_neighbours(xyz: np.ndarray, nodes: np.ndarray, k: int) -> np.ndarray:
    """Find each point's `k` nearest points, itself included. Distances compare as float32.

    Args:
        xyz: Finite positions in the order that `split_cells` gave, (N, 3).
        nodes: The tree that it gave.
        k: At most N.

    Returns:
        Rows of `xyz`, nearest first, (N, k) int32.
    """
    boxes = _bounding_boxes(xyz, nodes)
    near = np.empty((len(xyz), k), np.int32)
    # A candidate's key is its squared distance's bits above its row, so keys sort by distance.
    keys = np.empty(2 * k + (nodes[:, 1] - nodes[:, 0])[nodes[:, 2] == 0].max(), np.int64)
    spare = np.empty_like(keys)
    halves = keys.view(np.int32)
    distances = keys.view(np.float32)[1::2]
    keys[:k] = np.arange(k)
    beside = np.empty(200, np.int64)  # The leaf, after the sibling of each node on its path.
    stack = np.empty(400, np.int64)
    for leaf in np.flatnonzero(nodes[:, 2] == 0):
        node = depth = 0
        while node != leaf:
            first, second = node + 1, nodes[node, 2]
            node, beside[depth] = (first, second) if leaf < second else (second, first)
            depth += 1
        beside[depth] = leaf
        for point in range(nodes[leaf, 0], nodes[leaf, 1]):
            x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
            reach, count = 0.0, 0
            for j in range(k):  # The last point's neighbours bound the search.
                i = halves[2 * j]
                reach = max(
                    reach, (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2
                )
            for top in range(depth + 1):
                stack[top] = beside[top]
            top = depth
            while top >= 0:
                node = stack[top]
                top -= 1
                if _box_distance(boxes, node, x, y, z) > reach:
                    continue
                if nodes[node, 2]:
                    first, second = node + 1, nodes[node, 2]
                    top += 2
                    stack[top - 1] = second if leaf < node else first
                    stack[top] = first if leaf < node else second
                    continue
                for i in range(nodes[node, 0], nodes[node, 1]):
                    distance = (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2
                    halves[2 * count], distances[count] = i, distance
                    count += distance <= reach
                if count > 2 * k:
                    _keep_nearest(keys, count, spare, k)
                    reach, count = distances[k - 1], k
            _keep_nearest(keys, count, spare, k)
            for j in range(k):
                near[point, j] = halves[2 * j]
    return near
