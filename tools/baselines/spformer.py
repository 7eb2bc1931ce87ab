"""The model. A scene is a dict of tensors, as `baselines.pipeline` makes it."""

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from baselines.unet import UNet, scatter_mean

# Class logits (B, Q, K + 1), scores (B, Q), and each scene's mask logits (Q, S).
Prediction = tuple[Tensor, Tensor, list[Tensor]]


def _mlp(first: int, width: int, last: int, activation: type = nn.ReLU) -> nn.Module:
    return nn.Sequential(nn.Linear(first, width), activation(), nn.Linear(width, last))


class _Layer(nn.Module):
    def __init__(self, dims: int) -> None:
        super().__init__()
        self.cross, self.among = (nn.MultiheadAttention(dims, 8, batch_first=True) for _ in "ab")
        self.ffn = _mlp(dims, 1024, dims, nn.GELU)
        self.among_norm, self.ffn_norm = nn.LayerNorm(dims), nn.LayerNorm(dims)

    def forward(self, x: Tensor, tokens: list[Tensor], mask_logits: list[Tensor]) -> Tensor:
        read = []
        for queries, scene, logits in zip(x, tokens, mask_logits, strict=True):
            blocked = logits < 0
            blocked &= ~blocked.all(1, keepdim=True)
            read.append(self.cross(queries, scene, scene, attn_mask=blocked, need_weights=False)[0])
        x = x + torch.stack(read)
        x = self.among_norm(x + self.among(x, x, x, need_weights=False)[0])
        return self.ffn_norm(x + self.ffn(x))


class SPFormer(nn.Module):
    """One superpoint scale, 400 queries and six layers, on the U-Net of the given back end."""

    def __init__(self, backend: str, num_classes: int = 18, dims: int = 256) -> None:
        super().__init__()
        self.num_classes, self.backbone = num_classes, UNet(backend)
        self.tokens = nn.Sequential(nn.Linear(32, dims), nn.LayerNorm(dims), nn.ReLU())
        self.mask_feats = _mlp(32, dims, dims)
        self.queries = nn.Parameter(torch.randn(400, dims))
        self.layers = nn.ModuleList(_Layer(dims) for _ in range(6))
        self.norm = nn.LayerNorm(dims)
        self.cls_head = _mlp(dims, dims, num_classes + 1)
        self.mask_score_head = _mlp(dims, dims, 1)

    def forward(self, scenes: list[dict]) -> list[Prediction]:
        """Return the prediction before each layer, and after the last."""
        points = [scene["points"] for scene in scenes]
        feats = self.backbone(points, [scene["grid_xyz"] for scene in scenes])
        parts = zip(feats.split(list(map(len, points))), scenes, strict=True)
        pooled = [scatter_mean(part.float(), scene["superpoints"]) for part, scene in parts]
        tokens, mask_feats = list(map(self.tokens, pooled)), list(map(self.mask_feats, pooled))

        def predict(x: Tensor) -> Prediction:
            x = self.norm(x)
            masks = [queries @ feats.T for queries, feats in zip(x, mask_feats, strict=True)]
            return self.cls_head(x), self.mask_score_head(x)[..., 0], masks

        x = self.queries.expand(len(scenes), -1, -1)
        predictions = [predict(x)]
        for layer in self.layers:
            x = layer(x, tokens, predictions[-1][2])
            predictions.append(predict(x))
        return predictions

    def loss(self, scenes: list[dict]) -> Tensor:
        """Match and score every prediction, scene by scene."""
        weights = torch.ones(self.num_classes + 1, device=self.queries.device)
        weights[-1] = 0.1
        total = 0
        for cls_logits, scores, mask_logits in self(scenes):
            classes = torch.full_like(scores, self.num_classes, dtype=torch.long)
            for b, scene in enumerate(scenes):
                if len(scene["labels"]):
                    rows, columns = _match(cls_logits[b], mask_logits[b], scene)
                    classes[b, rows] = scene["labels"][columns]
                    matched = mask_logits[b][rows], scores[b, rows], scene["masks"][columns]
                    total = total + _mask_loss(*matched) / len(scenes)
            total = total + 0.5 * F.cross_entropy(cls_logits.mT, classes, weights)
        return total

    @torch.no_grad()
    def predict(self, scene: dict) -> dict[str, Tensor]:
        """Return the `masks` (I, N), `labels` and `scores` of up to 100 objects."""
        (cls_logits,), (quality,), (logits,) = self([scene])[-1]
        scores, best = (cls_logits.softmax(1)[:, :-1] * quality[:, None]).flatten().topk(100)
        logits, labels = logits[best // self.num_classes], best % self.num_classes
        members = logits > 0
        scores = scores * (logits.sigmoid() * members).sum(1) / (members.sum(1) + 1e-6)
        kept = (scores > 0) & ((members * scene["superpoints"].bincount()).sum(1) > 100)
        masks = members[kept][:, scene["superpoints"]]
        return dict(masks=masks, labels=labels[kept], scores=scores[kept])


@torch.no_grad()
def _match(cls_logits: Tensor, logits: Tensor, scene: dict) -> list[Tensor]:
    truth, probs = scene["masks"], logits.sigmoid()
    bce = (F.softplus(-logits) @ truth.T + F.softplus(logits) @ (1 - truth).T) / truth.shape[1]
    dice = 1 - (2 * probs @ truth.T + 1) / (probs.sum(1, keepdim=True) + truth.sum(1) + 1)
    cost = bce + dice - 0.5 * cls_logits.float().softmax(1)[:, scene["labels"]]
    return [torch.as_tensor(i, device=cost.device) for i in linear_sum_assignment(cost.cpu())]


def _mask_loss(logits: Tensor, scores: Tensor, truth: Tensor) -> Tensor:
    probs, members = logits.sigmoid(), logits >= 0
    dice = 1 - (2 * (probs * truth).sum(1) + 1) / (probs.sum(1) + truth.sum(1) + 1)
    loss = F.binary_cross_entropy_with_logits(logits, truth) + dice.mean()
    shared = (members * truth).sum(1)
    iou = shared / (members.sum(1) + truth.sum(1) - shared + 1e-6)
    good = iou > 0.5
    return loss + 0.5 * F.mse_loss(scores[good], iou[good]) if good.any() else loss
