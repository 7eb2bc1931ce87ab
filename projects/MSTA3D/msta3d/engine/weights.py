"""Putting a checkpoint's weights into the model of a run."""

import os
from dataclasses import dataclass
from typing import Any

from mmengine.logging import MMLogger
from torch import Tensor, nn
from torch.nn.modules.utils import consume_prefix_in_state_dict_if_present

from msta3d.fileio.checkpoint import description, read_own_checkpoint
from msta3d.fileio.stored_settings import check_settings, model_settings, setting_changes
from msta3d.structures.class_weights import Adaptable, carry_rows
from msta3d.structures.errors import InputError


@dataclass(frozen=True)
class WeightLoader:
    """Loads weights whole or not at all, into any model.

    Attributes:
        model: Without a wrapper. With `open_vocabulary = True`, its weights fit the classes of any
            dataset that has `gives_names = True`.
        dataset: That of the loop that is about to run, or None.
        config: The run's.
        training: Whether the weights will be trained on, so that they may meet other settings.
        logger: The run's.
    """

    model: Any
    dataset: Any
    config: Any
    training: bool
    logger: MMLogger

    def check_class_count(self) -> None:
        """Refuse a decoder for another number of classes than the dataset has."""
        classes = self._fixed_classes()
        count = getattr(getattr(self.model, "decoder", None), "num_classes", len(classes))
        if classes and len(classes) != count:
            raise InputError(
                f"the dataset has {len(classes)} classes, but model.decoder.num_classes is {count}"
            )

    def check_resumable(self, checkpoint: dict, path: str) -> None:
        """Refuse a checkpoint that holds no run, or whose optimiser knows a head that is gone."""
        if "message_hub" not in checkpoint:
            raise InputError(f"{path}: it holds no run to resume; set finetune_from")
        if "semantic.seen" in _weights(checkpoint) and not hasattr(self.model, "semantic"):
            raise InputError(f"{path}: its run has a SemanticHead; keep it, or set finetune_from")

    def load(self, checkpoint: dict, path: str) -> None:
        """Take all weights of a checkpoint that was trained on the dataset's classes."""
        saved, wanted = description(checkpoint).get("classes"), self._fixed_classes()
        if saved and wanted and saved != wanted:
            raise InputError(
                f"{path} knows the classes {saved}, but the dataset has {wanted}; "
                "to train on other classes, set finetune_from"
            )
        self._put(self.model, checkpoint, path)

    def finetune_from(self, path: str) -> None:
        """Take all weights of a checkpoint. Classes and heads that it lacks start afresh."""
        checkpoint = read_own_checkpoint(path)
        saved = description(checkpoint).get("classes", [])
        _adapt(self.model, _weights(checkpoint), saved, self._classes())
        self._put(self.model, checkpoint, path)

    def backbone_from(self, path: str) -> None:
        """Take a checkpoint's backbone alone."""
        weights = _weights(read_own_checkpoint(path))
        part = {name: value for name, value in weights.items() if name.startswith("backbone.")}
        self._put(nn.ModuleDict({"backbone": self.model.backbone}), part, path)

    def _put(self, module: nn.Module, checkpoint: dict, path: str) -> None:
        changes = setting_changes(checkpoint, self.config)
        remark = f"It was trained with other settings: {', '.join(changes)}"
        try:
            missing, spare = module.load_state_dict(_weights(checkpoint), strict=False)
            # A model may leave frozen weights out of its state; those are not missing.
            faults = [f"{name} is missing from it" for name in module.state_dict().keys() & missing]
            if faults := sorted(faults) + [f"{name} is not in the model" for name in spare]:
                raise InputError(f"the checkpoint does not fit: {'; '.join(faults[:5])}")
        except (InputError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:1000]
            raise InputError(f"{path}: {cause}" + f". {remark}" * bool(changes)) from None
        if not self.training:
            check_settings(checkpoint, self.config, path)
            if hasattr(self.model, "hold_untrained"):  # It may have been trained with fewer losses.
                self.model.hold_untrained(model_settings(description(checkpoint).get("config")))
        if changes:
            self.logger.warning(f"{path}: {remark}")
        self.logger.info(f"Loaded weights from {path}")

    def _classes(self) -> list[str]:
        return list(getattr(self.dataset, "metainfo", {}).get("classes") or ())

    def _fixed_classes(self) -> list[str]:
        """Return the classes that the weights have to be made for; none if they fit any."""
        gives_names = getattr(self.dataset, "gives_names", False)
        if gives_names and getattr(self.model, "open_vocabulary", False):
            return []
        return self._classes()


def drop_later_head(model: dict, path: str | os.PathLike) -> bool:
    """Take from a model's config a `SemanticHead` that the run to resume lacks. Tell if it did.

    That run's optimiser knows no such weights, and its schedule may leave no time to train them.
    """
    heads = model.get("heads") or {}
    names = [name for name, head in heads.items() if head and head["type"] == "SemanticHead"]
    if not names or "semantic.seen" in _weights(read_own_checkpoint(path)):
        return False
    model["heads"] = {**heads, names[0]: None}
    return True


def _weights(checkpoint: dict) -> dict[str, Tensor]:
    weights = checkpoint.get("state_dict", checkpoint)
    consume_prefix_in_state_dict_if_present(weights, "module.")
    return weights


def _adapt(model: nn.Module, weights: dict, saved: list[str], classes: list[str]) -> None:
    """Fit `weights`, which were trained on the classes `saved`, to a model for `classes`."""
    for name, module in model.named_modules():
        if isinstance(module, Adaptable):
            weights.update(module.adapt_weights(weights, name and f"{name}.", saved, classes))
    # In any other module, a class layer shows by having a row per class on both sides.
    for name, own in model.state_dict().items():
        given = weights.get(name, own)
        per_class = own.shape[:1] == (len(classes),) and given.shape == (len(saved), *own.shape[1:])
        if per_class and given.shape != own.shape:
            weights[name] = carry_rows(own, given, saved, classes)
