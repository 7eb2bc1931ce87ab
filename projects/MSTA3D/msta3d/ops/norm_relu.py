"""BatchNorm and ReLU over rows, fused on a CPU, where they are bound by memory."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor, nn

from msta3d.ops.jit import kernel
from msta3d.ops.threads import run_parallel

# The kernels read flat arrays in runs of RUN rows, against per-channel values repeated as often,
# so that their loops vectorise at any width. A thread takes CHUNK runs at a time.
RUN, CHUNK = 16, 32


@kernel(inline="always")
def _repeat(values: np.ndarray) -> np.ndarray:
    out = np.empty((RUN, len(values)), np.float32)
    out[:] = values
    return out.ravel()


@kernel(inline="always")
def _chunks(size: int, width: int) -> int:
    return -(-size // (width * CHUNK))


@kernel(inline="always")
def _runs(chunk: int, size: int, width: int) -> range:
    return range(chunk * width * CHUNK, min(size, (chunk + 1) * width * CHUNK), width)


@kernel()
def _totals(partial: np.ndarray) -> np.ndarray:
    """Add up (chunks, 2, RUN * C) to (2, C) in float64, in an order that no thread count alters."""
    totals = np.zeros((2, partial.shape[2] // RUN))
    for chunk in partial.reshape(-1, 2, RUN, totals.shape[1]):
        for side in range(2):
            for row in chunk[side]:
                for c in range(len(row)):
                    totals[side, c] += row[c]
    return totals


@kernel(parallel=True, fastmath={"contract"})
def _moments(x: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Sum x - origin and its square. An origin among the rows keeps the variance accurate."""
    origin = _repeat(origin)
    partial = np.empty((_chunks(len(x), len(origin)), 2, len(origin)), np.float32)
    for chunk in prange(len(partial)):
        first, second = partial[chunk, 0], partial[chunk, 1]
        first[:], second[:] = 0, 0
        for at in _runs(np.int64(chunk), len(x), len(origin)):
            run = x[at : at + len(origin)]
            for i in range(len(run)):
                first[i] += run[i] - origin[i]
                second[i] += (run[i] - origin[i]) ** 2
    return _totals(partial)


@kernel(parallel=True, fastmath={"contract"})
def _apply(
    x: np.ndarray, mean: np.ndarray, scale: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    mean, scale, bias = _repeat(mean), _repeat(scale), _repeat(bias)
    for chunk in prange(_chunks(len(x), len(mean))):
        for at in _runs(np.int64(chunk), len(x), len(mean)):
            run, target = x[at : at + len(mean)], out[at : at + len(mean)]
            for i in range(len(run)):
                value = (run[i] - mean[i]) * scale[i] + bias[i]
                target[i] = np.float32(0) if value < 0 else value  # NaN stays NaN.


@kernel(parallel=True, fastmath={"contract"})
def _gradient_sums(x: np.ndarray, y: np.ndarray, grad: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Sum the gradient that passes the ReLU, and its product with x - mean."""
    mean = _repeat(mean)
    partial = np.empty((_chunks(len(x), len(mean)), 2, len(mean)), np.float32)
    for chunk in prange(len(partial)):
        first, second = partial[chunk, 0], partial[chunk, 1]
        first[:], second[:] = 0, 0
        for at in _runs(np.int64(chunk), len(x), len(mean)):
            run, ys, grads = x[at : at + len(mean)], y[at:], grad[at:]
            for i in range(len(run)):
                passed = grads[i] * np.float32(ys[i] > 0)
                first[i] += passed
                second[i] += passed * (run[i] - mean[i])
    return _totals(partial)


@kernel(parallel=True, fastmath={"contract"})
def _input_gradient(
    x: np.ndarray, y: np.ndarray, grad: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    mean, scale = _repeat(terms[0]), _repeat(terms[1])
    offset, slope = _repeat(terms[2]), _repeat(terms[3])
    for chunk in prange(_chunks(len(x), len(mean))):
        for at in _runs(np.int64(chunk), len(x), len(mean)):
            run, ys, grads, target = x[at : at + len(mean)], y[at:], grad[at:], out[at:]
            for i in range(len(run)):
                passed = grads[i] * np.float32(ys[i] > 0)
                target[i] = scale[i] * (passed - offset[i] - slope[i] * (run[i] - mean[i]))


class _NormReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, fit: bool) -> Tensor:
        x = x.contiguous()
        if fit:
            first, second = run_parallel(_moments, x.view(-1), x[0]) / len(x)
            mean = x[0] + torch.from_numpy(first).float()
            var = torch.from_numpy(np.maximum(second - first**2, 0)).float()
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(var * (len(x) / (len(x) - 1)), norm.momentum)
            norm.num_batches_tracked.add_(1)
        else:
            mean, var = norm.running_mean.clone(), norm.running_var
        inverse_std, y = (var + norm.eps).rsqrt(), torch.empty_like(x)
        scale = weight * inverse_std
        run_parallel(_apply, x.view(-1), mean, scale, bias, y.view(-1))
        ctx.save_for_backward(x, y, mean, scale, inverse_std)
        ctx.share = 1 / len(x) if fit else 0  # Stored statistics do not depend on x.
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        x, y, mean, scale, inverse_std = ctx.saved_tensors
        flat = x.view(-1), y.view(-1), grad.reshape(-1)
        total, moment = torch.from_numpy(run_parallel(_gradient_sums, *flat, mean)).float()
        grad_weight, grad_x = moment * inverse_std, torch.empty_like(x)
        terms = torch.stack([mean, scale, total * ctx.share, grad_weight * inverse_std * ctx.share])
        run_parallel(_input_gradient, *flat, terms, grad_x.view(-1))
        return grad_x, grad_weight, total, None, None


def norm_relu(x: Tensor, norm: nn.Module) -> Tensor:
    """Return `relu(norm(x))` for rows (V, C).

    One row has no batch statistics, so BatchNorm then uses its stored ones, also in training.
    """
    if type(norm) is not nn.BatchNorm1d or not (norm.affine and norm.track_running_stats):
        return norm(x).relu_()
    fit = norm.training and len(x) > 1
    if x.device.type == "cpu" and x.dtype == torch.float32 and norm.momentum is not None:
        return _NormReLU.apply(x, norm.weight, norm.bias, norm, fit)
    if fit:
        return norm(x).relu_()
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(x, *statistics, norm.weight, norm.bias, eps=norm.eps).relu_()
