import torch.nn.functional as F
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.linear import row_products
from msta3d.ops.distances import pairwise_distances
from msta3d.structures.decoder_io import Padded, Seeds
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class SpatialRegularizer(nn.Module):
    """Mask logits that fall with a superpoint's distance from the query's seed.

    The logit is `x_q . F_n + 2 - a_q |c_q - c_n| - b_q |p_q - p_n|`, where p is a superpoint's
    position and c the centre that it predicts for its object. Each query predicts a, b > 0.
    No tensor is larger than (Q, S).

    Args:
        in_channels: Unused.
        embed_dims: The width of the queries, which the decoder fills in.
    """

    needs_boxes = False

    def __init__(self, in_channels: int, embed_dims: int = 256) -> None:
        super().__init__()
        self.mask_dims = embed_dims
        self.slopes = nn.Linear(embed_dims, 2)
        nn.init.zeros_(self.slopes.weight)
        nn.init.constant_(self.slopes.bias, 2.0)

    def encode(self, fine: Padded, mask_feats: Tensor, seeds: Seeds | None) -> tuple[Tensor, ...]:
        """Return F (B, S, D) and both distances (B, Q, S), which all layers share."""
        if seeds is None or fine.xyz is None:
            raise ValueError("SpatialRegularizer needs seeded queries: set decoder.seeder")
        return mask_feats, *(
            pairwise_distances(seeds.pick(p), p) for p in (seeds.centers, fine.xyz)
        )

    def forward(self, queries: Tensor, boxes: Tensor | None, keys: tuple[Tensor, ...]) -> Tensor:
        """Return logits (B, Q, S) from queries (B, Q, D) and what `encode` returned."""
        mask_feats, between_centers, between_positions = keys
        a, b = F.softplus(self.slopes(queries)).chunk(2, -1)
        logits = (row_products(queries, mask_feats) + 2).addcmul(-a, between_centers)
        return logits.addcmul(-b, between_positions)
