"""A model and its test pipeline from a checkpoint, without running code from that file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config, ConfigDict
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from torch import nn

import msta3d.plugin  # noqa: F401
from msta3d.apis.configs import config_path
from msta3d.fileio.checkpoint import (
    checkpoint_path,
    description,
    read_own_checkpoint,
    shipped_weights,
)
from msta3d.fileio.stored_config import UntrustedError, check_size, vetted
from msta3d.fileio.stored_network import with_stored_network
from msta3d.fileio.stored_settings import check_settings, find, model_settings
from msta3d.kernels.devices import usable_device
from msta3d.structures.errors import InputError, one_line

# Steps that read a prepared dataset or its labels, or would change the order of the results.
_DATASET_STEPS = {
    "ComputeSuperpoints",
    "GlobalAlignment",
    "InstanceClassMapping",
    "LoadAnnotations3D",
    "LoadSuperpoints",
    "PointSegClassMapping",
    "PointShuffle",
}
_MAX_STEPS = 32


def load_model(
    checkpoint: str | os.PathLike | None = None,
    config: str | os.PathLike | Config | dict | None = None,
    device: str | torch.device | None = None,
) -> Any:
    """Build a model for prediction, as mmdet3d's `init_model` does, but safely.

    Args:
        checkpoint: A file from `mim train` or `msta3d convert-checkpoint`, or the name of
            shipped weights. By default, the starter.
        config: A config, its path or a shipped name, in place of the one in the checkpoint.
            This one is trusted: it is run, and it may name any class. Where it would give the
            weights another meaning, it has to say `allow_other_settings = True`.
        device: By default a CUDA device if there is one.

    Returns:
        The model in evaluation mode. It has `dataset_meta["classes"]`, and `pipeline`, which
        turns `points` (N, 6) and `superpoints` (N, 2) into its input.

    Raises:
        InputError: One line that names the file at fault.
    """
    device = usable_device(device)
    path = shipped_weights("starter") if checkpoint is None else checkpoint_path(checkpoint)
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    if isinstance(config, str | os.PathLike):
        file = config_path(os.fspath(config))
        try:
            config = Config.fromfile(file)
        except Exception as error:  # It is the user's code.
            raise InputError(f"{file}: {one_line(error)}") from error
    try:
        with DefaultScope.overwrite_default_scope("mmdet3d"):
            model = _load(path, config)
    except Exception as error:  # Constructors fail on wrong settings in ways of their own.
        cause = one_line(error).removeprefix(f"{path}: ")
        if isinstance(error, UntrustedError):
            cause += "; if you trust it, pass a config with --config"
        elif not isinstance(error, InputError | OSError):
            cause = (
                f"no model can be built from it and {'the' if config else 'its'} config: {cause}"
            )
        raise InputError(f"{path}: {cause}") from error
    return revert_sync_batchnorm(model).to(device).eval()


def _load(path: Path, config: Any) -> nn.Module:
    saved = read_own_checkpoint(path)
    stored, config = description(saved), config and with_stored_network(config, path)
    if not (settings := config or stored.get("config")):
        raise InputError("it carries no config; pass one with --config")
    for candidate in (stored.get("config"), config):
        _check_instance_model(candidate)
    if not (dataset := find(settings, "test_dataloader", "dataset")):
        raise InputError(
            "the config has no test_dataloader to take the pipeline from; use --config"
        )
    model = {key: value for key, value in settings["model"].items() if key != "feature_cache"}
    parts = dict(model=dict(model, criterion=None), steps=list(_steps(dataset)))
    parts = ConfigDict(parts if config else vetted(parts))
    weights = saved.get("state_dict", saved)
    weights = {k.removeprefix("module."): v for k, v in weights.items() if torch.is_tensor(v)}
    weights = {k: v for k, v in weights.items() if not k.startswith("criterion.")}
    if not config:
        check_size(parts.model, len(weights), path.stat().st_size)
    with torch.random.fork_rng([]):
        model = MODELS.build(parts.model)
    model.load_state_dict(weights)
    for candidate in (stored.get("config"), config):
        model.hold_untrained(model_settings(candidate))
    if config:
        check_settings(saved, config, path)
    if not all(value.isfinite().all() for value in model.state_dict().values()):
        raise InputError("some of its weights are not finite; did training diverge?")

    classes = stored.get("classes") or saved.get("meta", {}).get("dataset_meta", {}).get("classes")
    if not classes and config:
        classes = DATASETS.build({**dataset, "pipeline": [], "lazy_init": True}).metainfo["classes"]
    if not isinstance(classes, list | tuple) or not all(isinstance(c, str) for c in classes):
        raise InputError("it carries no class names")
    if len(classes) != model.decoder.num_classes:
        raise InputError(f"{len(classes)} class names for {model.decoder.num_classes} classes")
    model.dataset_meta, model.pipeline = dict(classes=tuple(classes)), Compose(parts.steps)
    model.settings = str([parts, classes])
    return model


def _steps(dataset: dict) -> Iterator[dict]:
    """Yield the steps of a test pipeline that apply to points in memory."""
    if len(dataset["pipeline"]) > _MAX_STEPS:
        raise InputError(f"the test pipeline has over {_MAX_STEPS} steps")
    for step in dataset["pipeline"]:
        name = step["type"].removeprefix("mmdet3d.") if isinstance(step["type"], str) else None
        if name == "LoadPointsFromFile":
            yield {**step, "type": "LoadPointsFromDict"}
        elif name not in _DATASET_STEPS:
            yield step


def _check_instance_model(config: Any) -> None:
    """Refuse the config of another task, such as semantic segmentation: no advice would help."""
    model = config.get("model") if isinstance(config, dict | Config) else None
    if isinstance(model, dict) and "decoder" not in model:
        raise InputError(
            f"{model.get('type')!r:.80} is no MSTA3D instance model; score it with `mim test`"
        )
