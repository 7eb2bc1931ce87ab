"""Superpoints of a mesh, as ScanNet's Segmentator and the MSTA3D authors compute them."""

import numpy as np

from msta3d.ops.superpoints.graph import segment_graph

# Felzenszwalb's k and the fewest vertices, for the fine and the coarse scale.
SCALES = ((0.01, 20), (0.1, 40))


def segment_mesh(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Segment a mesh by the change of its normals, at two scales that are not nested.

    Args:
        xyz: Finite positions, (N, 3) float64.
        faces: Triangles, (F, 3). One without area joins its corners but gives them no normal.

    Returns:
        Fine and coarse superpoints, (N, 2), each numbered from 0.
    """
    # Exporters repeat a vertex at texture seams, or for every face, which would cut the surface.
    xyz, welded = np.unique(xyz, axis=0, return_inverse=True)
    welded = welded.ravel()
    faces = welded[faces]

    first, second, third = xyz[faces.T]
    face_normals = np.cross(second - first, third - first)
    lengths = np.linalg.norm(face_normals, axis=1)
    has_area = lengths > 0
    corners = faces[has_area].ravel()
    units = face_normals[has_area] / lengths[has_area, None]
    sums = [np.bincount(corners, axis.repeat(3), len(xyz)) for axis in units.T]
    # The mean is left shorter than 1, which makes every edge of a rough patch heavy.
    normals = (sums / np.bincount(corners, minlength=len(xyz)).clip(1)).T.astype(np.float32)

    edges = faces[:, [0, 1, 0, 2, 2, 1]].reshape(-1, 2)
    a, b = edges.T
    weights = 1 - np.einsum("ij,ij->i", normals[a], normals[b])
    convex = np.einsum("ij,ij->i", normals[b], xyz[b] - xyz[a]) > 0
    weights[convex] **= 2
    order = np.argsort(weights, kind="stable")
    edges, weights = edges[order], weights[order]
    scales = [segment_graph(len(xyz), edges, weights, *scale) for scale in SCALES]
    return np.stack(scales, 1)[welded]
