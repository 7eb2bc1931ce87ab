"""BatchNorm and ReLU over rows, fused on a CPU, where they are bound by memory."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.kernels.buffers import empty_floats, is_cpu_float
from msta3d.kernels.jit import kernel
from msta3d.kernels.threads import as_array, run_tasks

# The kernels read flat arrays in runs of whole rows, about RUN values long, against per-channel
# terms repeated as often, so that their loops vectorise at any width. A task takes CHUNK runs.
RUN, CHUNK = 512, 64
_NOTHING = np.empty(0, np.float32)


@kernel(_nrt=False, fastmath={"contract"})
def _sums(
    begin: int, end: int, x: np.ndarray, grad: np.ndarray, terms: np.ndarray, partial: np.ndarray
) -> None:
    """Sum, per chunk, the gradient that passes the ReLU and its product with x - mean.

    Without a gradient, sum x - mean and its square.
    """
    width = terms.shape[1]
    for chunk in range(begin, end):
        first, second, start = partial[chunk, 0], partial[chunk, 1], chunk * width * CHUNK
        for at in range(start, min(len(x), start + width * CHUNK), width):
            run, grads = x[at : at + width], grad[at:]
            if len(grad):
                for i in range(len(run)):
                    centred = run[i] - terms[0, i]
                    passed = grads[i] * np.float32(centred * terms[1, i] + terms[2, i] > 0)
                    first[i] += passed
                    second[i] += passed * centred
            else:
                for i in range(len(run)):
                    centred = run[i] - terms[0, i]
                    first[i] += centred
                    second[i] += centred * centred


@kernel(_nrt=False, fastmath={"contract"})
def _apply(begin: int, end: int, x: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    """Write the activation, given the mean, scale and bias.

    Given also an offset and a slope, turn its gradient, which is in `out`, into that of x.
    """
    width = terms.shape[1]
    for at in range(begin * width * CHUNK, min(len(x), end * width * CHUNK), width):
        run, target = x[at : at + width], out[at:]
        if len(terms) == 3:
            for i in range(len(run)):
                value = (run[i] - terms[0, i]) * terms[1, i] + terms[2, i]
                target[i] = np.float32(0) if value < 0 else value  # NaN stays NaN.
        else:
            for i in range(len(run)):
                centred = run[i] - terms[0, i]
                passed = target[i] * np.float32(centred * terms[1, i] + terms[2, i] > 0)
                target[i] = terms[1, i] * (passed - terms[3, i] - terms[4, i] * centred)


def _repeat(terms: np.ndarray) -> np.ndarray:
    return np.tile(terms.astype(np.float32), -(-RUN // terms.shape[1]))


def _chunks(x: Tensor, repeated: np.ndarray) -> int:
    return -(-x.numel() // (repeated.shape[1] * CHUNK))


def _map(x: Tensor, terms: np.ndarray, out: Tensor) -> Tensor:
    repeated = _repeat(terms)
    run_tasks(_apply, _chunks(x, repeated), x.reshape(-1), repeated, out.view(-1))
    return out


def _totals(x: Tensor, grad: Tensor | None, terms: np.ndarray) -> np.ndarray:
    """Add up `_sums` to (2, C) in float64, in an order that no thread count alters."""
    repeated = _repeat(terms)
    partial = np.zeros((_chunks(x, repeated), 2, repeated.shape[1]), np.float32)
    flat = _NOTHING if grad is None else grad.view(-1)
    run_tasks(_sums, len(partial), x.reshape(-1), flat, repeated, partial)
    return partial.sum(0, np.float64).reshape(2, -1, x.shape[1]).sum(1)


class Activation:
    """One use of a BatchNorm and a ReLU. Making it updates the statistics of a training norm.

    Attributes:
        terms: The mean, scale and bias that the norm folds into, (3, C) float32.
    """

    def __init__(self, x: Tensor, norm: Any) -> None:
        mean, var = as_array(norm.running_mean), as_array(norm.running_var)
        self.share = 0.0  # Of each row in the statistics.
        if norm.training and len(x) > 1:
            origin, self.share = as_array(x[:1]), 1 / len(x)  # It keeps the variance accurate.
            first, second = _totals(x, None, origin) * self.share
            batch = origin[0] + first, np.maximum(second - first**2, 0)
            mean += norm.momentum * (batch[0] - mean)
            var += norm.momentum * (batch[1] / (1 - self.share) - var)
            norm.num_batches_tracked.add_(1)
            mean, var = batch
        self.inverse_std = (var + norm.eps) ** -0.5
        scale = as_array(norm.weight) * self.inverse_std
        self.terms = np.array([mean, scale, as_array(norm.bias)], np.float32)

    def __call__(self, x: Tensor) -> Tensor:
        """Return the activation of `x`, (V, C)."""
        return _map(x, self.terms, empty_floats(*x.shape))

    def backward(self, x: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
        """Turn the activation's gradient into that of `x` in place; add the weight's and bias's."""
        grad_bias, moment = _totals(x, grad, self.terms)
        grad_weight = moment * self.inverse_std
        more = grad_bias * self.share, grad_weight * self.inverse_std * self.share
        _map(x, np.array([*self.terms, *more]), grad)
        return grad, torch.from_numpy(grad_weight).float(), torch.from_numpy(grad_bias).float()


class _NormReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, activation: Any) -> Tensor:
        ctx.save_for_backward(x)
        ctx.activation = activation
        return activation(x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        own = empty_floats(*grad.shape).copy_(grad)
        return *ctx.activation.backward(*ctx.saved_tensors, own), None


def _is_batch_norm(norm: nn.Module) -> bool:
    """Subclasses and SyncBatchNorm do their own work, so only the very class counts."""
    return type(norm) is nn.BatchNorm1d and norm.affine and norm.track_running_stats


def is_fusable(x: Tensor, norm: Any, channels: int) -> bool:
    """Return whether an `Activation` can stand in for `norm` on `channels` of the type of `x`."""
    floats = _is_batch_norm(norm) and is_cpu_float(x) and is_cpu_float(norm.weight)
    return floats and norm.momentum is not None and norm.num_features == channels


def norm_relu(x: Tensor, norm: Any) -> Tensor:
    """Return `relu(norm(x))` for rows (V, C).

    One row has no batch statistics, so BatchNorm then uses its stored ones, also in training.
    """
    if is_fusable(x, norm, x.shape[1]):
        return _NormReLU.apply(x, norm.weight, norm.bias, Activation(x, norm))
    if not _is_batch_norm(norm) or len(x) > 1:
        return norm(x).relu_()
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(x, *statistics, norm.weight, norm.bias, eps=norm.eps).relu_()
