import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.per_point import select_points
from msta3d.ops.elastic import elastic_distortion


@TRANSFORMS.register_module()
class RandomRescan(BaseTransform):
    """Changes a scan as another pass of the scanner would: in its holes, density, drift and light.

    Follow it with `ComputeSuperpoints`, since those differ between two scans too.

    Args:
        holes: The largest share of the points that is lost in patches.
        thinning: The largest share of the others that is lost at random.
        drift: The deviation of a smooth displacement along each axis, in metres.
        exposure: The deviation of a smooth factor on the colours, which are in 0..255.
    """

    def __init__(
        self, holes: float = 0.2, thinning: float = 0.4, drift: float = 0.01, exposure: float = 0.15
    ) -> None:
        self.holes, self.thinning, self.drift, self.exposure = holes, thinning, drift, exposure

    def transform(self, results: dict) -> dict:
        xyz, colour = np.split(results["points"].tensor.numpy()[:, :6], 2, 1)
        centred = xyz - xyz.mean(0)
        cover, light, _ = _smooth_noise(centred, 0.2).T
        xyz += self.drift * _smooth_noise(centred, 0.3)
        if np.ptp(colour):  # Else it stands for a scan without colour.
            colour[:] = (colour * np.exp(self.exposure * light)[:, None]).clip(0, 255)
        rows = np.flatnonzero(cover >= np.quantile(cover, np.random.uniform(0, self.holes)))
        lost = int(np.random.uniform(0, self.thinning) * len(rows))
        return select_points(results, np.sort(np.random.permutation(rows)[lost:]))


def _smooth_noise(xyz: np.ndarray, granularity: float) -> np.ndarray:
    """Return three values of a deviation of about 1 for points around the origin, (N, 3)."""
    return elastic_distortion(xyz, granularity, 1 / 0.11) - xyz
