"""Pictures of a point cloud, drawn as overlapping discs, without a display or a GPU."""

import cv2
import numpy as np
import pandas as pd

from msta3d.geometry.thinning import group_means, number_cells
from msta3d.kernels.jit import kernel
from msta3d.ops.neighbours import nearest_neighbours, split_cells
from msta3d.structures.views import Camera, Surfels

NEAR = 0.05  # Metres. Nothing closer to a camera is seen.
TOLERANCE = 0.05  # Metres. A point this close to the depth at its pixel is visible.
NEIGHBOURS = 12
THIN_FROM, THIN_CELL = 100_000, 0.02
GREY = 170
SHADE = 0.4  # How much a disc's direction changes its brightness.


def thin_objects(
    xyz: np.ndarray, rgb: np.ndarray | None, instance: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
    """In a scan of many points, replace each object's points in a small cube by their mean.

    Returns:
        The M points as `fit_surfels` takes them, and which stands for each of the N given, (N,).
    """
    if len(xyz) <= THIN_FROM:
        return xyz, rgb, instance, np.arange(len(xyz))
    groups, keys = pd.factorize(number_cells(xyz, THIN_CELL) << 32 | instance + 1)
    colours = None if rgb is None else group_means(rgb, groups)
    return group_means(xyz, groups), colours, (keys & 2**32 - 1) - 1, groups


def fit_surfels(xyz: np.ndarray, rgb: np.ndarray | None, instance: np.ndarray) -> Surfels:
    """Give each point the plane of its neighbours, and a radius that closes the gaps to them.

    Args:
        xyz: Finite positions in metres, near the origin, (M, 3), with M > 0.
        rgb: Colours, (M, 3), or None for grey.
        instance: Each point's object, (M,).
    """
    xyz = np.ascontiguousarray(xyz, np.float64)
    order, tree = split_cells(((xyz - xyz.min(0)) * 1000).astype(np.int64), 24)
    near = np.empty((len(xyz), min(NEIGHBOURS, len(xyz))), np.int32)
    near[order] = order[nearest_neighbours(xyz[order], tree, near.shape[1])]
    xyz = xyz.astype(np.float32)
    around = xyz.take(near, 0) - xyz[:, None]
    radii = np.linalg.norm(around[:, near.shape[1] // 2], axis=1)
    radii = radii.clip(0.002, max(2.5 * np.median(radii), 0.002))  # A stray covers no surface.
    around -= np.einsum("ijk->ik", around)[:, None] / near.shape[1]
    normals = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][..., 0]
    colours = np.full_like(xyz, GREY) if rgb is None else np.ascontiguousarray(rgb, np.float32)
    return Surfels(xyz, np.ascontiguousarray(normals), radii, colours, instance)


def project(xyz: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find which points of (M, 3) lie ahead of a camera and land in its image.

    Returns:
        Their rows (P,), their x and y in pixels (P, 2), and their depths (P,).
    """
    return _project(xyz, camera.pose, camera.intrinsics, *camera.size)


def visible(xyz: np.ndarray, camera: Camera, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the points of (M, 3) that agree with a camera's depth image of any size, (h, w).

    Returns:
        Their rows (P,), and their x and y in the camera's pixels (P, 2).
    """
    rows, pixels, z = project(xyz, camera)
    seen = np.abs(sample(depth, pixels / camera.size) - z) < TOLERANCE
    return rows[seen], pixels[seen]


def sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the pixels of (H, W, ...) at x and y from 0 to below 1, (P, 2)."""
    x, y = (places * image.shape[1::-1]).astype(np.intp).T
    return image[y, x]


def render_depth(surfels: Surfels, camera: Camera) -> np.ndarray:
    """Return the depth of the nearest disc at each pixel, (H, W) float32; infinite for none."""
    return _render(surfels, camera, 0)[0]


def render(surfels: Surfels, camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blend the discs of the nearest surface at each pixel, lit from the camera and from above.

    Returns:
        That surface's depth as `render_depth` gives it, (H, W); its colour from 0 to 255 and its
        opacity from 0 to 1, (H, W, 4); and the surfel that counts most, (H, W), or -1.
    """
    return _render(surfels, camera, 1)


def with_holes_filled(layer: np.ndarray) -> np.ndarray:
    """Lay what `render` gives, (H, W, 4), over a blur of itself, and return colours, (H, W, 3)."""
    opacity = layer[..., 3:]
    levels: list = [np.concatenate([layer[..., :3] * opacity, opacity], 2)]
    for _ in range(4):
        levels.append(cv2.pyrDown(levels[-1]))
    blur = levels[-1] + levels[-1].mean((0, 1)) / 100 + 1e-9
    for level in levels[-2:0:-1]:
        blur = level + cv2.resize(blur, level.shape[1::-1]) / 10
    behind = cv2.resize(blur[..., :3] / blur[..., 3:], layer.shape[1::-1])
    return levels[0][..., :3] + behind * (1 - opacity)


def _render(surfels: Surfels, camera: Camera, blend: int) -> tuple:
    xyz, normals, radii, rgb, _ = surfels
    return _splat(xyz, normals, radii, rgb, camera.pose, camera.intrinsics, *camera.size, blend)


@kernel(inline="always")
def _into(pose: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Turn a vector of the world into the camera's axes."""
    return (
        x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0],
        x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1],
        x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2],
    )


@kernel(error_model="numpy")
def _project(xyz: np.ndarray, pose: np.ndarray, lens: np.ndarray, width: int, height: int) -> tuple:
    rows, found, count = np.empty(len(xyz), np.int64), np.empty((len(xyz), 3)), 0
    for i in range(len(xyz)):
        x, y, z = _into(
            pose, xyz[i, 0] - pose[0, 3], xyz[i, 1] - pose[1, 3], xyz[i, 2] - pose[2, 3]
        )
        u, v = lens[0] * x / z + lens[2], lens[1] * y / z + lens[3]
        if z > NEAR and 0 <= u < width - 1e-6 and 0 <= v < height - 1e-6:
            rows[count], found[count, 0], found[count, 1], found[count, 2] = i, u, v, z
            count += 1
    return rows[:count], found[:count, :2], found[:count, 2]


@kernel(error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
def _splat(
    xyz: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    rgb: np.ndarray,
    pose: np.ndarray,
    lens: np.ndarray,
    width: int,
    height: int,
    blend: int,
) -> tuple:
    """The first pass finds the nearest depth; the second sums the discs just behind that."""
    fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3]
    depth = np.full((height, width), np.inf, np.float32)
    cover = np.zeros((height, width), np.float32)
    sums = np.zeros((height * blend, width, 4), np.float32)
    most = np.zeros((height * blend, width), np.float32)
    front = np.full((height * blend, width), -1, np.int32)
    for second in range(1 + blend):
        for i in range(len(xyz)):
            x, y, z = _into(
                pose, xyz[i, 0] - pose[0, 3], xyz[i, 1] - pose[1, 3], xyz[i, 2] - pose[2, 3]
            )
            radius = max(radii[i], 0.75 * z / fx)  # However far, a disc covers a pixel.
            if z < NEAR + radius:
                continue
            u, v, reach = fx * x / z + cx, fy * y / z + cy, 1.15 * radius / z
            left, right = max(int(u - fx * reach), 0), min(int(u + fx * reach) + 1, width)
            top, bottom = max(int(v - fy * reach), 0), min(int(v + fy * reach) + 1, height)
            if left >= right or top >= bottom:
                continue
            nx, ny, nz = _into(pose, normals[i, 0], normals[i, 1], normals[i, 2])
            offset = nx * x + ny * y + nz * z
            facing = offset / np.sqrt(x * x + y * y + z * z)
            light = 1 + SHADE * (abs(0.8 * facing - 0.6 * normals[i, 2]) - 0.6)
            red, green, blue = rgb[i, 0] * light, rgb[i, 1] * light, rgb[i, 2] * light
            for row in range(top, bottom):
                ray_y = (row + 0.5 - cy) / fy
                for column in range(left, right):
                    ray_x = (column + 0.5 - cx) / fx
                    t = offset / (nx * ray_x + ny * ray_y + nz)
                    off = ((t * ray_x - x) ** 2 + (t * ray_y - y) ** 2 + (t - z) ** 2) / radius**2
                    if not off < 1:
                        continue
                    if not second:
                        cover[row, column] += (1 - off) ** 2
                        if off < 0.6:  # A disc's faint rim hides nothing.
                            depth[row, column] = min(depth[row, column], t)
                    elif t < depth[row, column] + 1.5 * radius:
                        weight = (1 - off) ** 4
                        sums[row, column, 0] += weight * red
                        sums[row, column, 1] += weight * green
                        sums[row, column, 2] += weight * blue
                        sums[row, column, 3] += weight
                        if weight > most[row, column]:
                            most[row, column], front[row, column] = weight, i
    for row in range(height * blend):
        for column in range(width):
            total = sums[row, column, 3]
            for channel in range(3):
                sums[row, column, channel] /= total + 1e-30
            sums[row, column, 3] = min(4 * cover[row, column], 1)
    return depth, sums, front
