"""mmdet3d's own samplers would leave the superpoints behind."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import PointSample
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.per_point import select_points


@TRANSFORMS.register_module()
class SuperpointSample(PointSample):
    """Keeps at most `num_points` random points, in their order. It never repeats one."""

    def transform(self, results: dict) -> dict:
        points = results["points"]
        if len(points) <= self.num_points:
            return results
        _, rows = self._points_random_sampling(
            points, self.num_points, self.sample_range, return_choices=True
        )
        return select_points(results, np.sort(rows))


@TRANSFORMS.register_module()
class SuperpointCrop(BaseTransform):
    """Cuts a scene of too many points to a random window, narrowing it until few enough remain.

    Args:
        max_points: The most points to keep.
        size: The window's first side in metres.
        step: What it loses along x and y with each try, in metres.
    """

    def __init__(self, max_points: int = 250_000, size: float = 10.24, step: float = 0.64) -> None:
        self.max_points, self.size, self.step = max_points, size, step

    def transform(self, results: dict) -> dict:
        if len(results["points"]) <= self.max_points:
            return results
        axes = results.get("grid_xyz", results["points"].coord.numpy()).T.copy()
        low, high = axes.min(1), axes.max(1)
        for width in np.arange(self.size, self.step / 2, -self.step):
            window = np.array([width, width, self.size])
            start = low + np.maximum(high - low - window, 0) * np.random.rand(3)
            inside = (axes >= start[:, None]) & (axes < (start + window)[:, None])
            rows = np.flatnonzero(inside.all(0))
            if 0 < len(rows) <= self.max_points:
                return select_points(results, rows)
        return SuperpointSample(self.max_points)(results)  # Every window was too full, or empty.
