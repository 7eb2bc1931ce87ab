import torch
import torch.nn.functional as F
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from msta3d.kernels.linear import Linear, linear
from msta3d.kernels.relations import relate
from msta3d.models.backbones.point_layers import SharedMLP
from msta3d.models.backbones.sparse_layers import NormReLU
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import blend_rows


class Neighbourhoods:
    """Each point's k nearest, itself included: found once for all blocks of a stage.

    The neighbours' axis comes first, so that a softmax over it runs along whole rows.

    Attributes:
        index: Their rows, (k, N). A scene of fewer than k points repeats the nearest.
        offsets: Their positions relative to the point, (k * N, 3).
        repeats: Which are such repeats, (k, N, 1); None if no scene is that small.
    """

    def __init__(self, cloud: Cloud, k: int) -> None:
        self.cloud, near, self.repeats = cloud, cloud.nearest(cloud, k), None
        if min(cloud.sizes) < k:
            self.repeats, near = (near < 0).T[..., None], torch.where(near < 0, near[:, :1], near)
        self.index = near.T.contiguous()
        positions = cloud.xyz.index_select(0, self.index.flatten())
        self.offsets = (positions.view(k, -1, 3) - cloud.xyz).flatten(0, 1)


class VectorAttention(nn.Module):
    """y_i = Σ_j softmax_j(gamma(k_j - q_i + delta)) ⊙ (v_j + delta).

    Here delta = theta(p_j - p_i). There are G = channels / share_channels weights, and channel c
    uses weight c mod G.
    """

    def __init__(self, channels: int, share_channels: int, norm_cfg: dict) -> None:
        super().__init__()
        if channels % share_channels:
            raise ValueError(f"a width of {channels} is no multiple of {share_channels=}")
        self.groups = groups = channels // share_channels
        self.query, self.key, self.value = (Linear(channels, channels) for _ in range(3))
        self.theta_hidden = SharedMLP(3, [3], norm_cfg, bias=True)
        self.theta_out = nn.Linear(3, channels)
        self.gamma = nn.Sequential(
            NormReLU(channels, norm_cfg),
            Linear(channels, groups),
            NormReLU(groups, norm_cfg),
            nn.Linear(groups, groups),
        )

    def forward(self, x: Tensor, near: Neighbourhoods) -> Tensor:
        """Map (N, C) to (N, C)."""
        (k, size), theta, groups = near.index.shape, self.theta_out, self.groups
        hidden = self.theta_hidden(near.offsets.to(x.dtype))
        act, first, second_act, second = self.gamma
        shift = theta.bias - self.query(x)
        logits = relate(self.key(x), shift, hidden, theta.weight, near.index, act.norm, first)
        logits = second(second_act(logits)).view(k, size, groups)
        if near.repeats is not None:
            logits = logits.masked_fill(near.repeats, -torch.inf)
        weights = logits.softmax(0)

        values = self.value(x).view(size, -1, groups).mT
        y = blend_rows(values, weights, near.index).mT.flatten(1)
        # The weights sum to one, so it is enough to blend the three inputs of theta's last Linear.
        pairs = torch.arange(k * size, device=x.device).view(k, size)
        blended = blend_rows(hidden[:, None], weights, pairs).flatten(1)
        own_group = torch.eye(groups, device=x.device).repeat(x.shape[1] // groups, 1)
        per_group = (own_group[:, :, None] * theta.weight[:, None]).flatten(1)
        return y + linear(blended, per_group, theta.bias)


class TransformerBlock(nn.Module):
    """Vector attention between two Linears, plus the input."""

    def __init__(self, channels: int, share_channels: int, norm_cfg: dict) -> None:
        super().__init__()
        self.before = SharedMLP(channels, [channels], norm_cfg)
        self.attention = VectorAttention(channels, share_channels, norm_cfg)
        self.after = nn.Sequential(
            NormReLU(channels, norm_cfg), Linear(channels, channels, bias=False)
        )
        self.norm = build_norm_layer(norm_cfg, channels)[1]

    def forward(self, x: Tensor, near: Neighbourhoods) -> Tensor:
        """Map (N, C) to (N, C)."""
        y = self.after(self.attention(self.before(x), near))
        if len(y) == 1 and type(norm := self.norm) is nn.BatchNorm1d:  # As `norm_relu` does.
            statistics = norm.running_mean, norm.running_var
            y = F.batch_norm(y, *statistics, norm.weight, norm.bias, eps=norm.eps)
        else:
            y = self.norm(y)
        return (x + y).relu_()
