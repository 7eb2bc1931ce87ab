import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.structures.trust import trusted


@TRANSFORMS.register_module()
@trusted()
class RandomBrightness(BaseTransform):
    """Adds one normal draw to each colour channel, then scales all three by one uniform draw.

    Args:
        shift_std: The deviation of the shifts, on the scale 0..255.
        scale_range: The least and greatest factor. Nothing is clipped.
    """

    def __init__(self, shift_std: float = 0.1, scale_range: tuple = (0.7, 1.3)) -> None:
        self.shift_std, self.scale_range = shift_std, scale_range

    def transform(self, results: dict) -> dict:
        colour = results["points"].tensor[:, 3:6]
        colour += colour.new_tensor(np.random.normal(0, self.shift_std, 3))
        colour *= np.random.uniform(*self.scale_range)
        return results


@TRANSFORMS.register_module()
@trusted()
class SymmetricColor(BaseTransform):
    """Maps colours from 0..255 to -1..1. mmdet3d's `NormalizePointsColor` gives half that range."""

    def transform(self, results: dict) -> dict:
        results["points"].tensor[:, 3:6].div_(127.5).sub_(1)
        return results
