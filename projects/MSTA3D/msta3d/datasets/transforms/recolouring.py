import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.structures.scan import GREY
from msta3d.structures.trust import trusted


@TRANSFORMS.register_module()
@trusted()
class RandomRecolouring(BaseTransform):
    """Changes colours in 0..255 as another camera would, or drops them as some scanners do.

    Args:
        drop_prob: How often every point becomes the grey that stands for missing colour.
        contrast: The least and greatest factor on the differences from the mean colour.
        shift_std: The deviation of the shift of each channel.
    """

    def __init__(
        self, drop_prob: float = 0.15, contrast: tuple = (0.7, 1.3), shift_std: float = 10.0
    ) -> None:
        self.drop_prob, self.contrast, self.shift_std = drop_prob, contrast, shift_std

    def transform(self, results: dict) -> dict:
        colour = results["points"].tensor.numpy()[:, 3:6]
        if np.random.rand() < self.drop_prob or (colour == GREY).all():
            colour[:] = GREY
            return results
        factor, shift = np.random.uniform(*self.contrast), np.random.normal(0, self.shift_std, 3)
        shift += (1 - factor) * colour[::16].mean(0)
        colour[:] = (np.float32(factor) * colour + shift.astype(np.float32)).clip(0, 255)
        return results
