import numpy as np

from msta3d.ops.superpoints.cloud import segment_cloud
from msta3d.ops.superpoints.mesh import segment_mesh
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan


def compute_superpoints(
    xyz: np.ndarray, rgb: np.ndarray | None = None, faces: np.ndarray | None = None
) -> np.ndarray:
    """Group points into small patches that rarely straddle two objects, at two scales.

    The corners of faces get the authors' mesh method, and all other points ours. Both run on
    one thread, so they are safe in a forked worker.

    Args:
        xyz: Positions in metres, (N, 3). N may be 0.
        rgb: Colours from 0 to 255, (N, 3). The mesh method ignores them.
        faces: Triangles as rows of `xyz`, (F, 3).

    Returns:
        Each point's fine and coarse superpoint, (N, 2) int64. Each column is numbered from 0
        without gaps, and holds -1 where the position is not finite.
    """
    faces = np.asarray([] if faces is None else faces, np.int64)
    xyz = Scan(xyz, rgb, faces).xyz  # Checks that the three agree.
    if len(faces) and faces.shape[1:] != (3,):
        raise InputError(f"faces have shape {faces.shape}, not (F, 3)")
    superpoints = np.full((len(xyz), 2), -1, np.int64)
    loose = np.isfinite(xyz).all(1)
    if len(faces):
        faces = faces[loose[faces].all(1)]
        meshed = np.bincount(faces.ravel(), minlength=len(xyz)) > 0
        superpoints[meshed] = segment_mesh(xyz[meshed], (np.cumsum(meshed) - 1)[faces])
        loose &= ~meshed
    if loose.any():
        first_free = superpoints.max(0) + 1
        colours = None if rgb is None else np.asarray(rgb)[loose]
        if colours is not None and (colours.shape[1:] != (3,) or not np.isfinite(colours).all()):
            raise InputError("colours must be three finite numbers a point")
        superpoints[loose] = first_free + segment_cloud(xyz[loose], colours)
    return superpoints
