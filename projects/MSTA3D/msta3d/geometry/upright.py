"""The directions that may be up in a room: those that its planes face."""

from collections.abc import Sequence

import numpy as np

from msta3d.geometry.thinning import group_means, number_cells

CELL = 0.3  # Metres.
MIN_PATCHES = 20
PARALLEL = np.cos(np.radians(12))
TILT = np.cos(np.radians(20))  # A model copes with so much, and the floor is found on its slope.


def up_candidates(xyz: np.ndarray) -> np.ndarray:
    """Return unit vectors, (6 to 12, 3), for points in metres, (N, 3), as `glance` gives them.

    They are the file's axes, then the room's where those are tilted from them.
    """
    axes = np.eye(3)
    if len(planes := _normals(xyz)) >= MIN_PATCHES:
        own = [first := _commonest(planes)]
        if len(across := planes[np.abs(planes @ first) < 0.2]) >= MIN_PATCHES / 4:
            second = _commonest(across - np.outer(across @ first, first))
            own += [second, np.cross(first, second)]
        axes = np.array([*axes, *(axis for axis in own if np.abs(axis).max() < TILT)])
    return np.r_[axes, -axes] + 0


def is_camera_view(xyz: np.ndarray, origin: Sequence[float]) -> bool:
    """Tell whether `origin + xyz`, (N, 3), is a depth image: one surface on each ray along +z."""
    xyz = xyz[:: 1 + len(xyz) // 60_000] + np.array(origin)
    if len(xyz) < 2000 or xyz[:, 2].min() <= 0:
        return False
    image = xyz[:, :2] / xyz[:, 2:]
    low, high = image.min(0), image.max(0)
    if not (np.abs(np.r_[-low, high] - 0.9) < 0.7).all():
        return False
    side = int(np.sqrt(len(xyz) / 12))
    pixels = number_cells(np.c_[(image - low) / (high - low), 0 * xyz[:, 2]], 1 / side)
    depth = np.log(xyz[:, 2:])
    off = np.abs(depth - group_means(depth, pixels)[pixels])
    return bool(pixels.max() > side**2 / 2 and (off < 0.04).mean() > 0.8)


def _normals(xyz: np.ndarray) -> np.ndarray:
    """Return the normal of each cube whose points are flat, (P, 3)."""
    cells = number_cells(xyz, CELL)
    local = xyz - group_means(xyz, cells)[cells]
    spread = group_means((local[:, :, None] * local[:, None]).reshape(-1, 9), cells)
    values, vectors = np.linalg.eigh(spread[np.bincount(cells) >= 6].reshape(-1, 3, 3))
    return vectors[values[:, 0] < 0.1 * values[:, 1] - 1e-9, :, 0]


def _commonest(normals: np.ndarray) -> np.ndarray:
    """Return the direction that most of (P, 3) lie along, in either sense."""
    tries = normals[:: 1 + len(normals) // 200]
    best = tries[(np.abs(np.einsum("ij,kj->ik", tries, normals)) > PARALLEL).sum(1).argmax()]
    for _ in range(3):
        near = normals[np.abs(normals @ best) > PARALLEL * np.linalg.norm(best)]
        best = np.linalg.eigh(near.T @ near)[1][:, 2]
    return best
