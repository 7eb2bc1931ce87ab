"""Union-find, and Felzenszwalb and Huttenlocher's graph segmentation."""

import numpy as np

from msta3d.kernels.jit import kernel


@kernel(inline="always")
def find(parent: np.ndarray, node: int) -> int:
    """Return the root of `node` in the forest `parent`, halving the path to it."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel()
def number_trees(parent: np.ndarray) -> np.ndarray:
    """Return each node's tree, (N,) int32, numbered from 0 in order of first appearance."""
    number = np.full(len(parent), -1, np.int32)
    count = 0
    for node in range(len(parent)):
        root = find(parent, node)
        if number[root] < 0:
            number[root] = count
            count += 1
        number[node] = number[root]
    return number


@kernel()
def segment_graph(
    num_nodes: int,
    edges: np.ndarray,
    weights: np.ndarray,
    threshold: float,
    min_size: int,
    full_size: int = 2**31,
) -> np.ndarray:
    """Cut a graph where an edge is heavy compared with the edges inside both its sides.

    Args:
        num_nodes: N.
        edges: Pairs of nodes in ascending order of weight, (E, 2).
        weights: Their weights, (E,) float32.
        threshold: Felzenszwalb's k: larger values give larger segments.
        min_size: A segment with fewer nodes joins a neighbour, if it has one.
        full_size: A segment with this many nodes stops growing, except by such small ones.

    Returns:
        Each node's segment, (N,) int32, numbered from 0.
    """
    parent = np.arange(num_nodes, dtype=np.int32)
    size = np.ones(num_nodes, np.int32)
    limit = np.full(num_nodes, threshold, np.float32)
    for mopping_up in (False, True):
        if mopping_up and min_size <= 1:
            break
        for edge, weight in enumerate(weights):
            a, b = find(parent, edges[edge, 0]), find(parent, edges[edge, 1])
            if size[a] < size[b]:
                a, b = b, a
            if a != b and (size[b] < min_size if mopping_up else weight <= min(limit[a], limit[b])):
                parent[b] = a
                size[a] += size[b]
                limit[a] = weight + np.float32(threshold) / np.float32(size[a])
                if size[a] >= full_size:
                    limit[a] = -np.inf
    return number_trees(parent)
