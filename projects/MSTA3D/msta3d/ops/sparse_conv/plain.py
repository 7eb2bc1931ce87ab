from typing import Any

import torch
from torch import Tensor

from msta3d.ops.voxel_grid import Rules


def _pairs(rules: Rules) -> list[tuple[Tensor, Tensor]]:
    """Return the input rows and output rows that each offset connects."""
    if "pairs" not in rules.cache:
        present = rules.table >= 0
        counts = present.sum(1).tolist()
        sources, targets = rules.table[present].long(), present.nonzero()[:, 1].contiguous()
        rules.cache["pairs"] = list(zip(sources.split(counts), targets.split(counts), strict=True))
    return rules.cache["pairs"]


class _Convolution(torch.autograd.Function):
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


def convolve(x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
    """Convolve by gather, matrix product and scatter, on any device."""
    # Under autocast a product comes out in a narrower type; an empty one tells which.
    dtype = (x[:0] @ weight[0].detach()).dtype
    return _Convolution.apply(x.to(dtype), weight.to(dtype), rules)
