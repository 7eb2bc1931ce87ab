from mmdet3d.registry import HOOKS
from mmengine.hooks import EMAHook
from mmengine.runner import Runner


@HOOKS.register_module()
class StayNearStartHook(EMAHook):
    """Validates and saves a running mean of the weights, in which the first keep a large share.

    Fine-tuned on a few rooms, the last weights are little better in those, and worse in others.

    Args:
        share: That of the first weights when the run ends, above 0 and below 1.
    """

    priority = "BELOW_NORMAL"  # Other hooks prepare the model first.

    def __init__(self, share: float = 0.7) -> None:
        if not 0 < share < 1:
            raise ValueError(f"StayNearStartHook takes a share between 0 and 1, not {share}")
        super().__init__()
        self.share = share

    def before_train(self, runner: Runner) -> None:
        self.ema_model.momentum = 1 - self.share ** (1 / runner.max_iters)
        if runner.iter == 0:  # The copy was made before `finetune_from` was loaded.
            self.ema_model.module.load_state_dict(self.src_model.state_dict())
