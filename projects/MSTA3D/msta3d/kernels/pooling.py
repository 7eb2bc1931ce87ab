"""Rows summed by index and rows read by index: each is the other's gradient."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msta3d.kernels.buffers import empty_floats, is_cpu_float
from msta3d.kernels.jit import kernel
from msta3d.kernels.threads import as_array

BACKENDS = ("numba", "torch_scatter", "torch")


@cache
def _has_scatter() -> bool:
    try:
        import_module("torch_scatter")
    except (ImportError, OSError, RuntimeError):  # It is absent, or built for another torch.
        return False
    return True


def pooling_backend(device: torch.device, backend: str = "auto") -> str:
    """Resolve "auto" to the back end for a device, and check any other name."""
    if backend in BACKENDS:
        return backend
    if backend != "auto":
        raise ValueError(f"pooling back end '{backend}' is not 'auto' or one of {BACKENDS}")
    if device.type == "cpu":
        return "numba"
    return "torch_scatter" if device.type == "cuda" and _has_scatter() else "torch"


@kernel()
def _sum_rows(rows: np.ndarray, index: np.ndarray, size: int) -> np.ndarray:
    out = np.zeros((size, rows.shape[1]), rows.dtype)
    for i in range(len(index)):
        if not 0 <= index[i] < size:
            raise IndexError("a row's group is out of range")
        source, target = rows[i], out[index[i]]
        for c in range(len(source)):
            target[c] += source[c]
    return out


def _select(rows: Tensor, index: Tensor) -> Tensor:
    out = empty_floats(len(index), *rows.shape[1:]) if is_cpu_float(rows) else None
    return torch.index_select(rows.detach(), 0, index, out=out)


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, size: int) -> Tensor:
        if len(rows) != len(index):
            raise ValueError(f"{len(index)} group ids for {len(rows)} rows")
        ctx.index = index
        return torch.from_numpy(_sum_rows(as_array(rows), as_array(index), size))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return _select(grad, ctx.index), None, None


class _TakeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.size = index, len(rows)
        return _select(rows, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return sum_rows(grad, ctx.index, ctx.size), None


def take_rows(rows: Tensor, index: Tensor) -> Tensor:
    """Return `rows[index]`, (N, C), from `rows` (G, C), with a fast gradient."""
    return _TakeRows.apply(rows, index)


def sum_rows(rows: Tensor, index: Tensor, size: int, backend: str = "auto") -> Tensor:
    """Sum `rows` (N, C) by `index` (N,) in [0, size), to (size, C) in float32 or wider."""
    rows = rows.to(torch.promote_types(rows.dtype, torch.float32))  # float16 sums overflow
    backend = pooling_backend(rows.device, backend)
    if backend == "numba":
        return _SumRows.apply(rows, index, size)
    if backend == "torch_scatter":
        from torch_scatter import scatter_sum

        return scatter_sum(rows, index, dim=0, dim_size=size)
    return rows.new_zeros(size, rows.shape[1]).index_add_(0, index, rows)


def mean_rows(rows: Tensor, index: Tensor, size: int, backend: str = "auto") -> Tensor:
    """Average as `sum_rows` sums. A group without rows gets zeros."""
    counts = sum_rows(rows.new_ones(len(rows), 1), index, size, backend)
    return sum_rows(rows, index, size, backend) / counts.clamp(min=1)


@kernel()
def _bounds(xyz: np.ndarray, index: np.ndarray, size: int) -> np.ndarray:
    out = np.empty((size, 6), xyz.dtype)
    out[:, :3], out[:, 3:] = np.inf, -np.inf
    for i in range(len(index)):
        if 0 <= index[i] < size:
            box = out[index[i]]
            for c in range(3):
                box[c], box[c + 3] = min(box[c], xyz[i, c]), max(box[c + 3], xyz[i, c])
    return out


def group_bounds(xyz: Tensor, index: Tensor, size: int) -> Tensor:
    """Return each group's minimum and maximum corners, (size, 6).

    Args:
        xyz: Positions, (N, 3).
        index: Each point's group, (N,), in [0, size), or -1 for none.
        size: The number of groups. One without points has infinite corners.
    """
    if xyz.device.type == "cpu":
        return torch.from_numpy(_bounds(as_array(xyz), as_array(index), size))
    signed = torch.cat([xyz, -xyz], 1)
    low = signed.new_full((size + 1, 6), torch.inf)
    low.scatter_reduce_(0, (index + 1)[:, None].expand_as(signed), signed, "amin")
    return torch.cat([low[1:, :3], -low[1:, 3:]], 1)
