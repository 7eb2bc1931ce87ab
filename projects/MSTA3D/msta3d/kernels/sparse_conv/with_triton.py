from typing import Any

import torch
from torch import Tensor
from triton import JITFunction, cdiv

from msta3d.kernels.precision import product_dtype
from msta3d.kernels.sparse_conv import triton_kernels
from msta3d.kernels.voxel_grid import Rules
from msta3d.structures.errors import InputError

ROWS = 64  # Voxels to a tile.
_PROGRAMS = 2048  # The weight gradient splits its rows until so many programs fill the GPU.
_OPTIONS = dict(enable_fp_fusion=True)  # Triton 3.9 warns unless this is stated.


def constants(offsets: int, in_channels: int, out_channels: int) -> dict:
    """Return what both kernels are compiled for. Tiles divide the widths as far as they can."""
    tile_in, tile_out = (
        next(tile for tile in (64, 32, 16) if -width % tile < 16)
        for width in (in_channels, out_channels)
    )
    precision = "tf32" if torch.backends.cuda.matmul.allow_tf32 else "ieee"
    sizes = dict(K=offsets, C_IN=in_channels, C_OUT=out_channels, ROWS=ROWS)
    return dict(sizes, TILE_IN=tile_in, TILE_OUT=tile_out, PRECISION=precision)


def _convolve(x: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    size, fixed = table.shape[1], constants(*weight.shape)
    out = x.new_empty(size, weight.shape[2])
    grid = cdiv(size, ROWS), cdiv(fixed["C_OUT"], fixed["TILE_OUT"])
    with torch.cuda.device_of(x):
        triton_kernels.convolve[grid](
            x, weight.to(x.dtype).contiguous(), table.contiguous(), out, size, **fixed, **_OPTIONS
        )
    return out


def _weight_gradient(x: Tensor, grad: Tensor, table: Tensor) -> Tensor:
    (offsets, size), widths = table.shape, (x.shape[1], grad.shape[1])
    fixed = constants(offsets, *widths)
    tiles = cdiv(widths[0], fixed["TILE_IN"]) * cdiv(widths[1], fixed["TILE_OUT"])
    parts = max(1, min(size // (4 * ROWS), _PROGRAMS // (offsets * tiles)))
    out = x.new_empty(parts, offsets, *widths, dtype=torch.float32)
    with torch.cuda.device_of(x):
        triton_kernels.weight_gradient[offsets, tiles, parts](
            x, grad, table.contiguous(), out, size, **fixed, **_OPTIONS
        )
    return out.sum(0)


class _Convolution(torch.autograd.Function):
    """Narrows the weight itself, so that its gradient, a long sum, never passes through float16."""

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
        if ctx.needs_input_grad[0] and rules.reverse is None:
            grad_x = _convolve(grad, weight.flip(0).mT, rules.table)
        elif ctx.needs_input_grad[0]:
            grad_x = _convolve(grad, weight.mT, rules.reverse)
        if ctx.needs_input_grad[1]:
            grad_weight = _weight_gradient(x, grad, rules.table)
        return grad_x, grad_weight, None


def convolve(x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
    """Convolve with the Triton kernels, in float32, float16 or bfloat16, with no host wait."""
    if not x.is_cuda and isinstance(triton_kernels.convolve, JITFunction):
        raise InputError(f"the convolution back end 'triton' needs a GPU, not '{x.device}'")
    return _Convolution.apply(x.to(product_dtype(x)).contiguous(), weight, rules)
