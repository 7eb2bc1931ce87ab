import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.msta3d.layers import mlp
from msta3d.models.prompted import comparisons
from msta3d.models.prompted.mask_traits import LOOK_DIMS, MaskTraits
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.structures.trust import trusted

_FOCAL = dict(type="mmdet.FocalLoss", loss_weight=2.0)
_HIDDEN = 32
_START = -math.log(99)


class Retrieved(NamedTuple):
    """Q queries scored against K requests.

    Attributes:
        logits: Whether each query is what each request asks for, (Q, K).
        anchors: For sentences, whether each query is the landmark, (Q, K).
        classes: For text, the class logits of what is named, (K, 2, classes + 1): of the target,
            then of the landmark. The last class is "none of them".
    """

    logits: Tensor
    anchors: Tensor | None = None
    classes: Tensor | None = None


@MODELS.register_module()
@trusted("loss_retrieval")
class RetrievalHead(nn.Module):
    """Scores each query against each request of a prompt.

    UNINEXT's logit is `q . Linear(u / 2) / exp(s) + w . u + b`, where u is the mean of the
    request's tokens at unit length. Three additions let it learn in minutes. q also holds the
    colour and size of the query's mask. Text predicts which of the decoder's classes it names,
    and the logit starts from the query's odds of that class. Sentences and annotations add a term
    `Linear(u) . MLP(comparisons)`.

    Args:
        query_dims: The width of the queries, which the model fills in.
        embed_dims: The width of the prompt tokens, which the model fills in.
        num_classes: The decoder's, which the model fills in.
        loss_retrieval: On all logits, against 1 where a request picks out the query's object.
        aux_weight: Of the cross-entropies that UNINEXT lacks: over the queries and "nothing", for
            one object and for a landmark; and over the classes that text names.
    """

    def __init__(
        self,
        query_dims: int,
        embed_dims: int,
        num_classes: int,
        loss_retrieval: dict = _FOCAL,
        aux_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.query_proj = nn.Linear(query_dims, embed_dims)
        self.look_proj = mlp(LOOK_DIMS, embed_dims, embed_dims)
        self.prompt_proj, self.anchor_proj = (nn.Linear(embed_dims, embed_dims) for _ in range(2))
        self.named = nn.Parameter(torch.zeros(num_classes + 1, 2 * embed_dims))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.offset = nn.Linear(embed_dims, 1)
        nn.init.zeros_(self.offset.weight)
        nn.init.constant_(self.offset.bias, _START)
        widths = comparisons.WIDTHS.items()
        self.hidden = nn.ModuleDict({kind: nn.Linear(n, _HIDDEN) for kind, n in widths})
        self.gates = nn.ModuleDict({kind: nn.Linear(embed_dims, n + _HIDDEN) for kind, n in widths})
        self.loss_retrieval, self.aux_weight = MODELS.build(loss_retrieval), aux_weight

    def forward(
        self,
        scan: EncodedScan,
        scene: DecoderOutput,
        traits: MaskTraits,
        prompt: Prompt,
        tokens: Padded,
    ) -> Retrieved:
        """Score one scene's queries, whose masks have these `traits`."""
        u = F.normalize((tokens.values * tokens.valid[..., None]).sum(1).float(), dim=1)
        q = self.query_proj(scene.queries) + self.look_proj(traits.look)
        logits = q @ self.prompt_proj(u / 2).T / self.log_scale.exp() + self.offset(u).T
        probs, anchors, classes = scene.cls_logits.detach().softmax(1)[:, :-1], None, None
        if prompt.kind == "all":
            return Retrieved(logits + probs.sum(1, keepdim=True).logit(1e-4) - _START)
        if prompt.texts:
            classes = 16 * torch.einsum("kd,crd->krc", u, self.named.unflatten(1, (2, -1)))
            shares = torch.einsum("qc,krc->rqk", probs, classes.softmax(2)[..., :-1])
            target, landmark = (1e-4 + 0.998 * shares).logit()
            logits = logits + target - _START
        if prompt.kind == "names":
            return Retrieved(logits, None, classes)
        if prompt.kind == "text":
            anchors = q @ self.anchor_proj(u).T + landmark
            rivals = logits.detach().softmax(0)
            values = comparisons.with_anchors(traits, anchors.softmax(0), rivals)
        elif prompt.marks_scan:
            values = comparisons.with_marks(scan, prompt, traits, scene.mask_logits)
        else:
            values = comparisons.with_reference(prompt, traits)
        values = torch.cat([values, self.hidden[prompt.kind](values).relu()], 2)
        return Retrieved(
            logits + (values * self.gates[prompt.kind](2 * u)).sum(2), anchors, classes
        )

    def loss(self, scores: Retrieved, prompt: Prompt, owns: Tensor) -> dict[str, Tensor]:
        """Return the weighted losses. `owns` (Q, I) is 1 for each matched query and object."""
        assert prompt.targets is not None
        wanted, extra = owns @ prompt.targets.T.float(), {}
        focal = self.loss_retrieval(scores.logits, wanted, avg_factor=wanted.sum().clamp(min=1))
        if not prompt.many:
            # An object that no query found is no lesson in answering "nothing".
            known = wanted.any(0) | ~prompt.targets.any(1)
            extra["loss_rank"] = _rank_loss(scores.logits, wanted > 0, known)
        if scores.anchors is not None and prompt.anchors is not None:
            near = owns @ prompt.anchors.T.float() > 0
            extra["loss_anchor"] = _rank_loss(scores.anchors, near, near.any(0))
        if scores.classes is not None and (named := prompt.labels) is not None:
            total = F.cross_entropy(scores.classes.mT, named, ignore_index=-1, reduction="sum")
            extra["loss_named"] = total / (named >= 0).sum().clamp(min=1)
        return dict(loss_retrieval=focal) | {k: self.aux_weight * v for k, v in extra.items()}


def _rank_loss(logits: Tensor, wanted: Tensor, counted: Tensor) -> Tensor:
    """Return the mean cross-entropy of the `counted` columns, (K,), with a last row for none."""
    shares = F.pad(logits, (0, 0, 0, 1)).log_softmax(0)
    wanted = torch.cat([wanted, ~wanted.any(0, keepdim=True)])
    losses = -shares.masked_fill(~wanted, -torch.inf).logsumexp(0)
    return (losses * counted).sum() / counted.sum().clamp(min=1)
