import torch
from mmdet3d.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.structures.decoder_io import DecoderOutput
from msta3d.structures.masks import SuperpointMasks


@TASK_UTILS.register_module()
class TopKPostProcessor:
    """Keeps the best (query, class) pairs. Their masks may overlap, and there is no NMS.

    Args:
        topk: The most pairs to keep. One query can appear with several classes.
        score_thr: A pair has to score more than this.
        min_points: A mask has to have more points than this.
    """

    def __init__(self, topk: int = 100, score_thr: float = 0.0, min_points: int = 100) -> None:
        self.topk, self.score_thr, self.min_points = topk, score_thr, min_points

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
        scores, best = table.flatten().topk(min(self.topk, table.numel()))
        queries, labels = best // table.shape[1], best % table.shape[1]

        logits = scene.mask_logits[queries]
        members = logits > 0
        scores = scores * (logits.sigmoid() * members).sum(1) / (members.sum(1) + 1e-6)
        points = (members * torch.bincount(superpoints, minlength=members.shape[1])).sum(1)
        order = scores.argsort(descending=True, stable=True)
        kept = order[((scores > self.score_thr) & (points > self.min_points))[order]]
        return InstanceData(
            masks=SuperpointMasks(members[kept], superpoints),
            labels_3d=labels[kept],
            scores_3d=scores[kept],
            queries=queries[kept],
        )
