from typing import Any

import torch
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from msta3d.kernels.linear import Linear
from msta3d.kernels.norm_relu import norm_relu
from msta3d.kernels.sparse_conv.dispatch import sparse_conv
from msta3d.kernels.voxel_grid import Rules


class SparseConv(nn.Module):
    """A sparse convolution without bias. Its weight is (offsets, in, out) on every back end."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, backend: str) -> None:
        super().__init__()
        self.backend = backend
        bound = (in_channels * kernel_size**3) ** -0.5
        weight = torch.empty(kernel_size**3, in_channels, out_channels)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))

    def forward(self, x: Tensor, rules: Rules, **fused: Any) -> Tensor:
        """Map (V_in, C_in) to (V_out, C_out). The keywords are those of `sparse_conv`."""
        return sparse_conv(x, self.weight, rules, self.backend, **fused)

    def extra_repr(self) -> str:
        return "offsets={}, in={}, out={}".format(*self.weight.shape)


class NormReLU(nn.Module):
    """A normalisation and a ReLU over voxel features, (V, C)."""

    def __init__(self, channels: int, norm_cfg: dict) -> None:
        super().__init__()
        self.norm = build_norm_layer(norm_cfg, channels)[1]

    def forward(self, x: Tensor) -> Tensor:
        return norm_relu(x, self.norm)


class NormConv(nn.Module):
    """Normalisation, ReLU and convolution, in that order."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int, norm_cfg: dict, backend: str
    ) -> None:
        super().__init__()
        self.act = NormReLU(in_channels, norm_cfg)
        self.conv = SparseConv(in_channels, out_channels, kernel_size, backend)

    def forward(self, x: Tensor, rules: Rules, **fused: Any) -> Tensor:
        """Map (V_in, C_in) to (V_out, C_out). The keywords are those of `sparse_conv`."""
        return self.conv(x, rules, before=self.act.norm, **fused)


class ResidualBlock(nn.Module):
    """Two 3x3x3 convolutions, plus the input or its projection."""

    def __init__(self, in_channels: int, out_channels: int, norm_cfg: dict, backend: str) -> None:
        super().__init__()
        self.first = NormConv(in_channels, out_channels, 3, norm_cfg, backend)
        self.second = NormConv(out_channels, out_channels, 3, norm_cfg, backend)
        same = in_channels == out_channels
        self.skip = nn.Identity() if same else Linear(in_channels, out_channels, bias=False)

    def forward(self, x: Tensor, rules: Rules) -> Tensor:
        """Map (V, C_in) to (V, C_out)."""
        # The middle norm joins the second convolution in training, which then keeps one array
        # for both, and the first in inference, which applies it to rows still in the cache.
        if torch.is_grad_enabled():
            return self.second(self.first(x, rules), rules, residual=self.skip(x))
        middle = self.first(x, rules, after=self.second.act.norm)
        return self.second.conv(middle, rules, residual=self.skip(x))
