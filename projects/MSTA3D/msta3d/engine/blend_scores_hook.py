from collections.abc import Mapping

from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner


@HOOKS.register_module()
class BlendScoresHook(Hook):
    """Adds `blend` to the scores of each validation, so that `save_best` can weigh several.

    Args:
        weights: By the scores' names. The blend is their weighted mean.
    """

    priority = "HIGHEST"  # Before the scores are logged.

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        total = sum(weight * metrics[name] for name, weight in self.weights.items())
        metrics["blend"] = total / sum(self.weights.values())
