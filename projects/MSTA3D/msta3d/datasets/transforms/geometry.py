from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.ops.elastic import elastic_distortion
from msta3d.ops.pooling import mean_rows
from msta3d.ops.thinning import median_point


@TRANSFORMS.register_module()
class AddHeightAndSlope(BaseTransform):
    """Appends two values to each point that no turn about z changes.

    They are its height above the floor, taken as the first percentile of z, and the vertical
    part of its fine superpoint's normal, from 0 on a wall to 1 on a floor.
    """

    def transform(self, results: dict) -> dict:
        points = results["points"]
        ids, old_ids = pd.factorize(results["superpoints"][:, 0])
        xyz, index, size = points.coord, torch.from_numpy(ids), len(old_ids)
        local = xyz - mean_rows(xyz, index, size)[index]
        spread = mean_rows((local[:, :, None] * local[:, None]).flatten(1), index, size)
        spread[:, 8] += 1e-6  # Else rounding would decide the normal of one or two points.
        normals = torch.linalg.eigh(spread.view(-1, 3, 3)).eigenvectors[..., 0]
        height = xyz[:, 2] - np.percentile(xyz[:, 2].numpy(), 1).item()
        points.tensor = torch.column_stack([points.tensor, height, normals[index, 2].abs()])
        points.points_dim += 2
        return results


@TRANSFORMS.register_module()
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
        points[:, :3] = points[:, :3] @ points.new_tensor(matrix)
        return results


@TRANSFORMS.register_module()
class CenterPoints(BaseTransform):
    """Moves the points' mean to the origin, and records where it was as `center`."""

    def transform(self, results: dict) -> dict:
        xyz = results["points"].tensor[:, :3]
        # In two steps, so that the rounding depends on neither the points' order nor their place.
        middle = torch.from_numpy(median_point(xyz.numpy()))
        xyz -= middle
        mean = xyz.double().mean(0).float()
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
        xyz = results["points"].coord.numpy().copy()
        for granularity, magnitude in self.fields:
            xyz = elastic_distortion(xyz, granularity, magnitude)
        results["grid_xyz"] = xyz
        return results
