"""Large CPU arrays that are cheap to touch for the first time.

On Linux numpy asks for huge pages and torch does not. With small ones, the page faults of a new
array can take longer than the pass that fills it.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor


def empty_floats(*shape: int) -> Tensor:
    """Return uninitialised float32 that starts on a cache line, so that no vector straddles two."""
    flat = np.empty(math.prod(shape) + 16, np.float32)
    skip = -(flat.ctypes.data // 4) % 16
    return torch.from_numpy(flat[skip : skip - 16].reshape(shape))


class _JoinColumns(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.widths = left.shape[1], right.shape[1]
        return torch.cat([left, right], 1, out=empty_floats(len(left), sum(ctx.widths)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return grad.split(ctx.widths, 1)


def is_cpu_float(x: Tensor) -> bool:
    """Return whether `x` is what the numba kernels take: float32 on the CPU."""
    return x.is_cpu and x.dtype == torch.float32


def join_columns(left: Tensor, right: Tensor) -> Tensor:
    """Return (V, A + B) from (V, A) and (V, B).

    On a CPU, `left` then lies within the result, so a backward pass that needs both keeps its
    values once. Neither may be changed in place after that.
    """
    if not is_cpu_float(left):
        return torch.cat([left, right], 1)
    joined = _JoinColumns.apply(left, right)
    left.data = joined.data[:, : left.shape[1]]
    return joined
