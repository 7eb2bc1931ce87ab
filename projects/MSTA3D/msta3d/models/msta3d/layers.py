"""The decoder's layers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from msta3d.ops.linear import Linear, linear


def mlp(in_channels: int, hidden: int, out_channels: int) -> nn.Sequential:
    """Return linear, ReLU, linear."""
    return nn.Sequential(Linear(in_channels, hidden), nn.ReLU(), Linear(hidden, out_channels))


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

    def split_heads(self, x: Tensor) -> Tensor:
        """Turn (B, N, D) into (B, H, N, D / H)."""
        return x.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def join_heads(self, x: Tensor) -> Tensor:
        """Turn (B, H, N, D / H) into (B, N, D), and project it."""
        return self.out_proj(x.transpose(1, 2).flatten(2))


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
        dims = queries.shape[-1]
        weights = self.in_proj.weight.split([dims, 2 * dims])
        biases = self.in_proj.bias.split([dims, 2 * dims])
        q = self.split_heads(linear(queries, weights[0], biases[0]))
        attended = []
        for scale, mask in zip(tokens, allowed, strict=True):
            k, v = map(self.split_heads, linear(scale, weights[1], biases[1]).chunk(2, -1))
            attended.append(F.scaled_dot_product_attention(q, k, v, mask[:, None]))
        return self.norm(queries.repeat(len(tokens), 1, 1) + self.join_heads(torch.cat(attended)))


class SelfAttention(_Attention):
    """Attention among the queries, whose heads may mix their scores before the softmax."""

    def __init__(self, embed_dims: int, num_heads: int, talking_heads: bool) -> None:
        super().__init__(embed_dims, num_heads)
        self.mix = Linear(num_heads, num_heads) if talking_heads else None
        self.norm = nn.LayerNorm(embed_dims)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """Map (B, Q, D) to (B, Q, D). `bias` is added to the scores, (B, H, Q, Q)."""
        q, k, v = map(self.split_heads, self.in_proj(x).chunk(3, -1))
        if self.mix is None:
            attended = F.scaled_dot_product_attention(
                q, k, v, None if bias is None else bias.to(q.dtype)
            )
        else:
            scores = (q * q.shape[-1] ** -0.5) @ k.mT
            mix = self.mix.weight.expand(len(x), -1, -1)
            mixed = torch.baddbmm(self.mix.bias[:, None], mix, scores.flatten(2))
            mixed = mixed.view_as(scores)
            attended = (mixed if bias is None else mixed + bias).softmax(-1).to(v.dtype) @ v
        return self.norm(x + self.join_heads(attended))


class TwinAttentionLayer(nn.Module):
    """Cross- and self-attention per scale, then a feed-forward net on the scales' product."""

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
    ) -> Tensor:
        """Update the queries, (B, Q, D). The arguments are those of the two attentions."""
        bias = None if bias is None else bias.repeat(len(tokens), 1, 1, 1)
        fused, *others = self.self_attn(self.cross_attn(queries, tokens, allowed), bias).chunk(
            len(tokens)
        )
        for branch in others:
            fused = fused * branch
        return self.norm(fused + self.ffn(fused))
