"""Which query answers for which object."""

import numpy as np
import torch
import torch.nn.functional as F
from mmdet3d.registry import TASK_UTILS
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from msta3d.structures.decoder_io import DecoderOutput


@TASK_UTILS.register_module()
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


@TASK_UTILS.register_module()
class HungarianMatcher:
    """Matches queries and objects one to one at the least cost, anew for each prediction.

    It takes the costs that `mmdet.HungarianAssigner` takes, but scores all of a scene's
    predictions in one call and copies them to the host once.

    Args:
        costs: Configs of costs, which are summed. They read `scores` (class logits) and `masks`
            of the queries, and `labels` and `masks` of the objects.
    """

    def __init__(self, costs: list[dict]) -> None:
        self.costs = [TASK_UTILS.build(cost) for cost in costs]

    @torch.no_grad()
    def cost(self, predictions: DecoderOutput, targets: InstanceData) -> Tensor:
        """Return the costs (T, Q, I) of one scene's T stacked predictions."""
        queries = InstanceData(
            scores=predictions.cls_logits.flatten(0, 1), masks=predictions.mask_logits.flatten(0, 1)
        )
        objects = InstanceData(labels=targets.labels_3d, masks=targets.superpoint_masks.float())
        total = torch.stack([cost(queries, objects) for cost in self.costs]).sum(0)
        return total.unflatten(0, predictions.cls_logits.shape[:2])

    def __call__(self, predictions: DecoderOutput, targets: InstanceData) -> tuple[Tensor, Tensor]:
        """Return the matched queries and their objects, each (T, min(Q, I))."""
        # scipy refuses NaN. A diverged step has to finish, so that its loss reports the scenes.
        costs = self.cost(predictions, targets).nan_to_num(1e6, 1e6, -1e6)
        pairs = np.array([linear_sum_assignment(cost) for cost in costs.cpu().numpy()])
        queries, objects = torch.from_numpy(pairs).to(costs.device).unbind(1)
        return queries, objects


@TASK_UTILS.register_module()
class SeedMatcher:
    """Matches each seeded query to the object that its seed lies on. Several may share one."""

    def __call__(self, predictions: DecoderOutput, targets: InstanceData) -> tuple[Tensor, Tensor]:
        """Return the matched queries and their objects, each (T, P) with equal rows."""
        if predictions.seeds is None:
            raise ValueError("SeedMatcher needs seeded queries: set decoder.seeder")
        objects, queries = targets.superpoint_masks[:, predictions.seeds.superpoints].nonzero().T
        layers = len(predictions.cls_logits)
        return queries.expand(layers, -1), objects.expand(layers, -1)
