"""Where to put a camera so that it shows an object well, and what to take out of its way."""

import numpy as np

from msta3d.rendering.splatting import TOLERANCE, project, render_depth, sample
from msta3d.structures.views import Camera, Surfels

AZIMUTHS, ELEVATION = 12, np.radians(25)
FOCAL = 1.1  # In image widths.
PROBE_SIZE, PROBE_POINTS = 24, 1500


def aim(
    xyz: np.ndarray,
    azimuth: float,
    size: int,
    margin: float,
    elevation: float = ELEVATION,
    least_side: float = 0.3,
) -> Camera:
    """Return the upright camera of a square picture that frames some points.

    Args:
        xyz: The points, (M, 3).
        azimuth: The direction from them to the camera, in radians from x toward y.
        size: The picture's side in pixels.
        margin: That side over the points' larger extent in it.
        elevation: How far the camera looks down, in radians.
        least_side: The least that their extent counts as, in metres.
    """
    pose, axes = np.eye(4), axes_toward(azimuth, elevation)
    local = axes @ xyz.T
    centre = (local.min(1) + local.max(1)) / 2
    local -= centre[:, None]
    side = np.maximum(np.abs(local[:2]).max(0), least_side / 2)
    centre[2] -= (2 * FOCAL * margin * side - local[2]).max()
    pose[:3, :3], pose[:3, 3] = axes.T, centre @ axes
    return Camera(np.array([FOCAL, FOCAL, 0.5, 0.5]) * size, pose, (size, size))


def axes_toward(azimuth: float, elevation: float) -> np.ndarray:
    """Return the x, y and z, as rows (3, 3), of an upright camera. The angles are as for `aim`."""
    cos, sin, flat, steep = np.cos(azimuth), np.sin(azimuth), np.cos(elevation), np.sin(elevation)
    return np.array(
        [(-sin, cos, 0), (steep * cos, steep * sin, -flat), (-flat * cos, -flat * sin, -steep)]
    )


def best_azimuths(body: Surfels, others: Surfels, count: int) -> list[float]:
    """Choose directions from which much of an object shows, and where somebody could stand.

    Args:
        body: The object.
        others: What is around it.
        count: How many to choose, at most `AZIMUTHS`. The best comes first.
    """
    body = _thinned(body, np.arange(len(body.xyz)), PROBE_POINTS // 3)
    plan = others.xyz[:: 1 + len(others.xyz) // (4 * PROBE_POINTS), :2]
    others = _thinned(others, np.flatnonzero(gaps(others.xyz, body.xyz) < 0.6), PROBE_POINTS)
    azimuths, scores = np.arange(AZIMUTHS) * 2 * np.pi / AZIMUTHS, np.zeros(AZIMUTHS)
    for index, azimuth in enumerate(azimuths):
        camera = aim(body.xyz, azimuth, PROBE_SIZE, 1.25)
        rows, pixels, z = project(body.xyz, camera)
        clear = z < sample(render_depth(others, camera), pixels / PROBE_SIZE) + TOLERANCE
        facing = np.abs(body.normals[rows] @ camera.pose[:3, 2])
        # A door shows as well from behind its wall, but there the scan has no floor.
        toward, right = np.array([np.cos(azimuth), np.sin(azimuth)]), camera.pose[:2, 0]
        track = plan[np.abs(plan @ right - camera.pose[:2, 3] @ right) < 0.3]
        ahead = track @ toward - (body.xyz[:, :2] @ toward).max()
        ground = np.count_nonzero(np.bincount((ahead / 0.2).clip(0, 6).astype(int))[1:6]) / 5
        scores[index] = (facing * (0.1 + clear)).sum() * (0.2 + ground)
    chosen = []
    for _ in range(count):
        best = scores.argmax()
        chosen.append(azimuths[best])
        scores[[best - 1, (best + 1) % AZIMUTHS]] *= 0.7
        scores[best] = -1
    return chosen


def in_the_way(body: Surfels, others: Surfels, camera: Camera) -> np.ndarray:
    """Tell which of M `others` stand between a camera and an object, (M,). The floor stays."""
    toward = (camera.pose[:3, 2] * (-1, -1, 0)).astype(np.float32)
    toward /= np.linalg.norm(toward)
    before = others.xyz @ toward > (body.xyz @ toward).max() + 0.1
    cut = before & (others.xyz[:, 2] > body.xyz[:, 2].min() + 0.1)
    small = camera.resized((2 * PROBE_SIZE,) * 2)
    rows, pixels, z = project(others.xyz, small)
    depth = sample(render_depth(body._replace(radii=body.radii * 1.5), small), pixels / small.size)
    cut[rows[np.isfinite(depth) & (z < depth - 0.3)]] = True  # What lies on the object stays.
    return cut


def gaps(xyz: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Return how far each of (M, 3) lies outside the box of `body` on any axis, (M,)."""
    axes = zip(xyz.T, body.T, strict=True)
    return np.max([np.maximum(own.min() - at, at - own.max()) for at, own in axes], 0)


def _thinned(surfels: Surfels, rows: np.ndarray, most: int) -> Surfels:
    """Return up to `most` of the surfels `rows`, grown so that they cover as much."""
    step = 1 + len(rows) // most
    few = surfels.take(rows[::step])
    return few._replace(radii=few.radii * step**0.5)
