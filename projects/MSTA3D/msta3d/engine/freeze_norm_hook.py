from typing import Any

from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.nn.modules.batchnorm import _BatchNorm

LEAST_BATCHES = 200


@HOOKS.register_module()
class FreezeNormHook(Hook):
    """Trains with BatchNorm's stored statistics, as prediction will run.

    With one scene a batch, a model otherwise comes to rely on each scene's own statistics.

    Args:
        begin: The share of the run after which the statistics stay as they are, once they rest
            on `LEAST_BATCHES` batches.
    """

    def __init__(self, begin: float = 0.0) -> None:
        self.begin = begin

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if runner.iter >= self.begin * runner.max_iters:
            for module in runner.model.modules():
                if isinstance(module, _BatchNorm) and module.training and _has_statistics(module):
                    module.training = False


def _has_statistics(norm: _BatchNorm) -> bool:
    """Tell whether a norm has seen enough. One that starts from nothing has to go on learning."""
    return norm.num_batches_tracked is not None and int(norm.num_batches_tracked) >= LEAST_BATCHES
