from collections.abc import Sequence

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS
from torch import Tensor

from msta3d.datasets.transforms.per_point import append_columns, follow_points
from msta3d.geometry.floors import find_floors
from msta3d.geometry.thinning import median_point
from msta3d.kernels.jit import kernel
from msta3d.ops.elastic import elastic_distortion
from msta3d.ops.numbering import renumber
from msta3d.structures.trust import trusted


@kernel()
def _covariances(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, ids: np.ndarray, size: int
) -> np.ndarray:
    """Return the covariance of the positions in each group of `ids` (N,), (size, 3, 3)."""
    means, spread = np.zeros((size, 4)), np.zeros((size, 3, 3))
    for i, group in enumerate(ids):
        for a, value in enumerate((x[i], y[i], z[i], np.float32(1))):
            means[group, a] += value
    counts = means[:, 3].copy()
    means /= counts.reshape(-1, 1)
    for i, group in enumerate(ids):
        local = x[i] - means[group, 0], y[i] - means[group, 1], z[i] - means[group, 2]
        for a in range(3):
            for b in range(3):
                spread[group, a, b] += local[a] * local[b]
    return spread / counts.reshape(-1, 1, 1)


def superpoint_axes(results: dict) -> tuple[np.ndarray, Tensor, Tensor]:
    """Return each point's fine superpoint (N,), and their variances (S, 3) and axes (S, 3, 3).

    The axes are columns, by rising variance, so the first is the normal.
    """
    follow_points(results)
    ids, old_ids = renumber(results["superpoints"][:, 0])
    xyz = results["points"].coord.numpy()
    spread = _covariances(*map(np.ascontiguousarray, xyz.T), ids, len(old_ids))
    spread[:, 2, 2] += 1e-6  # Else rounding would decide the normal of one or two points.
    variances, axes = torch.linalg.eigh(torch.from_numpy(spread).float())
    return ids, variances, axes


@TRANSFORMS.register_module()
@trusted()
class AddHeightAndSlope(BaseTransform):
    """Appends two values to each point that no turn about z changes.

    They are its height above the floor under it, as `find_floors` has it, and the vertical
    part of its fine superpoint's normal, from 0 on a wall to 1 on a floor. A `height`, (N,),
    that the results already have is taken as it is.
    """

    def transform(self, results: dict) -> dict:
        points = results["points"]
        ids, _, axes = superpoint_axes(results)
        xyz, slopes = points.coord.numpy(), axes[:, 2, 0].abs()
        height = results["height"] if "height" in results else xyz[:, 2] - find_floors(xyz).z
        append_columns(results, height, slopes.numpy()[ids])
        return results


@TRANSFORMS.register_module()
@trusted()
class RandomLinearMap(BaseTransform):
    """Shears and scales a little, flips x half the time, and turns about z by any angle.

    Args:
        jitter_std: The deviation of the noise on each entry of the identity matrix.
    """

    def __init__(self, jitter_std: float = 0.1) -> None:
        self.jitter_std = jitter_std

    def transform(self, results: dict) -> dict:
        matrix = np.eye(3) + np.random.normal(0, self.jitter_std, (3, 3))
        matrix[0, 0] *= np.random.choice((-1, 1))
        angle = np.random.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        matrix = matrix @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        points = results["points"].tensor
        points.T[:3] = points.new_tensor(matrix.T) @ points.T[:3]
        return results


@TRANSFORMS.register_module()
@trusted()
class CenterPoints(BaseTransform):
    """Moves the points' mean to the origin, and records where it was as `center`."""

    def transform(self, results: dict) -> dict:
        xyz = results["points"].tensor[:, :3]
        # In two steps, so that the rounding depends on neither the points' order nor their place.
        middle = torch.from_numpy(median_point(xyz.numpy()))
        xyz -= middle
        mean = torch.from_numpy(xyz.numpy().mean(0, np.float64)).float()
        xyz -= mean
        results["center"] = (middle + mean).tolist()
        return results


@TRANSFORMS.register_module()
class ElasticDistortion(BaseTransform):
    """Adds `grid_xyz`: smoothly displaced positions, which decide the voxels and nothing else.

    Args:
        fields: The (granularity, magnitude) of each displacement in metres, applied in turn.
    """

    def __init__(self, fields: Sequence[Sequence[float]] = ((0.12, 0.8), (0.4, 3.2))) -> None:
        self.fields = fields

    def transform(self, results: dict) -> dict:
        follow_points(results)
        xyz = results["points"].coord.numpy().copy("F")
        for granularity, magnitude in self.fields:
            xyz = elastic_distortion(xyz, granularity, magnitude)
        results["grid_xyz"] = xyz
        return results
