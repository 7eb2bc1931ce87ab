from mmdet3d.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class IoUScoreLoss(nn.Module):
    """The squared error of a predicted IoU, over the pairs whose true IoU exceeds `min_iou`."""

    def __init__(self, min_iou: float = 0.5, loss_weight: float = 0.5) -> None:
        super().__init__()
        self.min_iou, self.loss_weight = min_iou, loss_weight

    def forward(self, pred: Tensor, target: Tensor) -> Tensor:
        """Average over each row of `pred` and `target` (T, P), then over the rows.

        A row without such a pair counts as 0.
        """
        counted = target > self.min_iou
        errors = ((pred - target).square() * counted).sum(-1) / counted.sum(-1).clamp(min=1)
        return self.loss_weight * errors.mean()
