import math

import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.msta3d.layers import mlp
from msta3d.models.prompted import comparisons
from msta3d.models.prompted.mask_traits import LOOK_DIMS, MaskTraits
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.prompts import EncodedScan, Prompt

_FOCAL = dict(type="mmdet.FocalLoss", loss_weight=2.0)
_HIDDEN = 32


@MODELS.register_module()
class RetrievalHead(nn.Module):
    """Scores each query against each request of a prompt.

    UNINEXT's logit is `q . Linear(u / 2) / exp(s) + w . u + b`, where u is the mean of the
    request's tokens at unit length. Here q also holds the colour, size and class of the query's
    mask. Sentences and annotations add a term `Linear(u) . MLP(comparisons)`.

    Args:
        query_dims: The width of the queries, which the model fills in.
        embed_dims: The width of the prompt tokens, which the model fills in.
        num_classes: The decoder's, which the model fills in.
        loss_retrieval: On all logits, against 1 where a request picks out the query's object.
        rank_weight: Of a cross-entropy over the queries and "nothing", for requests of one
            object and for the landmarks of sentences. It is not in UNINEXT.
    """

    def __init__(
        self,
        query_dims: int,
        embed_dims: int,
        num_classes: int,
        loss_retrieval: dict = _FOCAL,
        rank_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.query_proj = nn.Linear(query_dims, embed_dims)
        self.class_proj = nn.Embedding(num_classes + 1, embed_dims)
        self.look_proj = mlp(LOOK_DIMS, embed_dims, embed_dims)
        self.prompt_proj, self.anchor_proj = (nn.Linear(embed_dims, embed_dims) for _ in range(2))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.offset = nn.Linear(embed_dims, 1)
        nn.init.zeros_(self.offset.weight)
        nn.init.constant_(self.offset.bias, -math.log(99))
        widths = comparisons.WIDTHS.items()
        self.hidden = nn.ModuleDict({kind: nn.Linear(n, _HIDDEN) for kind, n in widths})
        self.gates = nn.ModuleDict({kind: nn.Linear(embed_dims, n + _HIDDEN) for kind, n in widths})
        self.loss_retrieval, self.rank_weight = MODELS.build(loss_retrieval), rank_weight

    def forward(
        self,
        scan: EncodedScan,
        scene: DecoderOutput,
        traits: MaskTraits,
        prompt: Prompt,
        tokens: Padded,
    ) -> tuple[Tensor, Tensor | None]:
        """Return one scene's logits, (Q, K), and for sentences also those of landmarks."""
        u = F.normalize((tokens.values * tokens.valid[..., None]).sum(1).float(), dim=1)
        classes = scene.cls_logits.detach().softmax(1) @ self.class_proj.weight
        q = self.query_proj(scene.queries) + 2 * classes + self.look_proj(traits.look)
        logits, anchors = (
            q @ self.prompt_proj(u / 2).T / self.log_scale.exp() + self.offset(u).T,
            None,
        )
        if prompt.kind not in self.gates:
            return logits, None
        if prompt.kind == "text":
            anchors = q @ self.anchor_proj(u).T
            values = comparisons.with_anchors(
                traits, anchors.softmax(0), logits.detach().softmax(0)
            )
        elif prompt.kind == "like":
            values = comparisons.with_reference(prompt, traits)
        else:
            values = comparisons.with_marks(scan, prompt, traits, scene.mask_logits)
        values = torch.cat([values, self.hidden[prompt.kind](values).relu()], 2)
        return logits + (values * self.gates[prompt.kind](u)).sum(2), anchors

    def loss(
        self, logits: Tensor, anchors: Tensor | None, prompt: Prompt, owns: Tensor
    ) -> dict[str, Tensor]:
        """Return the losses of what `forward` gave. `owns` (Q, I) is 1 for each matched pair."""
        assert prompt.targets is not None
        wanted = owns @ prompt.targets.T.float()
        focal = self.loss_retrieval(logits, wanted, avg_factor=wanted.sum().clamp(min=1))
        losses = dict(loss_retrieval=focal)
        if prompt.kind in self.gates:
            # An object that no query found is no lesson in answering "nothing".
            known = wanted.any(0) | ~prompt.targets.any(1)
            losses["loss_rank"] = self.rank_weight * _rank_loss(logits, wanted > 0, known)
        if anchors is not None and prompt.anchors is not None:
            near = owns @ prompt.anchors.T.float() > 0
            losses["loss_anchor"] = self.rank_weight * _rank_loss(anchors, near, near.any(0))
        return losses


def _rank_loss(logits: Tensor, wanted: Tensor, counted: Tensor) -> Tensor:
    """Return the mean cross-entropy of the `counted` columns, (K,), with a last row for none."""
    shares = F.pad(logits, (0, 0, 0, 1)).log_softmax(0)
    wanted = torch.cat([wanted, ~wanted.any(0, keepdim=True)])
    losses = -shares.masked_fill(~wanted, -torch.inf).logsumexp(0)
    return (losses * counted).sum() / counted.sum().clamp(min=1)
