"""Which query answers for which object."""

import numpy as np
import torch
import torch.nn.functional as F
from mmdet3d.registry import TASK_UTILS
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from msta3d.kernels.transfer import to_device, to_host
from msta3d.models.msta3d.host_masks import host_masks
from msta3d.models.msta3d.shared_names import build_part
from msta3d.structures.decoder_io import DecoderOutput


def object_fields(targets: InstanceData) -> InstanceData:
    """Return I objects under mmdet's names: `labels`, `masks` (I, S) and `bboxes` (I, 6)."""
    boxes = dict(bboxes=targets.corners) if "corners" in targets else {}
    return InstanceData(labels=targets.labels_3d, masks=targets.superpoint_masks.float(), **boxes)


def query_fields(predictions: DecoderOutput, rows: tuple = ()) -> InstanceData:
    """Return the queries of a scene's T stacked predictions end to end, or the (T, P) at `rows`.

    The fields are the logits `scores` (K + 1) and `masks` (S), `queries` (D) and, if the decoder
    predicts them, `bboxes` (6).
    """
    fields = dict(
        scores=predictions.cls_logits,
        masks=predictions.mask_logits,
        bboxes=predictions.boxes,
        queries=predictions.queries,
    )
    return InstanceData(**{k: v[rows].flatten(0, 1) for k, v in fields.items() if v is not None})


@TASK_UTILS.register_module()
class CornerL1Cost:
    """The mean distance in metres between the six coordinates of each box and each target."""

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def __call__(self, pred_instances: InstanceData, gt_instances: InstanceData) -> Tensor:
        """Return costs (Q, I) from the fields `bboxes`, (Q, 6) and (I, 6)."""
        if "bboxes" not in pred_instances:
            raise ValueError("CornerL1Cost needs boxes: set decoder.box_query=True")
        return self.weight * (pred_instances.bboxes[:, None] - gt_instances.bboxes).abs().mean(2)


@TASK_UTILS.parent.register_module()  # See `shared_names`.
class MaskBCECost:
    """The mean binary cross-entropy of each mask against each target.

    It equals `mmdet.CrossEntropyLossCost` with half the work, as `bce(x, y) = softplus(x) - xy`.
    """

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = weight

    def __call__(self, pred_instances: InstanceData, gt_instances: InstanceData) -> Tensor:
        """Return costs (Q, I) from the fields `masks`: logits (Q, S), and targets (I, S)."""
        logits = pred_instances.masks
        total = F.softplus(logits).sum(1, keepdim=True) - logits @ gt_instances.masks.T
        return total * (self.weight / logits.shape[1])


@TASK_UTILS.parent.register_module()  # See `shared_names`.
class HungarianMatcher:
    """Matches queries and objects one to one at the least cost, anew for each prediction.

    It takes the costs that `mmdet.HungarianAssigner` takes, but scores all of a scene's
    predictions in one call, and copies those of a whole batch to the host at once.

    Args:
        costs: Configs of costs, which are summed. They get `query_fields` and `object_fields`.
    """

    def __init__(self, costs: list[dict]) -> None:
        self.costs = [build_part(TASK_UTILS, cost) for cost in costs]

    @torch.no_grad()
    def cost(self, predictions: DecoderOutput, targets: InstanceData) -> Tensor:
        """Return the costs (T, Q, I) of one scene's T stacked predictions."""
        queries, objects = query_fields(predictions), object_fields(targets)
        total = torch.stack([cost(queries, objects) for cost in self.costs]).sum(0)
        return total.unflatten(0, predictions.cls_logits.shape[:2])

    def __call__(self, predictions: DecoderOutput, targets: InstanceData) -> tuple[Tensor, Tensor]:
        """Return the matched queries and their objects, each (T, min(Q, I))."""
        return self.match_batch([predictions], [targets])[0]

    def match_batch(
        self, scenes: list[DecoderOutput], targets: list[InstanceData], extra: Tensor | float = 0
    ) -> list[tuple[Tensor, Tensor]]:
        """Match each scene as a call does, with one wait for all. `extra` adds to the costs."""
        matches = []
        for costs in to_host([self.cost(*s) + extra for s in zip(scenes, targets, strict=True)]):
            # scipy refuses NaN. A diverged step has to finish, so that its loss names the scenes.
            finite = costs.nan_to_num(1e6, 1e6, -1e6).numpy()
            pairs = torch.from_numpy(np.array([linear_sum_assignment(cost) for cost in finite]))
            queries, objects = to_device(pairs, scenes[0].cls_logits.device).unbind(1)
            matches.append((queries, objects))
        return matches


@TASK_UTILS.register_module()
class SeedMatcher:
    """Matches each seeded query to the object that its seed lies on. Several may share one."""

    def __call__(self, predictions: DecoderOutput, targets: InstanceData) -> tuple[Tensor, Tensor]:
        """Return the matched queries and their objects, each (T, P) with equal rows."""
        if (seeds := predictions.seeds) is None:
            raise ValueError("SeedMatcher needs seeded queries: set decoder.seeder")
        chosen = seeds.superpoints.cpu() if seeds.on_host is None else seeds.on_host
        pairs = host_masks(targets)[:, chosen].nonzero()
        objects, queries = to_device(pairs, seeds.superpoints.device).T
        layers = len(predictions.cls_logits)
        return queries.expand(layers, -1), objects.expand(layers, -1)
