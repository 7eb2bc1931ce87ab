from typing import Any

import torch
from torch import Tensor, nn

from msta3d.kernels.norm_relu import Activation, is_fusable, norm_relu
from msta3d.kernels.precision import wants_int16
from msta3d.kernels.sparse_conv.cpu_products import Pairs, correlate, multiply
from msta3d.kernels.voxel_grid import Rules


def _pairs(rules: Rules, backward: bool = False) -> Pairs:
    table = rules.reverse if backward and rules.reverse is not None else rules.table
    key = "numba" if table is rules.table else "numba reverse"
    if key not in rules.cache:
        rules.cache[key] = Pairs.of(table)
    return rules.cache[key]


class _Convolution(torch.autograd.Function):
    """Keeps only its input. The activation is cheap, and is computed again for the gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, residual: Tensor | None, *rest: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rules, ctx.int16, ctx.before, norm = rest[:4]
        x = ctx.before(x) if ctx.before else x
        pairs = _pairs(ctx.rules)
        return multiply(x, weight, pairs, int16=ctx.int16, initial=residual, norm=norm)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        x, weight, grad = (tensor.contiguous() for tensor in (*ctx.saved_tensors, grad))
        rules = ctx.rules
        needs, grad_x, grad_weight, grad_norm = ctx.needs_input_grad, None, None, []
        if needs[1]:
            active = ctx.before(x) if ctx.before else x
            grad_weight = correlate(active, grad, _pairs(rules), len(weight))
            del active
        if needs[0] or ctx.before:
            options = dict(flip=True, mirror=rules.reverse is None, int16=ctx.int16)
            grad_x = multiply(grad, weight, _pairs(rules, backward=True), **options)
            if ctx.before:
                grad_x, *grad_norm = ctx.before.backward(x, grad_x)
        return grad_x, grad_weight, grad if needs[2] else None, *[None] * 4, *grad_norm


def convolve(
    x: Tensor,
    weight: Tensor,
    rules: Rules,
    before: nn.Module | None = None,
    residual: Tensor | None = None,
    after: nn.Module | None = None,
) -> Tensor:
    """Convolve with the numba kernels, fused with what `sparse_conv` puts around it.

    The result is float32. Under `int16_products` or autocast, the factors are rounded to int16.
    """
    x, first, last, affine = x.float(), None, None, []
    if before is not None and is_fusable(x, before, weight.shape[1]):
        first, affine = Activation(x, before), [before.weight, before.bias]
    elif before is not None:
        x = norm_relu(x, before).float()
    fixed = after is not None and not (after.training or torch.is_grad_enabled())
    if fixed and is_fusable(x, after, weight.shape[2]):
        last, after = Activation(x, after).terms, None
    residual = None if residual is None else residual.float()
    int16 = wants_int16(x)
    out = _Convolution.apply(x, weight.float(), residual, rules, int16, first, last, *affine)
    return out if after is None else norm_relu(out, after)
