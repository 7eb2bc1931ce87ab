"""Voxels and nearest neighbours from one kind of tree. Single-threaded, so safe after a fork."""

import numpy as np

from msta3d.kernels.jit import kernel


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
def box_distance(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    """Return the squared distance from a point to a node's box."""
    zero = x - x  # In the points' type: rounded as their distances are, this exceeds none.
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], zero)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], zero)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], zero)
    return dx * dx + dy * dy + dz * dz


@kernel(inline="always")
def _is_point(boxes: np.ndarray, node: int) -> bool:
    low_x, low_y, low_z = boxes[node, 0], boxes[node, 1], boxes[node, 2]
    return low_x == boxes[node, 3] and low_y == boxes[node, 4] and low_z == boxes[node, 5]


@kernel()
def bounding_boxes(xyz: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return each node's minimum and maximum corners, (T, 6)."""
    boxes = np.empty((len(nodes), 6), xyz.dtype)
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
def closest_leaves(boxes: np.ndarray, nodes: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return a leaf near each of the queries (M, 3), as (M,): where its search is best begun."""
    leaves = np.empty(len(queries), np.int64)
    for i in range(len(queries)):
        x, y, z, node = queries[i, 0], queries[i, 1], queries[i, 2], 0
        while nodes[node, 2]:
            first, second = node + 1, nodes[node, 2]
            to_first = box_distance(boxes, first, x, y, z)
            to_second = box_distance(boxes, second, x, y, z)
            node = second if to_second < to_first else first
        leaves[i] = node
    return leaves


@kernel()
def search_tree(
    xyz: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    queries: np.ndarray,
    leaves: np.ndarray,
    k: int,
    limit: float,
) -> np.ndarray:
    """Find the `k` points nearest to each query. Distances compare as float32.

    Args:
        xyz: Finite positions in the order that `split_cells` gave, (N, 3).
        nodes: The tree that it gave.
        boxes: The tree's `bounding_boxes`.
        queries: (M, 3). The search is fast if each lies near the one before.
        leaves: The leaf in which to begin, for each query, (M,).
        k: The most points to find.
        limit: Their greatest squared distance.

    Returns:
        Rows of `xyz`, nearest first, and then -1 if there are too few, (M, k) int32.
    """
    near = np.empty((len(queries), k), np.int32)
    # A candidate's key is its squared distance's bits above its row, so keys sort by distance.
    keys = np.empty(2 * k + (nodes[:, 1] - nodes[:, 0])[nodes[:, 2] == 0].max(), np.int64)
    spare = np.empty_like(keys)
    halves = keys.view(np.int32)
    distances = keys.view(np.float32)[1::2]
    beside = np.empty(200, np.int64)  # The leaf, after the sibling of each node on its path.
    stack = np.empty(400, np.int64)
    leaf, depth, count = -1, 0, 0
    for query in range(len(queries)):
        if leaves[query] != leaf:
            leaf, node, depth = leaves[query], 0, 0
            while node != leaf:
                first, second = node + 1, nodes[node, 2]
                node, beside[depth] = (first, second) if leaf < second else (second, first)
                depth += 1
            beside[depth] = leaf
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        reach = 0.0 if count >= k else limit
        for j in range(k if count >= k else 0):  # The last query's neighbours bound the search.
            i = halves[2 * j]
            reach = max(reach, (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2)
        reach, count = min(reach, limit), 0
        for top in range(depth + 1):
            stack[top] = beside[top]
        top = depth
        while top >= 0:
            node = stack[top]
            top -= 1
            if box_distance(boxes, node, x, y, z) > reach:
                continue
            if nodes[node, 2]:
                first, second = node + 1, nodes[node, 2]
                top += 2
                stack[top - 1] = second if leaf < node else first
                stack[top] = first if leaf < node else second
                continue
            start, stop = nodes[node, 0], nodes[node, 1]
            if stop - start > k and _is_point(boxes, node):
                stop = start + k  # Copies of one point, of which there may be any number.
            for i in range(start, stop):
                distance = (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2
                halves[2 * count], distances[count] = i, distance
                count += distance <= reach
            if count > 2 * k:
                _keep_nearest(keys, count, spare, k)
                reach, count = distances[k - 1], k
        _keep_nearest(keys, count, spare, k)
        for j in range(k):
            near[query, j] = halves[2 * j] if j < count else -1
    return near


def own_leaves(nodes: np.ndarray) -> np.ndarray:
    """Return the leaf of each point of a tree, (N,), in the tree's order."""
    leaves = np.flatnonzero(nodes[:, 2] == 0)
    return leaves.repeat(nodes[leaves, 1] - nodes[leaves, 0])


def nearest_neighbours(xyz: np.ndarray, nodes: np.ndarray, k: int) -> np.ndarray:
    """Return `search_tree` for the tree's own points: each one's `k` nearest, itself included."""
    return search_tree(xyz, nodes, bounding_boxes(xyz, nodes), xyz, own_leaves(nodes), k, np.inf)
