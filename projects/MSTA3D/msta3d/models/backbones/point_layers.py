"""What PointNet, PointNet++ and Point Transformer share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from msta3d.kernels.linear import Linear, linear
from msta3d.kernels.pooling import take_rows
from msta3d.models.backbones.sparse_layers import NormReLU
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import max_groups

BATCH_NORM = dict(type="BN1d")


class SharedMLP(nn.Sequential):
    """Linear, normalisation and ReLU for each width, over rows (N, C)."""

    def __init__(
        self, in_channels: int, widths: Sequence[int], norm_cfg: dict, bias: bool = False
    ) -> None:
        super().__init__()
        self.out_channels = (in_channels, *widths)[-1]
        for a, b in pairwise((in_channels, *widths)):
            self.extend([Linear(a, b, bias), NormReLU(b, norm_cfg)])

    def joined(self, own: Tensor, shared: Tensor, index: Tensor) -> Tensor:
        """Apply it to `[own, shared[index]]`, multiplying each row of `shared` only once."""
        first: Any
        first, *layers = self
        x = linear(own, first.weight[:, : own.shape[1]], first.bias)
        if shared.shape[1]:
            x = take_rows(linear(shared, first.weight[:, own.shape[1] :]), index).add_(x)
        for layer in layers:
            x = layer(x)
        return x


class GroupPooling(nn.Module):
    """An MLP on [offset, feature] of each centre's `k` nearest points in a ball, then their max."""

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[int],
        norm_cfg: dict,
        k: int,
        radius: float = torch.inf,
    ) -> None:
        super().__init__()
        self.k, self.radius = k, radius
        self.mlp = SharedMLP(3 + in_channels, widths, norm_cfg)

    def forward(self, x: Tensor, cloud: Cloud, centres: Cloud) -> Tensor:
        """Map the features (N, C_in) of `cloud` to those of `centres`, (M, C_out)."""
        near = cloud.ball_query(centres, self.k, self.radius)
        offsets = cloud.offsets(near, centres).flatten(0, 1).to(x.dtype)
        return max_groups(self.mlp.joined(offsets, x, near.flatten()), self.k)
