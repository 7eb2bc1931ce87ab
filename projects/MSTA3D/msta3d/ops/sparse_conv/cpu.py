from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from msta3d.ops.sparse_conv import cpu_kernels
from msta3d.ops.threads import run_parallel
from msta3d.ops.voxel_grid import Rules


def _convolve(x: Tensor, weight: Tensor, table: Tensor, mirror: bool = False) -> Tensor:
    out = x.new_empty(table.shape[1], weight.shape[2])
    run_parallel(cpu_kernels.convolve, x, weight, table, mirror, out)
    return out


def _pad_channels(x: Tensor, multiple: int) -> Tensor:
    missing = -x.shape[1] % multiple
    return F.pad(x, (0, missing)) if missing else x


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.rules = rules
        return _convolve(x, weight, rules.table)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (x, weight), rules, grad = ctx.saved_tensors, ctx.rules, grad.contiguous()
        grad_x = grad_weight = None
        if ctx.needs_input_grad[0]:
            mirror = rules.reverse is None
            grad_x = _convolve(grad, weight.mT, rules.table if mirror else rules.reverse, mirror)
        if ctx.needs_input_grad[1]:
            x, grad = _pad_channels(x, cpu_kernels.ROWS), _pad_channels(grad, cpu_kernels.LANES)
            padded = x.new_zeros(len(weight), x.shape[1], grad.shape[1])
            run_parallel(cpu_kernels.weight_gradient, x, grad, rules.table, padded)
            grad_weight = padded[:, : weight.shape[1], : weight.shape[2]]
        return grad_x, grad_weight, None


def convolve(x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
    """Convolve with the numba kernels, in float32."""
    return _Convolution.apply(x.float(), weight.float(), rules)
