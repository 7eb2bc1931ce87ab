import math
from typing import Any

from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at a loss that is not finite, before broken checkpoints replace the good ones."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs["loss"].item()):
            scenes = ", ".join(
                s.get("lidar_path", s.get("img_path", "a scene"))
                for s in data_batch["data_samples"]
            )
            raise FloatingPointError(
                f"the loss is not finite at step {runner.iter + 1}, on {scenes}; "
                "`--resume` goes on from the last checkpoint"
            )
