import numpy as np
from scipy.spatial import cKDTree

from msta3d.ops.superpoints.graph import segment_graph


def segment_cloud(xyz: np.ndarray, rgb: np.ndarray | None) -> np.ndarray:
    """Return fine and coarse superpoints, (N, 2), of finite points, (N, 3)."""
    near = cKDTree(xyz).query(xyz, list(range(1, min(16, len(xyz)) + 1)))[1]
    around = xyz[near] - xyz[near].mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0].astype(np.float32)
    edges = np.stack(np.broadcast_arrays(near[:, :1], near[:, :8]), -1).reshape(-1, 2)
    weights = 1 - np.abs((normals[edges[:, 0]] * normals[edges[:, 1]]).sum(1))
    order = np.argsort(weights)
    graph = len(xyz), edges[order], weights[order]
    return np.stack([segment_graph(*graph, 0.005, 12), segment_graph(*graph, 0.05, 40)], 1)
