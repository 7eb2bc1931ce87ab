import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.msta3d.layers import mlp
from msta3d.models.prompted.mask_traits import LOOK_DIMS, MaskTraits
from msta3d.structures.prompts import SHARPNESS
from msta3d.structures.trust import trusted

_CONTRAST = dict(type="mmdet.MultiPosCrossEntropyLoss", loss_weight=2.0)
_COSINE = dict(type="mmdet.L2Loss", neg_pos_ub=10, hard_mining=True, loss_weight=3.0)


@MODELS.register_module()
@trusted("loss_contrast", "loss_cosine")
class EmbeddingHead(nn.Module):
    """Gives each query a unit vector that stays the same for one object from scan to scan.

    Args:
        query_dims: The width of the queries, which the model fills in.
        in_channels: The width of the pooled features, which the model fills in.
        embed_dims: The width of the three layers.
        loss_contrast: On the scaled cosines of two scans' objects.
        loss_cosine: On the cosines, against 1 and 0.
    """

    def __init__(
        self,
        query_dims: int,
        in_channels: int,
        embed_dims: int = 256,
        loss_contrast: dict = _CONTRAST,
        loss_cosine: dict = _COSINE,
    ) -> None:
        super().__init__()
        self.learned = nn.Linear(query_dims + in_channels, embed_dims)
        self.look = nn.Linear(LOOK_DIMS, embed_dims)
        self.layers = mlp(embed_dims, embed_dims, embed_dims)
        self.loss_contrast, self.loss_cosine = map(MODELS.build, (loss_contrast, loss_cosine))

    def forward(self, queries: Tensor, traits: MaskTraits) -> Tensor:
        """Embed queries, (Q, D), and their masks. No gradient reaches either."""
        learned = self.learned(torch.cat([queries.detach(), traits.feats], 1))
        hidden = learned + self.look(traits.look)
        return F.normalize(self.layers(hidden.relu()).float(), dim=1)

    def loss(self, first: Tensor, second: Tensor, same: Tensor) -> dict[str, Tensor]:
        """Compare two scans' objects, (I, D) and (J, D), given which are the `same`, (I, J)."""
        cosines = first @ second.T
        if not same.any():
            return dict(loss_contrast=0 * cosines.sum(), loss_cosine=0 * cosines.sum())
        terms = [
            self.loss_contrast(SHARPNESS * values[wanted.any(1)], wanted[wanted.any(1)].long())
            for values, wanted in ((cosines, same), (cosines.T, same.T))
        ]
        cosine = self.loss_cosine(cosines, same.float())
        return dict(loss_contrast=(terms[0] + terms[1]) / 2, loss_cosine=cosine)
