from mmdet3d.registry import HOOKS
from mmengine.hooks import EMAHook
from mmengine.runner import Runner


@HOOKS.register_module()
class StayNearStartHook(EMAHook):
    """Validates and saves a running mean of the weights, in which the first keep a share of 1 / e.

    Fine-tuned on a few rooms, the last weights are no better in those rooms, and worse in others.
    """

    priority = "BELOW_NORMAL"  # Other hooks prepare the model first.

    def before_train(self, runner: Runner) -> None:
        self.ema_model.momentum = 1 / runner.max_iters
        if runner.iter == 0:  # The copy was made before `finetune_from` was loaded.
            self.ema_model.module.load_state_dict(self.src_model.state_dict())
