"""Loading and augmenting a prepared scene with NumPy and SciPy.

Random numbers are drawn as our transforms draw them, so one seed gives both the same scene.
"""

import numpy as np
import torch
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import convolve


def elastic(cells: np.ndarray, granularity: int, magnitude: float) -> np.ndarray:
    """Displace positions (N, 3), in voxels, by blurred noise."""
    shape = np.abs(cells).max(0).astype(int) // granularity + 3
    noise = np.random.default_rng(np.random.randint(2**31)).standard_normal((*shape, 3), np.float32)
    for taps in [(3, 1, 1, 1), (1, 3, 1, 1), (1, 1, 3, 1)] * 2:
        noise = convolve(noise, np.full(taps, 1 / 3, np.float32), mode="constant")
    axes = [np.linspace(1 - n, n - 1, n) * granularity for n in shape]
    field = RegularGridInterpolator(axes, noise, bounds_error=False, fill_value=0)
    return cells + magnitude * field(cells)


def crop(cells: np.ndarray, max_points: int = 250_000) -> np.ndarray | slice:
    """Return the rows in a random window that holds few enough of the positions (N, 3)."""
    if len(cells) <= max_points:
        return slice(None)
    low, extent, window = cells.min(0), np.ptp(cells, axis=0), np.full(3, 512)
    while True:
        moved = cells - low - np.maximum(extent - window, 0) * np.random.rand(3)
        inside = ((moved >= 0) & (moved < window)).all(1)
        if 0 < inside.sum() <= max_points:
            return np.flatnonzero(inside)
        window[:2] -= 32


def pack(xyz: np.ndarray, rgb: np.ndarray, superpoints: np.ndarray) -> dict:
    """Return what the model needs to predict, from colours in 0..255."""
    points = torch.from_numpy(np.hstack([xyz - xyz.mean(0), rgb / 127.5 - 1], dtype=np.float32))
    ids = torch.from_numpy(superpoints).unique(return_inverse=True)[1]
    return dict(points=points, grid_xyz=points[:, :3], superpoints=ids)


def _read(info: dict) -> list[np.ndarray]:
    """Return the positions, colours, superpoints, instance ids and classes of a dataset's entry."""
    xyz, rgb = np.hsplit(np.fromfile(info["lidar_path"], np.float32).reshape(-1, 6), 2)
    paths = info["superpoint_paths"][0], info["pts_instance_mask_path"]
    raw = np.fromfile(info["pts_semantic_mask_path"], np.int64)
    return [xyz, rgb, *(np.fromfile(p, np.int64) for p in paths), info["seg_label_mapping"][raw]]


def test_scene(info: dict) -> dict:
    """Return a scene with `truth`: each point's code for ScanNet's evaluation script."""
    xyz, rgb, superpoints, instance, classes = _read(info)
    truth = np.where(classes == info["seg_label_mapping"][-1], 0, 1000 * (classes + 1) + instance)
    return dict(pack(xyz, rgb, superpoints), truth=torch.from_numpy(truth))


def training_scene(info: dict, max_points: int = 250_000) -> dict:
    """Return an augmented scene with its targets, `labels` (I,) and `masks` (I, S)."""
    xyz, rgb, *ids = _read(info)
    rgb = (rgb + np.random.normal(0, 0.1, 3).astype(np.float32)) * np.random.uniform(0.7, 1.3)
    matrix = np.eye(3) + np.random.normal(0, 0.1, (3, 3))
    matrix[0, 0] *= np.random.choice((-1, 1))
    angle = np.random.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    xyz = xyz @ (matrix @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    cells = elastic(elastic((xyz - xyz.mean(0)) * 50, 6, 40), 20, 160)
    rows = crop(cells, max_points)
    superpoints, instance, classes = (values[rows] for values in ids)
    scene = pack(xyz[rows], rgb[rows], superpoints)
    scene["grid_xyz"] = torch.from_numpy(cells[rows] / 50).float()

    scored = classes != info["seg_label_mapping"][-1]
    objects, first = np.unique(instance[scored], return_index=True)
    dense = torch.from_numpy(instance == objects[:, None]).float()
    sizes = scene["superpoints"].bincount()
    counts = torch.zeros(len(objects), len(sizes))
    counts.scatter_add_(1, scene["superpoints"].expand_as(dense), dense)
    labels = torch.from_numpy(classes[scored][first])
    return dict(scene, labels=labels, masks=(counts / sizes > 0.5).float())
