from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner


@HOOKS.register_module()
class ValidateStartHook(Hook):
    """Validates the weights that a run starts from, as its epoch 0, and at the end logs the gain.

    They are the first best checkpoint, so the last one scores no less. Without loaded weights,
    and in a resumed run, it validates nothing.
    """

    def before_train_epoch(self, runner: Runner) -> None:
        # In `before_train`, the checkpoint hook would not be ready yet.
        if runner.iter == 0 and runner._has_loaded and runner.val_loop is not None:
            runner.logger.info("Validating the starting weights")
            runner.val_loop.run()
            runner.message_hub.update_info("start_score", runner.message_hub.get_info("best_score"))

    def after_val(self, runner: Runner) -> None:
        runner.message_hub.update_info("last_scored_iter", runner.iter)

    def after_train(self, runner: Runner) -> None:
        # A run may have been stopped between its last checkpoint and that one's validation.
        if runner.message_hub.get_info("last_scored_iter", runner.iter) < runner.iter:
            runner.val_loop.run()
        start, best, path = map(
            runner.message_hub.get_info, ("start_score", "best_score", "best_ckpt")
        )
        if start is None or path is None:
            return
        if best > start:
            runner.logger.info(f"The score rose from {start:.3f} to {best:.3f}. Use {path}")
        else:
            runner.logger.warning(
                f"No epoch beat the starting weights' score of {start:.3f}, so {path} holds those. "
                "They have learnt no new class, which the last epoch's may have. More rooms help"
            )
