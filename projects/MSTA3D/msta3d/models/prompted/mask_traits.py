from dataclasses import dataclass

import torch
from torch import Tensor

from msta3d.kernels.pooling import group_bounds
from msta3d.structures.prompts import EncodedScan

LOOK_DIMS = 15


@dataclass(frozen=True, eq=False)
class MaskTraits:
    """What the points under Q masks are like. A backbone may well ignore colour and size.

    Attributes:
        feats: The mean backbone feature, (Q, C).
        centres: The mean position, (Q, 3).
        boxes: The minimum and maximum corners, (Q, 6).
        look: Values that no turn about z changes, (Q, 15): the log of the length, width and
            height; the bottom, middle and top above the floor; the colour, its difference from
            grey and its spread.
    """

    feats: Tensor
    centres: Tensor
    boxes: Tensor
    look: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, scan: EncodedScan, scores: Tensor) -> "MaskTraits":
        """Describe the superpoints with positive `scores`, (Q, S), or else a row's best."""
        members = (scores > 0).scatter_(1, scores.argmax(1, keepdim=True), True)
        weights = members * scan.sizes
        weights /= weights.sum(1, keepdim=True)
        means, squares, product = (weights @ scan.means).split([6, 6, 1], 1)
        variances = (squares - means.square()).clamp(min=0)
        x, y, z = variances[:, :3].T
        gap = torch.hypot((x - y) / 2, product[:, 0] - means[:, 0] * means[:, 1])
        axes = torch.stack([(x + y) / 2 + gap, (x + y) / 2 - gap, z], 1).clamp(min=0)
        masks, rows = members.nonzero().T
        boxes = group_bounds(scan.bounds[rows].view(-1, 3), masks.repeat_interleave(2), len(scores))
        heights = torch.stack([boxes[:, 2], means[:, 2], boxes[:, 5]], 1)
        heights -= weights @ scan.floor[:, None]
        colour = means[:, 3:]
        tint, spread = colour - colour.mean(1, keepdim=True), variances[:, 3:].sqrt()
        look = [((12 * axes).sqrt() + 0.05).log(), heights, 2 * colour, 6 * tint, 3 * spread]
        return cls(weights @ scan.feats, means[:, :3], boxes, torch.cat(look, 1))
