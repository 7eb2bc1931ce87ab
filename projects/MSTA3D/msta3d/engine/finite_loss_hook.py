from typing import Any

import torch
from mmdet3d.registry import HOOKS
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from msta3d.kernels.transfer import to_host


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops all ranks at a loss that is not finite, before a broken checkpoint replaces a good one.

    Args:
        interval: The steps between checks on a GPU, where each makes the host wait. The error
            still names the first bad step. `MSTA3DRunner` also checks before it saves.
    """

    def __init__(self, interval: int = 50) -> None:
        self.interval = interval
        self._unchecked: list[tuple[Tensor, str]] = []
        self._step, self._scenes = 0, "no scene"

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        samples = data_batch.get("data_samples") if isinstance(data_batch, dict) else None
        self._step, self._scenes = runner.iter + 1, ", ".join(map(_name, samples or [None]))
        loss = torch.as_tensor(outputs["loss"]).detach()
        self._unchecked.append((loss, self._scenes))
        if loss.is_cpu or self._step % self.interval == 0:
            self._check()

    def before_val(self, runner: Runner) -> None:
        self._check()

    def after_train(self, runner: Runner) -> None:
        self._check()

    def check_before_saving(self, runner: Runner) -> None:
        """Check the weights too, since a finite loss can have a gradient that is not."""
        self._check()
        statistics = [value for name, value in runner.model.named_buffers() if "running_" in name]
        weights = [value for value in runner.model.parameters() if value.requires_grad]
        finite = all(to_host([value.isfinite().all() for value in weights + statistics]))
        _stop("the weights are not finite after", None if finite else (self._step, self._scenes))

    def _check(self) -> None:
        steps, self._unchecked = self._unchecked, []
        losses = to_host([loss for loss, _ in steps])
        numbered = enumerate(zip(losses, steps, strict=True), self._step + 1 - len(steps))
        faults = ((step, scenes) for step, (loss, (_, scenes)) in numbered if not loss.isfinite())
        _stop("the loss is not finite at", next(faults, None))


def _name(sample: Any) -> str:
    names = (getattr(sample, key, None) for key in ("lidar_path", "img_path", "sample_idx"))
    return next((str(name) for name in names if name is not None), "a scene")


def _stop(what: str, fault: tuple[int, str] | None) -> None:
    """Raise on all ranks if any has a fault, which is a step and its scenes."""
    if faults := sorted(filter(None, all_gather_object(fault))):
        first = faults[0][0]
        scenes = ", ".join(scenes for step, scenes in faults if step == first)
        raise FloatingPointError(
            f"{what} step {first}, on {scenes}; `--resume` goes on from the last checkpoint"
        )
