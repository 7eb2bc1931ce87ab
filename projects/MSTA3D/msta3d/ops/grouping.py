"""Reductions over neighbourhoods: weighted sums, interpolation and maxima."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from msta3d.kernels.buffers import empty_floats, is_cpu_float
from msta3d.kernels.jit import kernel
from msta3d.kernels.threads import as_array, run_parallel
from msta3d.ops.cloud import Cloud

_SUMS = {"contract", "reassoc"}


@kernel(parallel=True, fastmath=_SUMS)
def _blend(values: np.ndarray, weights: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    step = np.uint64(values.shape[1] > 1)  # Unsigned indices need no check of their sign.
    for i in prange(len(out)):
        for j in range(len(index)):
            row = np.uint64(index[j, i])
            for g in range(np.uint64(out.shape[1])):
                weight = weights[j, i, g]
                for c in range(np.uint64(out.shape[2])):
                    out[i, g, c] += weight * values[row, g * step, c]


@kernel(fastmath=_SUMS)
def _blend_gradients(
    values: np.ndarray,
    weights: np.ndarray,
    index: np.ndarray,
    grad: np.ndarray,
    grad_values: np.ndarray,
    grad_weights: np.ndarray,
) -> None:
    step = np.uint64(values.shape[1] > 1)
    for i in range(len(grad)):
        for j in range(len(index)):
            row = np.uint64(index[j, i])
            for g in range(np.uint64(grad.shape[1])):
                weight, total = weights[j, i, g], np.float32(0)
                for c in range(np.uint64(grad.shape[2])):
                    total += grad[i, g, c] * values[row, g * step, c]
                    grad_values[row, g * step, c] += weight * grad[i, g, c]
                grad_weights[j, i, g] = total


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, index: Tensor) -> Tensor:
        low, high = index.aminmax()
        if low < 0 or high >= len(values):
            raise IndexError("a neighbour's row is out of range")
        ctx.save_for_backward(values, weights, index)
        out = values.new_zeros(*weights.shape[1:], values.shape[2])
        run_parallel(_blend, values, weights, index, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        values, weights, index = ctx.saved_tensors
        grads = torch.zeros_like(values), torch.empty_like(weights)
        _blend_gradients(*map(as_array, (values, weights, index, grad, *grads)))
        return *grads, None


def blend_rows(values: Tensor, weights: Tensor, index: Tensor) -> Tensor:
    """Sum each query's k rows of `values` by weights, which differ between G groups of channels.

    On a CPU no (k, M, G, C) tensor is made.

    Args:
        values: (N, G, C), or (N, 1, C) for values that all groups share.
        weights: (k, M, G).
        index: Rows of `values`, (k, M).

    Returns:
        The sums, (M, G, C).
    """
    if index.shape != weights.shape[:2] or values.shape[1] not in (1, weights.shape[2]):
        raise ValueError(f"{values.shape}, {weights.shape} and {index.shape} do not fit together")
    if values.device.type == "cpu" and values.dtype != torch.float64:
        values, weights = values.float().contiguous(), weights.float().contiguous()
        return _Blend.apply(values, weights, index.contiguous())
    return (values[index] * weights[..., None]).sum(0)


def interpolate(feats: Tensor, source: Cloud, target: Cloud, squared: bool) -> Tensor:
    """Carry `feats` (N, C) from `source` to the M points of `target`, as (M, C).

    Each point averages its three nearest, or as many as its scene has. The weights are 1 / d² if
    `squared`, as in PointNet++, and else 1 / d, as in Point Transformer.
    """
    near = source.nearest(target, 3)
    found, near = near >= 0, torch.where(near < 0, near[:, :1], near)
    distances = source.offsets(near, target).norm(dim=2)
    weights = found / (distances.square().clamp(min=1e-10) if squared else distances + 1e-8)
    weights = weights.T.contiguous()
    return blend_rows(feats[:, None], (weights / weights.sum(0))[..., None], near.T)[:, 0]


def interpolate_dense(feats: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Carry `feats` (B, N, C) from `source` (B, N, 3) to `target` (B, M, 3) by weights 1 / d."""
    clouds = [Cloud(xyz.flatten(0, 1), [xyz.shape[1]] * len(xyz)) for xyz in (source, target)]
    return interpolate(feats.flatten(0, 1), clouds[0], clouds[1], False).unflatten(
        0, (len(feats), -1)
    )


class _MaxGroups(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, groups: Tensor) -> Tensor:
        # Pooling with the channels last is vectorised, and `max` is not.
        ctx.shape, image = groups.shape, groups[:, None].permute(0, 3, 1, 2)
        ctx.winners = F.max_pool2d_with_indices(image, (1, groups.shape[1]))[1].flatten(2).mT
        return groups.gather(1, ctx.winners).squeeze_(1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return empty_floats(*ctx.shape).zero_().scatter_(1, ctx.winners, grad[:, None])


def max_groups(rows: Tensor, k: int) -> Tensor:
    """Return the maximum over each run of `k` rows of (M * k, C), as (M, C)."""
    groups = rows.unflatten(0, (-1, k))
    if not rows.requires_grad:
        return groups.amax(1)
    return _MaxGroups.apply(groups) if is_cpu_float(rows) else groups.max(1).values


def max_scenes(rows: Tensor, sizes: list[int]) -> Tensor:
    """Return the maximum over each scene's rows of (N, C), as (B, C)."""
    if len(set(sizes)) == 1:
        return max_groups(rows, sizes[0])
    return torch.cat([max_groups(scene, len(scene)) for scene in rows.split(sizes)])
