from pathlib import Path
from typing import Any

import torch
from mmdet3d.registry import RUNNERS
from mmengine.device import get_device
from mmengine.dist import is_main_process
from mmengine.logging import MessageHub
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import BaseLoop, Runner
from torch import nn
from torch.nn.modules.utils import consume_prefix_in_state_dict_if_present
from torch.nn.utils import clip_grad_norm_
from torch.utils.data import DataLoader

from msta3d.compat import start_cpu_process_group
from msta3d.engine.deferring_message_hub import DeferringMessageHub
from msta3d.engine.finite_loss_hook import FiniteLossHook
from msta3d.engine.schedule import Schedule
from msta3d.engine.slurm import export_slurm_ranks
from msta3d.engine.work_dir import latest_checkpoint, own_work_dir, set_checkpoints_aside
from msta3d.fileio.atomic import atomic_path
from msta3d.fileio.checkpoint import description, read_own_checkpoint, setting_changes
from msta3d.structures.errors import InputError


@RUNNERS.register_module()
class MSTA3DRunner(Runner):
    """mmengine's runner, with checkpoints that run no code, and with several ranks on a CPU.

    It reads two more keys at the top of a config. Both name a checkpoint to start training from,
    and give way to `load_from` and to resuming:

    - `finetune_from` takes all weights. Classes that it lacks start anew.
    - `backbone_from` takes the backbone alone.

    It serves any model. One whose weights fit any classes says so with `open_vocabulary = True`.
    A module that knows how to fit its weights to other classes has a method `adapt_classes`, as
    `TwinAttentionDecoder` does.
    """

    _load_from: str | None
    owns_checkpoints = False  # Whether those in the work dir are this run's.
    _has_schedule = False  # Whether the loaded checkpoint holds one.

    @classmethod
    def from_cfg(cls, cfg: Any) -> Runner:
        cfg = cfg.copy()
        cfg["work_dir"] = own_work_dir(cfg["work_dir"], getattr(cfg, "filename", None))
        return super().from_cfg(cfg)

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher in ("pytorch", "slurm") and get_device() == "cpu":
            if self.launcher == "slurm":
                export_slurm_ranks()
            start_cpu_process_group()
        super().setup_env(env_cfg)

    def build_message_hub(self, message_hub: dict | None = None) -> MessageHub:
        return DeferringMessageHub.get_instance(
            **{"name": self._experiment_name, **(message_hub or {})}
        )

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu":  # mmengine would pass `device_ids`.
            if self.cfg.get("sync_bn"):
                raise InputError("--sync_bn needs GPUs: torch has no synchronised norm for a CPU")
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=model, broadcast_buffers=False, find_unused_parameters=unused
            )
        return super().wrap_model(model_wrapper_cfg, model)

    @staticmethod
    def build_dataloader(*args: Any, **kwargs: Any) -> DataLoader:
        """Build a loader. Scenes too few for one batch make a short one, instead of none at all."""
        loader: Any = Runner.build_dataloader(*args, **kwargs)
        if not len(loader):
            loader.batch_sampler.drop_last = False
        return loader

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        """Build the optimiser, so that its step never waits for a GPU.

        AdamW is fused where torch can. It is the same update, and takes float16's loss scale
        without a wait.
        """
        if not isinstance(optim_wrapper, dict):
            return super().build_optim_wrapper(optim_wrapper)
        settings: Any = optim_wrapper.get("optimizer")
        adamw = isinstance(settings, dict) and settings["type"] == "AdamW"
        fusable = get_device() == "cuda" or (get_device() == "cpu" and torch.__version__ >= "2.4")
        if adamw and fusable and not settings.get("foreach"):
            optim_wrapper = {**optim_wrapper, "optimizer": {"fused": True, **settings}}
        wrapper: Any = super().build_optim_wrapper(optim_wrapper)
        if getattr(wrapper, "clip_func", None) is clip_grad_norm_:
            wrapper.clip_func = self._clip_gradients
        return wrapper

    def _clip_gradients(self, *args: Any, **kwargs: Any) -> None:
        """Log the norm here: mmengine would wait for it, if it were returned."""
        self.message_hub.update_scalar("train/grad_norm", clip_grad_norm_(*args, **kwargs))

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        """Save so that the file is whole or absent, and replaces none of an earlier run.

        All ranks call this, and the first writes.
        """
        for hook in self.hooks:
            if isinstance(hook, FiniteLossHook):
                hook.check_before_saving(self)
        if not is_main_process():
            return
        with atomic_path(Path(out_dir, filename), durable=True) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)
            earlier = Path(out_dir, f"before_{self.timestamp}")
            if not self.owns_checkpoints and set_checkpoints_aside(Path(out_dir), earlier):
                self.logger.warning(f"Moved the checkpoints of an earlier run to {earlier}")
            self.owns_checkpoints = True

    def load_checkpoint(self, filename: str, map_location: Any = "cpu", **_: Any) -> dict:
        """Load all weights of a checkpoint that was trained on the dataset's classes."""
        checkpoint = read_own_checkpoint(filename, map_location)
        if self._resume and "message_hub" not in checkpoint:
            raise InputError(f"{filename}: it holds no run to resume; set finetune_from")
        self._has_schedule = "param_schedulers" in checkpoint
        checkpoint.get("meta", {}).pop("config", None)  # `resume` would execute it.
        saved, wanted = description(checkpoint).get("classes"), self._fixed_classes()
        if saved and wanted and saved != wanted:
            raise InputError(
                f"{filename} knows the classes {saved}, but the dataset has {wanted}; "
                "to train on other classes, set finetune_from"
            )
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self._load_weights(self._bare_model(), checkpoint, filename)
        return checkpoint

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """Resume with the config's number of epochs, and with no claim on other runs' files."""
        schedule = Schedule(self.param_schedulers if type(self.param_schedulers) is list else [])
        super().resume(filename, *args, **kwargs)
        if schedule.changed() or not self._has_schedule:  # A best checkpoint holds none.
            schedule.replay(self.epoch, self.iter)
            self.logger.info("The checkpoint has another schedule or none; the config's applies")
        info = self.message_hub.runtime_info
        self.owns_checkpoints = Path(filename).resolve().parent == Path(self.work_dir).resolve()
        if not self.owns_checkpoints:  # mmengine would delete the files that these keys name.
            info.pop("keep_ckpt_ids", None)
        for key in [key for key in info if key.startswith("best_ckpt")]:
            if Path(info[key]).resolve().parent != Path(self.work_dir).resolve():
                del info[key]
                info.pop(key.replace("best_ckpt", "best_score"), None)

    def load_or_resume(self) -> None:
        model, classes = self._bare_model(), self._fixed_classes()
        count = getattr(getattr(model, "decoder", None), "num_classes", len(classes))
        if classes and len(classes) != count:
            raise InputError(
                f"the dataset has {len(classes)} classes, but model.decoder.num_classes is {count}"
            )
        if self._resume and self._load_from is None and not self._has_loaded:
            latest = latest_checkpoint(Path(self.work_dir))
            self._load_from = str(latest) if latest else None
        super().load_or_resume()
        if self._has_loaded or not model.state_dict():
            return
        if not isinstance(self._train_loop, BaseLoop):
            raise InputError("there are no weights to test; give --checkpoint")
        if path := self.cfg.get("finetune_from"):
            checkpoint = read_own_checkpoint(path)
            weights = checkpoint.get("state_dict", checkpoint)
            saved = description(checkpoint).get("classes", [])
            _adapt_classes(model, weights, saved, self._classes())
            self._load_weights(model, checkpoint, path)
        elif path := self.cfg.get("backbone_from"):
            checkpoint = read_own_checkpoint(path)
            weights = checkpoint.get("state_dict", checkpoint)
            part = {name: value for name, value in weights.items() if name.startswith("backbone.")}
            self._load_weights(nn.ModuleDict({"backbone": model.backbone}), part, path)

    def _load_weights(self, module: nn.Module, checkpoint: dict, path: str) -> None:
        changes = setting_changes(checkpoint, self.cfg.get("model", {}))
        remark = f"It was trained with other settings: {', '.join(changes)}"
        weights = checkpoint.get("state_dict", checkpoint)
        consume_prefix_in_state_dict_if_present(weights, "module.")
        try:
            missing, spare = module.load_state_dict(weights, strict=False)
            # A model may leave frozen weights out of its state; those are not missing.
            faults = [f"{name} is missing from it" for name in module.state_dict().keys() & missing]
            if faults := sorted(faults) + [f"{name} is not in the model" for name in spare]:
                raise InputError(f"the checkpoint does not fit: {'; '.join(faults[:5])}")
        except (InputError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:1000]
            raise InputError(f"{path}: {cause}" + f". {remark}" * bool(changes)) from None
        if changes:  # The weights fit, but may mean something else here.
            self.logger.warning(f"{path}: {remark}")
        self._has_loaded = True
        self.logger.info(f"Loaded weights from {path}")

    def _bare_model(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def _classes(self) -> list[str]:
        """Return the classes of the loop that is about to run, if one has been built."""
        for loop in (self._train_loop, self._test_loop, self._val_loop):
            if isinstance(loop, BaseLoop):
                return list(getattr(loop.dataloader.dataset, "metainfo", {}).get("classes") or ())
        return []

    def _fixed_classes(self) -> list[str]:
        """Return the classes that the weights have to be made for; none if they fit any."""
        return [] if getattr(self._bare_model(), "open_vocabulary", False) else self._classes()


def _adapt_classes(model: nn.Module, weights: dict, saved: list[str], classes: list[str]) -> None:
    """Fit `weights`, which were trained on the classes `saved`, to a model for `classes`."""
    for name, module in model.named_modules():
        if hasattr(module, "adapt_classes"):
            weights.update(module.adapt_classes(weights, name and f"{name}.", saved, classes))
    # In any other model, a class layer shows by having a row per class on both sides.
    rows = {row: saved.index(name) for row, name in enumerate(classes) if name in saved}
    for name, own in model.state_dict().items():
        given = weights.get(name, own)
        per_class = own.shape[:1] == (len(classes),) and given.shape == (len(saved), *own.shape[1:])
        if per_class and given.shape != own.shape:
            weights[name] = own.cpu().clone()
            weights[name][list(rows)] = given[list(rows.values())]
