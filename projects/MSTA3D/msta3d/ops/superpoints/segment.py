import numpy as np

from msta3d.ops.superpoints.cloud import segment_cloud
from msta3d.ops.superpoints.mesh import segment_mesh


def compute_superpoints(
    xyz: np.ndarray, rgb: np.ndarray | None = None, faces: np.ndarray | None = None
) -> np.ndarray:
    """Return fine and coarse superpoints, (N, 2) int64; -1 for rows that are not finite."""
    xyz = np.asarray(xyz, np.float64)
    finite = np.isfinite(xyz).all(1)
    superpoints = np.full((len(xyz), 2), -1, np.int64)
    if faces is not None and len(faces):
        faces = (np.cumsum(finite) - 1)[faces[finite[faces].all(1)]]
        superpoints[finite] = segment_mesh(xyz[finite], faces)
    elif finite.any():
        superpoints[finite] = segment_cloud(xyz[finite], None if rgb is None else rgb[finite])
    return superpoints
