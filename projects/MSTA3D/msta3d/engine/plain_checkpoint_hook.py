from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from msta3d.fileio.checkpoint import describe, to_plain


@HOOKS.register_module()
class PlainCheckpointHook(Hook):
    """Saves checkpoints as tensors and plain data, with a format version, classes and config."""

    priority = "LOWEST"

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        # The history of logged values is a pickled class. It only smooths the next log line.
        hub = checkpoint["message_hub"]
        hub["log_scalars"] = {}
        hub["resumed_keys"] = {
            k: v for k, v in hub["resumed_keys"].items() if k in hub["runtime_info"]
        }
        checkpoint.update({k: to_plain(v) for k, v in checkpoint.items() if k != "state_dict"})
        meta = checkpoint["meta"]
        classes = meta.get("dataset_meta", {}).get("classes") or ()
        meta["msta3d"] = describe(classes, runner.cfg.to_dict())
