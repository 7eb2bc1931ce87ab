import re
from collections import deque
from copy import copy
from pathlib import Path
from typing import Any

from mmdet3d.registry import HOOKS
from mmengine.dist import broadcast_object_list, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from msta3d.engine.work_dir import POINTER
from msta3d.fileio.atomic import atomic_path, remove_partial_files
from msta3d.fileio.checkpoint import read_checkpoint


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """mmengine's hook, in an order that can be killed at any moment.

    That one deletes the old checkpoint, and the old best one, before it writes the new. This one
    deletes last, and tidies up after a killed run. `MSTA3DRunner` makes each file whole or absent.
    """

    out_dir: str
    file_backend: Any
    keep_ckpt_ids: deque

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        if not hasattr(runner, "owns_checkpoints"):
            runner.logger.warning(
                f"Unlike MSTA3DRunner, {type(runner).__name__} may leave a half-written "
                "checkpoint, and overwrites those of an earlier run"
            )
        if is_main_process():
            for folder in {self.out_dir, runner.work_dir}:
                remove_partial_files(folder, suffixes=("", ".pth"))
        if self.save_best and getattr(runner, "owns_checkpoints", False):
            for metric in self.is_better_than:
                self._recover_best(runner, metric)

    def _recover_best(self, runner: Runner, metric: str) -> None:
        """Keep the best of the files: the checkpoint may have been saved before it, or after."""
        suffix = f"_{metric}" * (len(self.key_indicators) > 1)
        name = f"best_{metric}_{self.filename_tmpl}".replace("/", "_")
        pattern = r"\d+".join(map(re.escape, re.split(r"\{.*?\}", name)))
        files = sorted(Path(self.out_dir).glob("best_*")) if is_main_process() else []
        paths = [path for path in files if re.fullmatch(pattern, path.name)]
        best: list = [None, None]
        for path in paths:
            score = read_checkpoint(path)["message_hub"]["runtime_info"][f"best_score{suffix}"]
            if best[0] is None or self.is_better_than[metric](score, best[1]):
                best = [str(path), score]
        for path in paths:
            if str(path) != best[0]:
                path.unlink()
        broadcast_object_list(best)
        if best[0]:
            runner.message_hub.update_info(f"best_ckpt{suffix}", best[0])
            runner.message_hub.update_info(f"best_score{suffix}", best[1])
            if suffix:
                self.best_ckpt_path_dict[metric] = best[0]
            else:
                self.best_ckpt_path = best[0]

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        old = []
        if self.max_keep_ckpts > 0:
            steps = [kept for kept in self.keep_ckpt_ids if kept != step] + [step]
            # The file lists the one to delete too, so a resumed run finishes that job.
            runner.message_hub.update_info("keep_ckpt_ids", steps)
            old = steps[: -self.max_keep_ckpts]
            self.keep_ckpt_ids = deque(steps, self.max_keep_ckpts)
        name = self.filename_tmpl.format(step)
        self.last_ckpt = str(Path(self.out_dir, name))
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        parts = dict(save_optimizer=self.save_optimizer, meta=meta, by_epoch=self.by_epoch)
        runner.save_checkpoint(
            self.out_dir, name, save_param_scheduler=self.save_param_scheduler, **parts, **self.args
        )
        if is_main_process():
            with atomic_path(Path(runner.work_dir, POINTER), durable=True) as partial:
                partial.write_text(self.last_ckpt)
            for kept in old:
                Path(self.out_dir, self.filename_tmpl.format(kept)).unlink(missing_ok=True)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict) -> None:
        if not hasattr(self, "file_backend"):  # Validation without training keeps nothing.
            return
        backend, old = self.file_backend, list[str]()
        self.file_backend = copy(backend)
        self.file_backend.remove = old.append
        try:
            super()._save_best_checkpoint(runner, metrics)
        finally:
            self.file_backend = backend
        info = runner.message_hub.runtime_info
        # A repeated epoch gives the new file the name of the old.
        for path in set(old) - {info[key] for key in info if key.startswith("best_ckpt")}:
            backend.remove(path)
