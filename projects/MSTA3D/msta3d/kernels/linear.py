"""Linear layers on the sparse convolution's kernels.

torch's BLAS leaves AVX-512 unused on AMD processors, where these kernels are twice as fast. And it
has no int16 products.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.kernels.buffers import is_cpu_float
from msta3d.kernels.precision import INT16_WANTED, product_dtype
from msta3d.kernels.sparse_conv.cpu_kernels import AVX512, INT16, LANES
from msta3d.kernels.sparse_conv.cpu_products import Pairs, correlate, multiply

_LEAST_WORK = 1 << 22  # Below so many multiplications, the call costs more than it saves.
_LEAST_INT16 = 256  # With fewer channels, so does the rounding.


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pairs = Pairs.of(torch.arange(len(x), dtype=torch.int32)[None])
        initial = None if bias is None else bias[None]
        return multiply(x, weight[None], ctx.pairs, flip=True, int16=_rounds(x), initial=initial)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (x, weight), needs, grad = ctx.saved_tensors, ctx.needs_input_grad, grad.contiguous()
        return (
            multiply(grad, weight[None], ctx.pairs) if needs[0] else None,
            correlate(grad, x, ctx.pairs, 1)[0] if needs[1] else None,
            grad.sum(0) if needs[2] else None,
        )


def _rounds(x: Tensor) -> bool:
    return INT16 and INT16_WANTED.get() and x.shape[-1] >= _LEAST_INT16


def _gains(x: Tensor, weight: Tensor) -> bool:
    c_out, c_in = weight.shape
    large = (AVX512 or _rounds(x)) and c_out >= LANES and x.numel() * c_out >= _LEAST_WORK
    fits = large and is_cpu_float(x) and is_cpu_float(weight) and x.shape[-1] == c_in
    return fits and product_dtype(x) == torch.float32


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `F.linear(x, weight, bias)` for `x` (..., C_in) and `weight` (C_out, C_in)."""
    if not _gains(x, weight):
        return F.linear(x, weight, bias)
    return _Linear.apply(x.reshape(-1, x.shape[-1]), weight, bias).view(*x.shape[:-1], -1)


def row_products(x: Tensor, y: Tensor) -> Tensor:
    """Return `x @ y.mT`, (B, Q, S), for `x` (B, Q, D) and `y` (B, S, D)."""
    if not _gains(x[0], y[0]):
        return x @ y.mT
    return torch.stack([_Linear.apply(a, b, None) for a, b in zip(x, y, strict=True)])


class Linear(nn.Linear):
    """`nn.Linear` through `linear`."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
