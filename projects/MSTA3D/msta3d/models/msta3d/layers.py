"""The decoder's layers."""

import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.attention import attention
from msta3d.kernels.linear import Linear, linear
from msta3d.structures.decoder_io import Positions
from msta3d.structures.trust import trusted


def mlp(in_channels: int, hidden: int, out_channels: int) -> nn.Sequential:
    """Return linear, ReLU, linear."""
    return nn.Sequential(Linear(in_channels, hidden), nn.ReLU(), Linear(hidden, out_channels))


class _Constant(nn.Linear):
    """A linear layer that returns `values` whatever it loads, and saves weights that do so."""

    values: Tensor

    def __init__(self, in_channels: int, values: Tensor) -> None:
        super().__init__(in_channels, len(values), device=values.device)
        self.register_buffer("values", values, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.values.expand(*x.shape[:-1], -1)

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = torch.zeros_like(self.weight)
        destination[prefix + "bias"] = self.values.clone()


def hold_constant(head: nn.Sequential, values: list[float]) -> None:
    """Make an `mlp` return `values` and learn nothing. Its weights keep their names and shapes."""
    weight = head.get_parameter("2.weight")
    head[2] = _Constant(weight.shape[1], weight.new_tensor(values))
    head.requires_grad_(False)


class CosineClassifier(nn.Linear):
    """Class logits that are 16 times the cosine between the input and each class's vector."""

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__(in_channels, num_classes, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Map (..., C) to (..., K)."""
        return 16 * F.linear(F.normalize(x, dim=-1), F.normalize(self.weight, dim=-1))


class _Attention(nn.Module):
    """The weights of multi-head attention, laid out as in `nn.MultiheadAttention`."""

    def __init__(self, embed_dims: int, num_heads: int) -> None:
        super().__init__()
        if embed_dims % num_heads:
            raise ValueError(f"num_heads={num_heads} does not divide embed_dims={embed_dims}")
        self.num_heads = num_heads
        self.in_proj = Linear(embed_dims, 3 * embed_dims)
        self.out_proj = Linear(embed_dims, embed_dims)
        nn.init.xavier_uniform_(self.in_proj.weight)
        nn.init.zeros_(self.in_proj.bias)
        nn.init.zeros_(self.out_proj.bias)

    def attend(
        self, queries: Tensor, sources: list[Tensor], masks: list, mix: nn.Linear | None = None
    ) -> Tensor:
        """Attend from (B, Q, D) to each source (B, S, D), and project, to (sources * B, Q, D)."""
        sizes = [queries.shape[-1], 2 * queries.shape[-1]]
        weights, biases = self.in_proj.weight.split(sizes), self.in_proj.bias.split(sizes)
        q = linear(queries, weights[0], biases[0])
        attended = [
            attention(q, tokens, weights[1], biases[1], self.num_heads, mask, mix)
            for tokens, mask in zip(sources, masks, strict=True)
        ]
        return self.out_proj(torch.cat(attended))


class CrossAttention(_Attention):
    """Queries attend to each superpoint scale apart, with the same weights."""

    def __init__(self, embed_dims: int, num_heads: int, with_norm: bool) -> None:
        super().__init__(embed_dims, num_heads)
        nn.init.xavier_uniform_(self.out_proj.weight)
        self.norm = nn.LayerNorm(embed_dims) if with_norm else nn.Identity()

    def forward(self, queries: Tensor, tokens: list[Tensor], allowed: list[Tensor]) -> Tensor:
        """Attend, and add the result to the queries.

        Args:
            queries: (B, Q, D).
            tokens: Per scale, (B, S, D).
            allowed: Per scale, the pairs that may attend, (B, Q, S) or (B, 1, S) bool.

        Returns:
            The scales one after the other, (scales * B, Q, D).
        """
        attended = self.attend(queries, tokens, [mask[:, None] for mask in allowed])
        return self.norm(queries.repeat(len(tokens), 1, 1) + attended)


class SelfAttention(_Attention):
    """Attention among the queries, whose heads may mix their scores before the softmax."""

    def __init__(self, embed_dims: int, num_heads: int, talking_heads: bool) -> None:
        super().__init__(embed_dims, num_heads)
        self.mix = Linear(num_heads, num_heads) if talking_heads else None
        self.norm = nn.LayerNorm(embed_dims)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """Map (B, Q, D) to (B, Q, D). `bias` is added to the scores, (B, H, Q, Q)."""
        return self.norm(x + self.attend(x, [x], [bias], self.mix))


@MODELS.register_module()
@trusted()
class TwinAttentionLayer(nn.Module):
    """Cross- and self-attention per scale, then a feed-forward net on the scales' product.

    The decoder fills in these five of its own arguments, for any class that is its `layer`.
    """

    def __init__(
        self,
        embed_dims: int,
        num_heads: int,
        ffn_dims: int,
        cross_attn_norm: bool,
        talking_heads: bool,
    ) -> None:
        super().__init__()
        self.cross_attn = CrossAttention(embed_dims, num_heads, cross_attn_norm)
        self.self_attn = SelfAttention(embed_dims, num_heads, talking_heads)
        self.ffn = nn.Sequential(
            Linear(embed_dims, ffn_dims), nn.GELU(), Linear(ffn_dims, embed_dims)
        )
        self.norm = nn.LayerNorm(embed_dims)

    def forward(
        self,
        queries: Tensor,
        tokens: list[Tensor],
        allowed: list[Tensor],
        bias: Tensor | None = None,
        positions: Positions | None = None,
    ) -> Tensor:
        """Return the updated queries, (B, Q, D).

        Args:
            queries: (B, Q, D).
            tokens: For each of the decoder's `scales`, its superpoints, (B, S, D).
            allowed: For each, the pairs that may attend, (B, Q, S) or (B, 1, S) bool.
            bias: What self-attention adds to its scores to hide padding, (B, 1, 1, Q), or None.
            positions: Where the queries and the tokens lie. This layer does not read them.
        """
        bias = None if bias is None else bias.repeat(len(tokens), 1, 1, 1)
        attended = self.self_attn(self.cross_attn(queries, tokens, allowed), bias)
        fused, *others = attended.chunk(len(tokens))
        for branch in others:
            fused = fused * branch
        return self.norm(fused + self.ffn(fused))
