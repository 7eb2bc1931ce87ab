import torch
from mmdet3d.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.ops.selection import mask_nms, overlaps
from msta3d.structures.decoder_io import DecoderOutput
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.trust import trusted

KNEE = 0.99


def below_one(scores: Tensor) -> Tensor:
    """Bend the scores above `KNEE` towards 1. A clamp would tie them, and so change AP."""
    room = 1 - KNEE
    return scores.where(scores <= KNEE, 1 - room**2 / (scores - KNEE + room))


def seed_agreement(scene: DecoderOutput, superpoints: Tensor) -> Tensor:
    """Return each mask's mean IoU with the masks of the queries that start inside it, (Q,).

    On scans unlike those of training, that says more than the scores that the model predicts.
    A superpoint counts by the root of its points, of which `superpoints` (N,) tells.
    """
    if scene.seeds is None:
        raise ValueError("agreement needs seeded queries: set decoder.seeder")
    members, seeds = scene.mask_logits > 0, scene.seeds.superpoints
    weights = torch.bincount(superpoints, minlength=members.shape[1]).sqrt()
    shared = overlaps(members, weights)
    areas, voters = shared.diagonal(), members[:, seeds] * weights[seeds]
    iou = shared / (areas + areas[:, None] - shared + 1e-6)
    return (iou * voters).sum(1) / (voters.sum(1) + 1e-6)


@TASK_UTILS.register_module()
@trusted()
class TopKPostProcessor:
    """Keeps the best (query, class) pairs. Their masks may overlap.

    Args:
        topk: The most pairs to keep. One query can appear with several classes.
        score_thr: A pair has to score more than this.
        min_points: A mask has to have more points than this.
        nms_iou: First drop each query whose mask has a greater IoU with a better query's. None,
            as released, keeps them all.
        agreement: With seeded queries, whether to take the geometric mean of the predicted score
            and `seed_agreement`.
    """

    def __init__(
        self,
        topk: int = 100,
        score_thr: float = 0.0,
        min_points: int = 100,
        nms_iou: float | None = None,
        agreement: bool = False,
    ) -> None:
        self.topk, self.score_thr, self.min_points = topk, score_thr, min_points
        self.nms_iou, self.agreement = nms_iou, agreement

    def __call__(self, scene: DecoderOutput, superpoints: Tensor) -> InstanceData:
        """Turn one scene's prediction into objects.

        Args:
            scene: The prediction, without the batch axis.
            superpoints: Each point's fine superpoint, (N,).

        Returns:
            `masks`, `labels_3d`, `scores_3d` and `queries` (each object's), by descending score.
        """
        quality = scene.mask_scores
        if scene.box_scores is not None:
            quality = quality * scene.box_scores
        table = scene.cls_logits.softmax(-1)[:, :-1] * quality[:, None]
        if self.agreement:
            table = (table.clamp(min=0) * seed_agreement(scene, superpoints)[:, None]).sqrt()
        return self.select(scene, superpoints, table)

    def trimmed(self, scene: DecoderOutput) -> DecoderOutput:
        """Return a prediction without what may join no mask. Here that is nothing."""
        return scene

    def name(self, cls_logits: Tensor) -> Tensor:
        """Return one label, (Q,), for each query's class logits, (Q, K + 1)."""
        return cls_logits[:, :-1].argmax(1)

    def select(self, scene: DecoderOutput, superpoints: Tensor, table: Tensor) -> InstanceData:
        """As a call, from the score of each query for each label, (Q, K)."""
        sizes = torch.bincount(superpoints, minlength=scene.mask_logits.shape[1])
        rows = torch.arange(len(table), device=table.device)
        if self.nms_iou is not None:
            rows = mask_nms(scene.mask_logits > 0, sizes, table.amax(1), self.nms_iou)
        table = table[rows]
        scores, best = table.flatten().topk(min(self.topk, table.numel()))
        queries, labels = rows[best // table.shape[1]], best % table.shape[1]

        logits = scene.mask_logits[queries]
        members = logits > 0
        scores = scores * (logits.sigmoid() * members).sum(1) / (members.sum(1) + 1e-6)
        points = (members * sizes).sum(1)
        order = scores.argsort(descending=True, stable=True)
        scores = below_one(scores)  # The predicted IoUs have no bound.
        kept = order[((scores > self.score_thr) & (points > self.min_points))[order]]
        return InstanceData(
            masks=SuperpointMasks(members[kept], superpoints),
            labels_3d=labels[kept],
            scores_3d=scores[kept],
            queries=queries[kept],
        )
