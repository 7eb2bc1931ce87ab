"""Clicks, boxes and masks as prompts. `xyz` is (N, 3), and `superpoints` (N,) counts from 0."""

import torch
from torch import Tensor

from msta3d.structures.prompts import Prompt


def mask_prompt(xyz: Tensor, superpoints: Tensor, masks: Tensor, kind: str = "mask") -> Prompt:
    """Mark the points of K masks, (K, N) bool. None may be empty."""
    sizes = torch.bincount(superpoints)
    rows = [mask.nonzero()[:, 0] for mask in masks]
    marks = [torch.bincount(superpoints[r], minlength=len(sizes)) / sizes for r in rows]
    boxes = [torch.cat(xyz[r].aminmax(dim=0)) for r in rows]
    return Prompt(kind, marks=torch.stack(marks), boxes=torch.stack(boxes))


def box_prompt(xyz: Tensor, superpoints: Tensor, corners: Tensor) -> Prompt:
    """Mark the points inside K boxes, given by their corners, (K, 6). None may be empty."""
    masks = torch.ones(len(corners), len(xyz), dtype=torch.bool, device=xyz.device)
    for axis, values in enumerate(xyz.T.contiguous()):
        masks &= (values >= corners[:, axis, None]) & (values <= corners[:, 3 + axis, None])
    return mask_prompt(xyz, superpoints, masks, "box")


def click_prompt(xyz: Tensor, superpoints: Tensor, rows: Tensor) -> Prompt:
    """Mark the superpoints of K points, `rows` (K,)."""
    marks = torch.nn.functional.one_hot(superpoints[rows], int(superpoints.max()) + 1)
    return Prompt("click", marks=marks.float(), boxes=xyz[rows].repeat(1, 2))
