from pathlib import Path
from typing import Any

import mmengine
import torch
from mmdet3d.registry import RUNNERS
from mmengine.device import get_device
from mmengine.dist import is_main_process
from mmengine.logging import MessageHub
from mmengine.model import BaseTTAModel, MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import BaseLoop, Runner
from mmengine.utils import digit_version
from torch import nn
from torch.nn.utils import clip_grad_norm_
from torch.utils.data import DataLoader

from msta3d.engine.deferring_message_hub import DeferringMessageHub
from msta3d.engine.finite_loss_hook import FiniteLossHook
from msta3d.engine.schedule import Schedule
from msta3d.engine.start import log_start, warn_of_scratch
from msta3d.engine.weights import WeightLoader, drop_later_head
from msta3d.engine.work_dir import latest_checkpoint, own_work_dir, set_checkpoints_aside
from msta3d.fileio.atomic import atomic_path
from msta3d.fileio.checkpoint import read_own_checkpoint
from msta3d.fileio.stored_network import with_stored_network
from msta3d.structures.errors import InputError

# The engine uses private names of mmengine's runner, hub and checkpoint hook. They are the same
# from 0.8, the least that mmdet3d takes, up to the releases before this one.
UNTESTED_MMENGINE = "0.12"


@RUNNERS.register_module()
class MSTA3DRunner(Runner):
    """mmengine's runner, with checkpoints that run no code, and with several ranks on a CPU.

    It reads two more keys at the top of a config. Both name a checkpoint to start training from,
    and give way to `load_from` and to resuming:

    - `finetune_from` takes all weights. Classes and heads that it lacks start afresh.
    - `backbone_from` takes the backbone alone.

    A third, `allow_other_settings`, lets it test a checkpoint under settings that give its weights
    another meaning. With a fourth, `default_network`, a checkpoint brings its own network. It
    serves any model.
    """

    _load_from: str | None
    _env_cfg: dict | None = None  # Until it is logged.
    owns_checkpoints = False  # Whether those in the work dir are this run's.
    _has_schedule = False  # Whether the loaded checkpoint holds one.

    @classmethod
    def from_cfg(cls, cfg: Any) -> Runner:
        cfg = cfg.copy()
        cfg["work_dir"] = own_work_dir(cfg["work_dir"], getattr(cfg, "filename", None))
        whole = cfg.get("load_from") or (
            cfg.get("resume") and latest_checkpoint(Path(cfg["work_dir"]))
        )
        path = whole or cfg.get("finetune_from")
        fitted = with_stored_network(cfg, path, finetuning=not whole) if path else cfg
        runner = super().from_cfg(fitted)
        if fitted is not cfg:
            runner.logger.info(f"The network is that of {path}, in place of the config's default")
        return runner

    def setup_env(self, env_cfg: dict) -> None:
        if digit_version(mmengine.__version__)[:2] >= digit_version(UNTESTED_MMENGINE)[:2]:
            raise InputError(
                f"mmengine {mmengine.__version__} is too new to train or test with this msta3d; "
                f"install 'mmengine<{UNTESTED_MMENGINE}'"
            )
        super().setup_env(env_cfg)  # `set_up_device` is around that, for every runner.

    def _log_env(self, env_cfg: dict) -> None:
        """Hold back the environment and the config, whose many lines would bury `log_start`'s."""
        self._env_cfg = env_cfg

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        if self._env_cfg is not None:  # The model has just been built.
            log_start(self, self._resume and latest_checkpoint(Path(self.work_dir)))
            super()._log_env(self._env_cfg)
            self._env_cfg = None
        super().register_hooks(*args, **kwargs)

    def build_message_hub(self, message_hub: dict | None = None) -> MessageHub:
        return DeferringMessageHub.get_instance(
            **{"name": self._experiment_name, **(message_hub or {})}
        )

    def build_model(self, model: Any) -> nn.Module:
        """Build the model. A run that began without a `SemanticHead` is resumed without one."""
        path = self._resume and (self._load_from or latest_checkpoint(Path(self.work_dir)))
        if path and isinstance(model, dict) and drop_later_head(model, path):
            self.cfg.model = model
            self.logger.info(f"{path} has no SemanticHead, so the run goes on without one")
        return super().build_model(model)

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
        if self._resume:
            self._weight_loader().check_resumable(checkpoint, filename)
        self._has_schedule = "param_schedulers" in checkpoint
        checkpoint.get("meta", {}).pop("config", None)  # `resume` would execute it.
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self._weight_loader().load(checkpoint, filename)
        self._has_loaded = True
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
                info.pop("start_score", None)

    def load_or_resume(self) -> None:
        loader = self._weight_loader()
        loader.check_class_count()
        if self._resume and self._load_from is None and not self._has_loaded:
            latest = latest_checkpoint(Path(self.work_dir))
            self._load_from = str(latest) if latest else None
        super().load_or_resume()
        if self._has_loaded or not loader.model.state_dict():
            return
        if not loader.training:
            raise InputError("there are no weights to test; give --checkpoint")
        if path := self.cfg.get("finetune_from"):
            loader.finetune_from(path)
        elif path := self.cfg.get("backbone_from"):
            loader.backbone_from(path)
        self._has_loaded = bool(path)
        warn_of_scratch(self)

    def _weight_loader(self) -> WeightLoader:
        """Return a loader for the loop that is about to run: the first that has been built."""
        loops = (self._train_loop, self._test_loop, self._val_loop)
        loop = next((loop for loop in loops if isinstance(loop, BaseLoop)), None)
        dataset = loop.dataloader.dataset if loop else None
        model = self.model.module if is_model_wrapper(self.model) else self.model
        model = model.module if isinstance(model, BaseTTAModel) else model
        training = isinstance(self._train_loop, BaseLoop)
        return WeightLoader(model, dataset, self.cfg, training, self.logger)
