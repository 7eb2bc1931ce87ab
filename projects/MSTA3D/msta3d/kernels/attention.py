"""Multi-head attention: on a CPU over the allowed pairs alone, elsewhere fused by torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.kernels import attention_kernels
from msta3d.kernels.attention_kernels import LANES
from msta3d.kernels.buffers import empty_floats, is_cpu_float
from msta3d.kernels.linear import linear
from msta3d.kernels.sparse_conv.cpu_kernels import AVX512
from msta3d.kernels.threads import run_tasks

_PARTS = 4  # Of a scene's tokens, each a task of the backward pass.
_DENSEST = 1 if AVX512 else 0.5  # Past this share of allowed pairs, torch's products win.


def _per_weight(x: Tensor, softmax: Tensor) -> Tensor:
    """Divide `x` (B * Q, D) by each head's sum of weights."""
    return (x.reshape(len(x), -1, LANES) / softmax[:, None, LANES:]).view(x.shape)


def _lanes(matrix: Tensor) -> Tensor:
    """Repeat the columns of `matrix` (H, H) for all lanes. H may be 0."""
    return matrix.repeat(1, LANES // max(len(matrix), 1))


class _Attention(torch.autograd.Function):
    """Keeps nothing of the scores' size. The mixing's bias cancels in the softmax."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, kv: Tensor, allowed: Tensor, heads: int, mix: Tensor, mix_bias: Tensor
    ) -> Tensor:
        softmax, out = q.new_zeros(len(q), 2 * LANES), q.new_zeros(q.shape)
        softmax[:, :LANES] = torch.finfo(q.dtype).min
        lanes = _lanes(mix.T)
        run_tasks(attention_kernels.attend, len(q), q, kv, allowed, heads, lanes, softmax, out)
        out = _per_weight(out, softmax)
        ctx.save_for_backward(q, kv, allowed, mix, softmax, out)
        ctx.heads = heads
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        q, kv, allowed, mix, softmax, out = ctx.saved_tensors
        grad = _per_weight(grad, softmax)
        expected = (grad * out).view(len(q), -1, LANES).sum(1)
        grad_q, grad_kv = q.new_zeros(_PARTS, *q.shape), empty_floats(*kv.shape).zero_()
        grad_mix = q.new_zeros(_PARTS * len(q), len(mix), LANES)
        run_tasks(
            attention_kernels.gradients,
            _PARTS * len(kv) // allowed.shape[1],
            *(q, kv, allowed, ctx.heads, _lanes(mix.T), _lanes(mix), softmax, grad, expected),
            *(grad_q.flatten(0, 1), grad_kv, grad_mix.flatten(1)),
        )
        grad_mix = grad_mix.sum(0)[:, : len(mix)].T
        return grad_q.sum(0), grad_kv, None, None, grad_mix, mix.new_zeros(len(mix))


@contextmanager
def changing_lengths() -> Iterator[None]:
    """Keep torch's attention from cuDNN, which builds a plan for each length that is new to it."""
    cuda = torch.backends.cuda
    enabled = hasattr(cuda, "cudnn_sdp_enabled") and cuda.cudnn_sdp_enabled()
    if enabled:
        cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if enabled:
            cuda.enable_cudnn_sdp(True)


def _dense(q: Tensor, kv: Tensor, heads: int, mask: Tensor | None, mix: Any) -> Tensor:
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (q, *kv.chunk(2, -1)))
    if mix is None:
        mask = mask.to(q.dtype) if mask is not None and mask.is_floating_point() else mask
        with changing_lengths():
            return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    mixed = torch.baddbmm(mix.bias[:, None], mix.weight.expand(len(q), -1, -1), scores.flatten(2))
    scores = mixed.view_as(scores)
    if mask is not None:
        scores = scores + mask if mask.is_floating_point() else scores.where(mask, -torch.inf)
    return (scores.softmax(-1).to(v.dtype) @ v).transpose(1, 2).flatten(2)


def _allowed(mask: Tensor | None) -> Tensor | None:
    """Return `mask` as bools without the heads' axis, or None if it says more than that."""
    if mask is None:
        return torch.tensor(True)
    if mask.shape[1] > 1 or mask.requires_grad:
        return None
    if not mask.is_floating_point():
        return mask[:, 0]
    return mask[:, 0] == 0 if ((mask == 0) | mask.isneginf()).all() else None


def attention(
    q: Tensor,
    tokens: Tensor,
    weight: Tensor,
    bias: Tensor,
    heads: int,
    mask: Tensor | None = None,
    mix: nn.Linear | None = None,
) -> Tensor:
    """Return the heads' results side by side, (B, Q, D).

    Args:
        q: The projected queries, (B, Q, D).
        tokens: (B, S, C).
        weight: Projects them to keys and then values, (2 D, C).
        bias: The same projection's, (2 D,).
        heads: H, a divisor of D.
        mask: The pairs that may attend as bools, or floats to add to the scores, (B, H, Q, S) or
            with axes of 1. Each query needs a token.
        mix: Mixes the heads' scores before the mask and the softmax.
    """
    (scenes, queries, dims), size = q.shape, tokens.shape[1]
    fits = dims % LANES == LANES % heads == 0 and q.numel() and size and is_cpu_float(weight)
    allowed = _allowed(mask) if fits else None
    densest = _DENSEST if mix is None else 1  # torch fuses no mixing.
    if allowed is None or np.count_nonzero(allowed.numpy()) > densest * allowed.numel():
        return _dense(q, linear(tokens, weight, bias), heads, mask, mix)
    # The kernels want the heads interleaved. The weights are fewer than the keys and values.
    weight, bias = (
        x.unflatten(0, (2, heads, -1)).transpose(1, 2).flatten(0, 2) for x in (weight, bias)
    )
    q = q.float().reshape(scenes * queries, heads, -1).mT.flatten(1) * (dims // heads) ** -0.5
    kv = linear(tokens, weight, bias).float().view(scenes * size, 2 * dims)
    allowed = allowed.expand(scenes, queries, size).flatten(0, 1)
    mixing = (q.new_empty(0, 0), q.new_empty(0)) if mix is None else (mix.weight, mix.bias)
    out = _Attention.apply(q, kv, allowed, heads, *mixing)
    return out.view(scenes, queries, -1, heads).mT.flatten(2)
