"""The targets' masks on the host, where lists of unknown length are made without a wait."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmengine.structures import InstanceData
from torch import Tensor


def prepare_transfer(preprocessor: BaseDataPreprocessor, args: tuple) -> None:
    """Before the data preprocessor moves a batch, keep the masks as arrays, which it leaves here.

    Its copies also stop waiting, as those of `to_device`.
    """
    if preprocessor.device.type == "cpu" or not args:
        return
    preprocessor._non_blocking = preprocessor.device.type != "mps"
    for sample in args[0].get("data_samples") or ():
        targets: Any = getattr(sample, "gt_instances_3d", ())
        if "superpoint_masks" in targets and targets.superpoint_masks.is_cpu:
            targets.host_masks = targets.superpoint_masks.numpy()


def host_masks(targets: InstanceData) -> Tensor:
    """Return `superpoint_masks`, (I, S), on the host. Without `prepare_transfer`, it waits."""
    if "host_masks" in targets:
        return torch.from_numpy(targets.host_masks)
    return targets.superpoint_masks.cpu()
