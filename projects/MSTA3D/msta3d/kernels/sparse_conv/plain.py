"""The convolution in plain torch, for any device.

A CPU goes offset by offset over the pairs that exist. Listing those would make the host wait for
a GPU, which instead gathers whole neighbourhoods, zeros included, for one large product.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from msta3d.kernels.precision import product_dtype
from msta3d.kernels.voxel_grid import Rules

GATHERED = 1 << 26  # The most values gathered at a time.


def _pairs(rules: Rules) -> list[tuple[Tensor, Tensor]]:
    """Return the input rows and output rows that each offset connects."""
    if "pairs" not in rules.cache:
        present = rules.table >= 0
        counts = present.sum(1).tolist()
        sources, targets = rules.table[present].long(), present.nonzero()[:, 1].contiguous()
        rules.cache["pairs"] = list(zip(sources.split(counts), targets.split(counts), strict=True))
    return rules.cache["pairs"]


class ByOffset(torch.autograd.Function):
    """Gathers again in the backward pass; autograd would keep every gathered copy."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rules = rules
        out = x.new_zeros(rules.table.shape[1], weight.shape[2])
        for matrix, (source, target) in zip(weight, _pairs(rules), strict=True):
            out.index_add_(0, target, x.index_select(0, source) @ matrix)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        x, weight = ctx.saved_tensors
        grad_x, grad_weight = torch.zeros_like(x), torch.empty_like(weight)
        for k, (source, target) in enumerate(_pairs(ctx.rules)):
            rows = grad.index_select(0, target)
            grad_x.index_add_(0, source, rows @ weight[k].T)
            grad_weight[k] = x.index_select(0, source).T @ rows
        return grad_x, grad_weight, None


def _neighbourhoods(x: Tensor, table: Tensor) -> Iterator[Tensor]:
    """Yield what the output rows read, a part (V, K * C) at a time."""
    padded, width = F.pad(x, (0, 0, 1, 0)), len(table) * x.shape[1]
    for part in table.T.split(GATHERED // width):
        yield padded.index_select(0, part.flatten() + 1).view(len(part), width)


class ByNeighbourhood(torch.autograd.Function):
    """The backward pass gathers the output's gradient once, for both of its products."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rules = rules
        return torch.cat([part @ weight.flatten(0, 1) for part in _neighbourhoods(x, rules.table)])

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (x, weight), rules = ctx.saved_tensors, ctx.rules
        table = rules.table.flip(0) if rules.reverse is None else rules.reverse
        back, grad_x, start = weight.mT.flatten(0, 1), torch.empty_like(x), 0
        grad_back = torch.zeros_like(back)
        for part in _neighbourhoods(grad, table):
            rows = slice(start, start := start + len(part))
            grad_x[rows] = part @ back
            grad_back.addmm_(part.T, x[rows])
        return grad_x, grad_back.unflatten(0, (len(weight), -1)).mT, None


def convolve(x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
    """Convolve by gathering and matrix products."""
    dtype, method = product_dtype(x), ByOffset if x.is_cpu else ByNeighbourhood
    return method.apply(x.to(dtype), weight.to(dtype), rules)
