"""Point Transformer's layers as the paper writes them, in plain torch, on our module's weights.

It takes its neighbours from our kernels, so that only the layers differ.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.ops.cloud import Cloud


def plain(layer: nn.Module, x: Tensor) -> Tensor:
    """Apply one of our Linears, norms with ReLU, or sequences of them, by torch's own ops."""
    if isinstance(layer, nn.Sequential):
        for part in layer:
            x = plain(part, x)
        return x
    if isinstance(layer, nn.Linear):
        return F.linear(x, layer.weight, layer.bias)
    if isinstance(layer, nn.ReLU):
        return layer(x)
    return layer.norm(x.flatten(0, -2)).relu_().view(x.shape)


def group(rows: Tensor, near: Tensor) -> Tensor:
    return rows.index_select(0, near.flatten()).unflatten(0, near.shape)


def block(layers: nn.Module, x: Tensor, xyz: Tensor, near: Tensor) -> Tensor:
    attention, h = layers.attention, plain(layers.before, x)
    q, k, v = (plain(linear, h) for linear in (attention.query, attention.key, attention.value))
    offsets = (group(xyz, near) - xyz[:, None]).to(x.dtype)
    delta = plain(attention.theta_out, plain(attention.theta_hidden, offsets))
    weights = plain(attention.gamma, group(k, near) - q[:, None] + delta).softmax(1)
    values = (group(v, near) + delta).unflatten(2, (-1, attention.groups))
    y = (values * weights[:, :, None]).sum(1).flatten(1)
    return (x + layers.norm(plain(layers.after, y))).relu_()


def literal_forward(model: nn.Module, points: Tensor) -> Tensor:
    """Map one scene (N, 3 + C) to (N, out_channels). Every stage must hold its k points."""
    cloud, x, stages = Cloud(points[:, :3], [len(points)]), plain(model.stem, points), []
    for depth, (blocks, k) in enumerate(zip(model.encoder, model.num_samples, strict=True)):
        if depth:
            centres = cloud.sample([len(x) // model.stride])
            near = cloud.nearest(centres, k)
            grouped = torch.cat([group(cloud.xyz, near) - centres.xyz[:, None], group(x, near)], 2)
            x, cloud = plain(model.down[depth - 1].mlp, grouped).max(1).values, centres
        near = cloud.nearest(cloud, k)
        for layers in blocks:
            x = block(layers, x, cloud.xyz, near)
        stages.append((x, cloud, near))
    context = plain(model.context, x.mean(0, keepdim=True))
    x = plain(model.deepest, torch.cat([x, context.expand_as(x)], 1))
    for depth, (skip, fine, near) in reversed(list(enumerate(stages))):
        if fine is not cloud:
            three = cloud.nearest(fine, 3)
            weights = 1 / ((group(cloud.xyz, three) - fine.xyz[:, None]).norm(dim=2) + 1e-8)
            weights = weights / weights.sum(1, keepdim=True)
            carried = (group(plain(model.up[depth], x), three) * weights[..., None]).sum(1)
            x = plain(model.skip[depth], skip) + carried
        x, cloud = block(model.decoder[depth], x, fine.xyz, near), fine
    return plain(model.out, x)
