"""Whether a checkpoint's weights mean under a config what they meant in training."""

import inspect
import os
from collections.abc import Iterator
from typing import Any

from mmengine import Config

from msta3d.fileio.checkpoint import description
from msta3d.fileio.stored_config import registered_classes
from msta3d.structures.errors import InputError

ALLOW = "allow_other_settings"  # The key at the top of a config that says that they are meant.
# The parts of a model that hold weights, and the steps that make the values which those read.
PARTS = ["backbone", "neck", "pooling", "decoder", "aggregator", "heads"]
PARTS += ["annotation_encoder", "fusion"]
STEPS = {"AddHeightAndSlope", "AddNormals", "AddSurfaceShape", "CenterPoints"}
STEPS |= {"NormalizePointsColor", "SymmetricColor"}
# Settings of speed, of training and of prediction, and where a published model is found.
FREE = {"_scope_", "backend", "bfloat16", "with_cp", "min_shape", "norm_cfg", "global_norm_cfg"}
FREE |= {"init_cfg", "num_classes", "dropout", "aux_weight"}
FREE |= {"ratio", "min_queries", "max_queries", "score_thr", "tracker", "namer", "true_masks"}
FREE |= {"max_train_queries", "name", "latin", "prompt_post_processor", "by_names"}
FREE |= {"semantic"}  # That head may come and go.


def setting_changes(checkpoint: dict, config: dict | Config) -> list[str]:
    """List the settings that give a checkpoint's weights another meaning under `config`.

    A setting that a config does not state counts with its class's default.
    """
    stored = description(checkpoint).get("config")
    models = (find(c, "model", "module") or find(c, "model") for c in (stored, config))  # --tta
    parts = ({part: find(model, part) for part in PARTS} for model in models)
    saved, own = ({name: part for name, part in found.items() if part} for found in parts)
    changes = list(_compare("model", saved, own))
    saved_steps, own_steps = _steps(stored), _steps(config)
    if saved_steps is not None and own_steps is not None:
        changes += _compare("pipeline", saved_steps, own_steps)
        if list(saved_steps) != list(own_steps):
            changes.append(f"the pipeline steps {list(saved_steps)} (here {list(own_steps)})")
    return changes


def check_settings(checkpoint: dict, config: dict | Config, path: str | os.PathLike) -> None:
    """Refuse to predict under `setting_changes`, unless the config says that they are meant."""
    if not config.get(ALLOW) and (changes := setting_changes(checkpoint, config)):
        raise InputError(
            f"{path}: it was trained with {', '.join(changes):.600}; use those settings, or put "
            f"{ALLOW} = True at the top of the config if the change is meant"
        )


def model_settings(config: Any) -> dict:
    """Return a config's `model`; an empty one if a checkpoint carries no such config."""
    return model if isinstance(model := find(config, "model"), dict) else {}


def _compare(name: str, saved: Any, own: Any) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(own, dict):
        saved, own = _with_defaults(saved), _with_defaults(own)
        for key in saved:
            if key in own and key not in FREE and not str(key).startswith("loss"):
                yield from _compare(f"{name}.{key}", saved[key], own[key])
    elif plain(saved) != plain(own):
        yield f"{name}={saved} (here {own})"


def _with_defaults(settings: dict) -> dict:
    """Add the defaults of the class that `settings` names, and of its bases."""
    defaults: dict = {}
    for cls in registered_classes(settings.get("type"))[:1]:
        for base in reversed(getattr(cls, "__mro__", ())):
            arguments = inspect.signature(base.__init__).parameters.values()
            defaults |= {a.name: a.default for a in arguments if a.default is not a.empty}
    return {**defaults, **settings}


def plain(value: Any) -> Any:
    """Return a value without the spellings that mean nothing: tuples, lists of one, our scope."""
    if isinstance(value, list | tuple):
        return plain(value[0]) if len(value) == 1 else [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, type):
        return value.__name__
    return value.removeprefix("mmdet3d.") if isinstance(value, str) else value


def _steps(config: Any) -> dict[str, dict] | None:
    pipeline = find(config, "test_dataloader", "dataset", "pipeline")
    return input_steps(pipeline) if pipeline else None


def input_steps(pipeline: list) -> dict[str, dict]:
    """Return a pipeline's `STEPS` in order, by name."""
    pipeline = [inner for step in pipeline for inner in find(step, "pipeline") or [step]]
    return {step_name(step): step for step in pipeline if step_name(step) in STEPS}


def step_name(step: Any) -> str:
    """Return the name of the class that a pipeline's step names."""
    return str(plain(find(step, "type")))


def find(config: Any, *keys: str) -> Any:
    """Return what a config holds under a path of keys, or None."""
    for key in keys:
        config = config.get(key) if isinstance(config, dict | Config) else None
    return config
