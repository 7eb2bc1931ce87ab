"""Steps that make whole rooms fit `EncoderDecoder3D`, which stacks the scenes of a batch."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.per_point import select_points
from msta3d.geometry.thinning import group_means, number_cells


@TRANSFORMS.register_module()
class SphereCrop(BaseTransform):
    """Point Transformer's crop: the points of the `max_voxels` voxels nearest to a random one.

    Args:
        voxel_size: A voxel's side in metres.
        max_voxels: A scene of no more than these stays whole.
    """

    def __init__(self, voxel_size: float = 0.04, max_voxels: int = 80_000) -> None:
        self.voxel_size, self.max_voxels = voxel_size, max_voxels

    def transform(self, results: dict) -> dict:
        xyz = results["points"].coord.numpy()
        voxels = number_cells(xyz.astype(np.float64), self.voxel_size)
        if voxels.max() < self.max_voxels:
            return results
        places = group_means(xyz, voxels)
        distances = np.square(places - places[np.random.randint(len(places))]).sum(1)
        kept = np.zeros(len(places), bool)
        kept[distances.argpartition(self.max_voxels)[: self.max_voxels]] = True
        return select_points(results, np.flatnonzero(kept[voxels]))


@TRANSFORMS.register_module()
class FixedSizeSample(BaseTransform):
    """Gives exactly `num_points` points in random order, with their labels and superpoints.

    A point is repeated only when all have been taken, whereas mmdet3d's `PointSample` then draws
    with replacement and loses up to a third of them.
    """

    def __init__(self, num_points: int) -> None:
        self.num_points = num_points

    def transform(self, results: dict) -> dict:
        order = np.random.permutation(len(results["points"]))
        return select_points(results, np.resize(order, self.num_points))
