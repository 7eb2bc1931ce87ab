"""Means of rows under learned weights, in one pass over them on a CPU."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from msta3d.kernels.buffers import empty_floats, is_cpu_float
from msta3d.kernels.jit import kernel
from msta3d.kernels.pooling import pooling_backend, sum_rows
from msta3d.kernels.threads import as_array

# Bounded scores keep the sums finite without a pass for each group's maximum.
BOUND, LEAST_TOTAL = 10.0, 1e-6


@kernel(fastmath={"contract"})
def _sums(rows: np.ndarray, index: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        group, weight = np.uint64(index[i]), weights[i]
        for c in range(rows.shape[1]):
            out[group, c] += weight * rows[i, c]


@kernel(fastmath={"contract", "reassoc"})
def _gradients(
    rows: np.ndarray,
    index: np.ndarray,
    weights: np.ndarray,
    free: np.ndarray,
    vector: np.ndarray,
    means: np.ndarray,
    grad: np.ndarray,
    grad_rows: np.ndarray,
    grad_scores: np.ndarray,
) -> None:
    """`grad` is that of the means, divided by the groups' total weights."""
    for i in range(len(rows)):
        group, weight, slope = np.uint64(index[i]), weights[i], np.float32(0)
        for c in range(len(vector)):
            slope += grad[group, c] * (rows[i, c] - means[group, c])
        grad_scores[i] = slope = slope * weight * np.float32(free[i])
        for c in range(len(vector)):
            grad_rows[i, c] = weight * grad[group, c] + slope * vector[c]


def _weigh(rows: Tensor, vector: Tensor, index: Tensor, size: int, backend: str) -> tuple:
    """Return each row's score and weight, (N, 1), and each group's total weight, (size, 1)."""
    scores = F.linear(rows, vector).float()
    weights = scores.clamp(-BOUND, BOUND).exp()
    return scores, weights, sum_rows(weights, index, size, backend).clamp(min=LEAST_TOTAL)


class _SoftmaxMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, vector: Tensor, index: Tensor, size: int) -> Tensor:
        scores, weights, totals = _weigh(rows, vector, index, size, "numba")  # It checks `index`.
        means = rows.new_zeros(size, rows.shape[1])
        _sums(*map(as_array, (rows, index, weights[:, 0], means)))
        means /= totals
        free = scores[:, 0].abs() <= BOUND
        ctx.save_for_backward(rows, index, weights[:, 0], free, vector[0], means, totals)
        return means

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        *saved, totals = ctx.saved_tensors
        rows = saved[0]
        grad_rows, grad_scores = empty_floats(*rows.shape), rows.new_empty(len(rows))
        _gradients(*map(as_array, (*saved, grad / totals, grad_rows, grad_scores)))
        return grad_rows, grad_scores[None] @ rows, None, None


def softmax_mean_rows(
    rows: Tensor, vector: Tensor, index: Tensor, size: int, backend: str = "auto"
) -> Tensor:
    """Average as `mean_rows` does, under a softmax of each row's product with `vector` (1, C)."""
    if pooling_backend(rows.device, backend) == "numba" and is_cpu_float(rows):
        return _SoftmaxMean.apply(rows, vector, index, size)
    _, weights, totals = _weigh(rows, vector, index, size, backend)
    return sum_rows(rows * weights, index, size, backend) / totals
