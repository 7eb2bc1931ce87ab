"""The first layer of vector attention's weights, which is bound by memory.

It passes over C values for every pair of neighbours. A CPU keeps none of them for the gradient:
making them again in one buffer costs less than the page faults of several.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.kernels.buffers import empty_floats
from msta3d.kernels.linear import linear
from msta3d.kernels.norm_relu import Activation, is_fusable, norm_relu
from msta3d.kernels.pooling import sum_rows


def _relations(keys: Tensor, shift: Tensor, hidden: Tensor, theta: Tensor, index: Tensor) -> Tensor:
    out = empty_floats(index.numel(), keys.shape[1])
    torch.index_select(keys, 0, index.flatten(), out=out).addmm_(hidden, theta.T)
    out.view(len(index), *shift.shape).add_(shift)
    return out


class _Relate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, norm: nn.Module, weight: Tensor, bias: Tensor, *terms: Tensor) -> Tensor:
        ctx.save_for_backward(weight, *terms[:5])  # The rest are the norm's weight and bias.
        relations = _relations(*terms[:5])
        ctx.activation = Activation(relations, norm)
        return linear(ctx.activation(relations), weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple:
        weight, keys, shift, hidden, theta, index = ctx.saved_tensors
        relations = _relations(keys, shift, hidden, theta, index)
        active = ctx.activation(relations)
        grad_weight = grad.T @ active
        pairs, *grad_norm = ctx.activation.backward(relations, torch.mm(grad, weight, out=active))
        grad_keys = sum_rows(pairs, index.flatten(), len(keys))
        grad_shift = pairs.view(len(index), *shift.shape).sum(0)
        grad_terms = grad_keys, grad_shift, pairs @ theta, (hidden.T @ pairs).T, None
        return None, grad_weight, grad.sum(0), *grad_terms, *grad_norm


def relate(
    keys: Tensor,
    shift: Tensor,
    hidden: Tensor,
    theta: Tensor,
    index: Tensor,
    norm: Any,
    layer: Any,
) -> Tensor:
    """Return `layer(relu(norm(keys[index] + shift + hidden @ theta.T)))`, as (k * N, G).

    Args:
        keys: (N, C).
        shift: What each point adds to all of its neighbours, (N, C).
        hidden: Values of each pair, (k * N, 3).
        theta: Their weights, (C, 3).
        index: Each point's neighbours, (k, N).
        norm: A normalisation of C channels.
        layer: A Linear from C to G channels, with a bias.
    """
    if is_fusable(keys, norm, keys.shape[1]):
        terms = keys, shift, hidden, theta, index, norm.weight, norm.bias
        return _Relate.apply(norm, layer.weight, layer.bias, *terms)
    return layer(norm_relu((keys[index] + shift).flatten(0, 1) + F.linear(hidden, theta), norm))
