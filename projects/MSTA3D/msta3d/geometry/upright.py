"""Which way is up in a room, judged from its planes and from where its furniture is."""

import numpy as np

from msta3d.geometry.thinning import group_means, median_point, number_cells

CELL = 0.25  # Metres.
REACH = 12.0  # Of a whole floor, so many metres around the middle are judged.
MOST_POINTS = 60_000
MIN_PATCHES = 60  # About 4 square metres. Less is no room.
ROOM_PATCHES = 500  # A glimpse with fewer says less.
PARALLEL = np.cos(np.radians(12))


def up_candidates(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a room's six main directions, (6, 3), and how much each looks like up, (6,).

    Both are empty if the points, (N, 3) in metres, show no planes at right angles.
    """
    centres, normals, flat = _patches(xyz)
    planes = normals[flat]
    none = np.empty((0, 3)), np.empty(0)
    if len(planes) < MIN_PATCHES:
        return none
    first = _commonest(planes)
    across = planes[np.abs(planes @ first) < 0.2]
    if len(across) < max(MIN_PATCHES / 4, len(planes) / 20):
        return none
    second = _commonest(across - np.outer(across @ first, first))
    axes = np.stack([first, second, np.cross(first, second)])
    facing = (np.abs(normals @ axes.T) > PARALLEL) & flat[:, None]
    if facing.sum() < len(planes) / 2:
        return none
    places = centres @ axes.T
    rated = [
        _rate(sign * places, facing, axis, normals * flat[:, None], sign * axes[axis])
        for sign in (1, -1)
        for axis in range(3)
    ]
    ups, scores = map(np.array, zip(*rated, strict=True))
    return ups, scores * min(1, len(centres) / ROOM_PATCHES)


def is_camera_view(xyz: np.ndarray, origin: np.ndarray) -> bool:
    """Tell whether `origin + xyz`, (N, 3), is a depth image: one surface on each ray along +z."""
    xyz = xyz[:: 1 + len(xyz) // MOST_POINTS] + origin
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


def _patches(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centre (P, 3) and normal (P, 3) of each cube's points, and which are flat."""
    few = xyz[:: 1 + len(xyz) // 5000]
    middle = few[np.abs(few - median_point(few)).sum(1).argmin()]
    share = (np.abs(few - middle).max(1) < REACH).mean()
    xyz = xyz[:: 1 + int(share * len(xyz)) // (MOST_POINTS * (1 if share == 1 else 4))] - middle
    xyz = xyz[np.einsum("ij,ij->i", xyz, xyz) < 3 * REACH**2]
    cells = number_cells(xyz, CELL)
    centres, counts = group_means(xyz, cells), np.bincount(cells)
    local = xyz - centres[cells]
    spread = group_means((local[:, :, None] * local[:, None]).reshape(-1, 9), cells)
    full = counts >= 5
    values, vectors = np.linalg.eigh(spread[full].reshape(-1, 3, 3))
    return centres[full], vectors[..., 0], values[:, 0] < 0.1 * values[:, 1] - 1e-9


def _commonest(normals: np.ndarray) -> np.ndarray:
    """Return the direction that most of (P, 3) lie along, in either sense."""
    tries = normals[:: 1 + len(normals) // 200]
    best = tries[(np.abs(np.einsum("ij,kj->ik", tries, normals)) > PARALLEL).sum(1).argmax()]
    for _ in range(3):
        near = normals[np.abs(normals @ best) > PARALLEL * np.linalg.norm(best)]
        best = np.linalg.eigh(near.T @ near)[1][:, 2]
    return best


def _rate(
    places: np.ndarray, facing: np.ndarray, axis: int, normals: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, float]:
    """Rate a main direction as up: a floor covers its low end, things stand near that, and
    the top is open, since few scans have all of the ceiling.

    Args:
        places: The patches' positions along the main directions, (P, 3).
        facing: Whether each is flat and faces each of them, (P, 3).
        axis: The one to rate.
        normals: The patches' normals, (P, 3); zero where they are not flat.
        up: That direction in their frame.

    Returns:
        The direction, set square to that floor, and its score.
    """
    low, high = np.percentile(places, (1, 99), 0)
    height, tall = places[:, axis] - low[axis], (high - low)[axis]
    plan = number_cells(places * (np.arange(3) != axis), 2 * CELL)
    cover, lid = (
        len(np.unique(plan[facing[:, axis] & end])) / (plan.max() + 1)
        for end in (height < CELL, height > tall - CELL)
    )
    outer = (places < low + CELL) | (places > high - CELL)
    things = height[~(facing & outer).any(1) & (outer.sum(1) < 2)]
    standing = ((things < 1.1).sum() - (things > tall - 1.1).sum() / 2) / (len(things) + 20)
    odd_height = 0.2 * np.clip(tall - 4, 0, 1.5) + 0.5 * np.clip(2 - tall, 0, 0.6)
    floor = normals[(np.abs(normals @ up) > 0.9) & (height < 2 * CELL)]
    if len(floor) > MIN_PATCHES / 2:
        normal = _commonest(floor)
        up = normal * np.sign(normal @ up)
    weight = 1 if len(things) > len(places) / 20 else 0.5  # A bare room says little.
    return up, weight * (cover - lid / 4 + standing - odd_height)
