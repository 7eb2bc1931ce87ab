import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.structures.trust import trusted


@TRANSFORMS.register_module()
@trusted()
class WeighSuperpoints(BaseTransform):
    """Makes large superpoints count for more in the mask losses, as they do in the metrics.

    It follows `PackSuperpointInputs`, and gives the targets the metainfo `mask_columns`, in which
    a superpoint of n points stands `ceil(sqrt(n / unit))` times.

    Args:
        unit: The most points that count once.
    """

    def __init__(self, unit: int = 16) -> None:
        self.unit = unit

    def transform(self, results: dict) -> dict:
        sample = results["data_samples"]
        repeats = (sample.superpoints.fine.bincount() / self.unit).sqrt().ceil().long()
        sample.gt_instances_3d.set_metainfo(dict(mask_columns=torch.repeat_interleave(repeats)))
        return results
