from copy import deepcopy
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import HOOKS, MODELS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from msta3d.fileio.checkpoint import description, read_own_checkpoint
from msta3d.ops.objects import superpoint_structure
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import STRUCTURE, semantic_classes


@HOOKS.register_module()
class KeepStructureHook(Hook):
    """Keeps walls, floors and ceilings known while fine-tuning on data that does not label them.

    An unchanged copy of the model in `finetune_from` tells them from other things in every sample.
    A `SemanticHead` learns these `superpoint_guesses` where the data has no label. If the data
    has all of that model's classes, it guesses those too. It costs a pass of the backbone a step,
    and does nothing if that model knows none of the three.
    """

    teacher: Any = None

    def before_train(self, runner: Runner) -> None:
        self.classes = runner.train_dataloader.dataset.metainfo["classes"]
        own = {name.casefold() for name in self.classes}
        # Those that are classes of the data are labelled there. The last entry is for neither.
        self.offsets = np.array([*((k + 1) * (n not in own) for k, n in enumerate(STRUCTURE)), 0])
        path, heads = runner.cfg.get("finetune_from"), runner.cfg.model.get("heads") or {}
        if path and heads.get("semantic") and self.offsets.any():
            try:
                self._load_teacher(path, runner.cfg.model)
            except (InputError, OSError):  # A run may be resumed long after it began.
                runner.logger.info(f"{path} is gone or of another network, so it teaches no walls")
        if self.teacher is not None and runner.iter == 0:
            self._carry_labels(getattr(runner.model, "module", runner.model).semantic.seen)

    def _carry_labels(self, seen: torch.Tensor) -> None:
        """Let the head give what the teacher does, also at a validation before any step."""
        flags = zip(semantic_classes(self.saved), self.teacher.semantic.seen.tolist(), strict=True)
        known = {name for name, flag in flags if flag}
        if known - {*self.classes, *STRUCTURE}:  # Void takes the classes that are gone.
            known.add("void")
        shown = [name in known for name in semantic_classes(self.classes)]
        seen.masked_fill_(seen.new_tensor(shown) > 0, 1)

    def _load_teacher(self, path: str, model: dict) -> None:
        checkpoint, settings = read_own_checkpoint(path), deepcopy(model)
        if saved := tuple(description(checkpoint).get("classes", ())):
            settings["decoder"]["num_classes"] = len(saved)
            with torch.random.fork_rng([]):
                teacher = MODELS.build(settings)
            teacher.load_state_dict(checkpoint["state_dict"])
            self.teacher, self.saved = teacher.eval(), saved

    @torch.no_grad()
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if self.teacher is None:
            return
        teacher = self.teacher.to(next(runner.model.parameters()).device)
        batch = teacher.data_preprocessor(data_batch, False)
        fine = teacher.extract_feat(batch["inputs"], batch["data_samples"])["fine"]
        for index, sample in enumerate(data_batch["data_samples"]):
            probs = teacher.heads["semantic"].probs(fine.scene(index).values[0])
            if (structure := superpoint_structure(probs, self.saved)) is None:
                self.teacher = None
                return
            guesses = len(self.classes) + self.offsets[structure]
            if {*self.saved} <= {*self.classes}:  # Void would then contradict the labelled rooms.
                likeliest = probs[:, : len(self.saved)].argmax(1).cpu().numpy()
                labels = np.array([self.classes.index(name) for name in self.saved])
                guesses = np.where(structure < 0, labels[likeliest], guesses)
            sample.superpoint_guesses = torch.from_numpy(guesses)
