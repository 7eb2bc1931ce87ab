import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import PointSample
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.per_point import follow_points, select_points
from msta3d.kernels.jit import kernel
from msta3d.structures.trust import trusted


@kernel()
def _rows_inside(axes: np.ndarray, low: np.ndarray, high: np.ndarray, limit: int) -> np.ndarray:
    """Return the points of `axes` (3, N) that lie in a box, or none if they are over `limit`."""
    rows, count = np.empty(limit + 1, np.int64), 0
    for i in range(axes.shape[1]):
        inside = True
        for a in range(3):
            inside &= (axes[a, i] >= low[a]) & (axes[a, i] < high[a])
        rows[count] = i
        count += inside
        if count > limit:
            return rows[:0]
    return rows[:count]


@TRANSFORMS.register_module()
@trusted()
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
@trusted()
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
        follow_points(results)
        axes = np.ascontiguousarray(results.get("grid_xyz", results["points"].coord.numpy()).T)
        low, high = axes.min(1), axes.max(1)
        for width in np.arange(self.size, self.step / 2, -self.step):
            window = np.array([width, width, self.size])
            start = low + np.maximum(high - low - window, 0) * np.random.rand(3)
            if len(rows := _rows_inside(axes, start, start + window, int(self.max_points))):
                return select_points(results, rows)
        return SuperpointSample(self.max_points)(results)  # Every window was too full, or empty.
