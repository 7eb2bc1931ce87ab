import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.linear import linear, row_products
from msta3d.models.msta3d.layers import mlp
from msta3d.structures.decoder_io import Padded, Seeds
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class BoxRegularizer(nn.Module):
    """Mask logits from mask features and the gap between a query's box and a superpoint's.

    The paper's logit is `x_q . (W [F_n; b_q - G_n] + c)`, which takes a (Q, S, D) tensor. With
    `u = x W` it equals `u . [F_n; -G_n] + (u_box . b_q + x_q . c)`: one matrix product, and one
    number per query.

    Args:
        in_channels: The width of the pooled features, which the decoder fills in.
        embed_dims: The width of the queries, which the decoder fills in.
    """

    needs_boxes = True

    def __init__(self, in_channels: int, embed_dims: int = 256) -> None:
        super().__init__()
        self.mask_dims = embed_dims - 6  # The width of F: the boxes take the other channels.
        self.superpoint_boxes = mlp(in_channels, embed_dims, 6)
        self.proj = nn.Linear(embed_dims, embed_dims)

    def encode(self, fine: Padded, mask_feats: Tensor, seeds: Seeds | None) -> Tensor:
        """Return `[F; -G]`, (B, S, D), from pooled features (B, S, C) and F, (B, S, D - 6)."""
        return torch.cat([mask_feats, -self.superpoint_boxes(fine.values)], -1)

    def forward(self, queries: Tensor, boxes: Tensor, keys: Tensor) -> Tensor:
        """Return logits (B, Q, S) from queries (B, Q, D), boxes (B, Q, 6) and `encode`'s keys."""
        u = linear(queries, self.proj.weight.T)
        shift = (u[..., self.mask_dims :] * boxes).sum(-1) + queries @ self.proj.bias
        return row_products(u, keys) + shift[..., None]
