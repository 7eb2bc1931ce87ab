"""Boxes. Inside the model one is its minimum and maximum corners, (..., 6)."""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet3d.structures import DepthInstance3DBoxes
from torch import Tensor

from msta3d.kernels.pooling import group_bounds
from msta3d.structures.frame import Frame
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.sparse_masks import SparseMasks


def mask_corners(masks: SuperpointMasks | SparseMasks, xyz: Tensor) -> Tensor:
    """Return the box (I, 6) around each mask's points, `xyz` (N, 3). No mask may be empty."""
    table = SparseMasks.of(masks).table
    bounds = group_bounds(xyz, masks.superpoints, table.shape[1])
    instances, superpoints = map(masks.superpoints.new_tensor, table.nonzero())
    return group_bounds(bounds[superpoints].view(-1, 3), instances.repeat_interleave(2), len(masks))


def depth_boxes(corners: Tensor, shift: Sequence[float]) -> DepthInstance3DBoxes:
    """Return boxes (I, 6) as mmdet3d holds them, moved by `shift` (3,)."""
    low, high = corners.chunk(2, 1)
    boxes = torch.cat([(low + high) / 2 + corners.new_tensor(shift), high - low], 1)
    return DepthInstance3DBoxes(boxes, box_dim=6, with_yaw=False, origin=(0.5, 0.5, 0.5))


def turned_boxes(result: Segmentation, frame: Frame) -> DepthInstance3DBoxes:
    """Return a result's upright boxes as mmdet3d holds them, in the coordinates of `frame`."""
    assert result.centre is not None
    values = np.c_[frame.to_model(result.centre), result.size, result.heading]
    return DepthInstance3DBoxes(values, origin=(0.5, 0.5, 0.5))
