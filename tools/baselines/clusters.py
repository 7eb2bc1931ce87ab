"""Objects without learning: what is left between a room's large planes."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree


def planes_and_clusters(
    xyz: np.ndarray, thickness: float, least_share: float, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Remove large planes by RANSAC and cluster the rest by distance. Larger scores higher.

    Returns:
        Each point's cluster, (N,), or -1; and each cluster's score, (I,).
    """
    rng, rest = np.random.default_rng(0), np.arange(len(xyz))
    while len(rest) > 100:
        probes = xyz[rng.choice(rest, 2000)]
        near = cKDTree(probes).query(probes[:300], 30)[1]
        a, b, c = (probes[near[:, column]] for column in (0, 14, 29))
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
        inside = (np.abs(probes @ normals.T - (a * normals).sum(1)) < thickness) & normals.any(1)
        plane = probes[inside[:, inside.sum(0).argmax()]]
        normal = np.linalg.eigh(np.cov(plane.T))[1][:, 0]
        on_plane = np.abs((xyz[rest] - plane.mean(0)) @ normal) < thickness
        if on_plane.sum() < least_share * len(xyz):
            break
        rest = rest[~on_plane]
    pairs = cKDTree(xyz[rest]).query_pairs(radius, output_type="ndarray")
    graph = coo_matrix((np.ones(len(pairs), bool), pairs.T), (len(rest), len(rest)))
    clusters = connected_components(graph, directed=False)[1]
    sizes = np.bincount(clusters)
    instance = np.full(len(xyz), -1)
    instance[rest] = np.where(sizes >= 100, np.cumsum(sizes >= 100) - 1, -1)[clusters]
    return instance, sizes[sizes >= 100] / len(xyz)
