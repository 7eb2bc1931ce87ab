"""Lets a config take its network from a checkpoint, so that it outlives a change of the starter.

Such a config repeats under `default_network` the `model` and the test `pipeline` that it has if
nobody overrides them. A checkpoint's own take their place, and the overrides stay.
"""

import inspect
import os
from contextlib import suppress
from copy import copy
from typing import Any

from mmengine.registry import DefaultScope

from msta3d.fileio.checkpoint import checkpoint_path, description, read_own_checkpoint
from msta3d.fileio.stored_config import UntrustedError, check_size, registered_classes, vetted
from msta3d.fileio.stored_settings import find, input_steps, plain, step_name
from msta3d.structures.errors import InputError, one_line

KEY = "default_network"
NETWORK = ("backbone", "pooling", "decoder")
TASK = ("heads", "post_processor", "test_cfg")  # Fine-tuning sets these anew.
_PACK, _ABSENT = "PackSuperpointInputs", object()


def with_stored_network(config: Any, path: str | os.PathLike, finetuning: bool = False) -> Any:
    """Return a copy of `config` for the network of a checkpoint, or itself if nothing changes.

    A part that a stored config may not name stays the config's. Heads that only the checkpoint
    has, such as those for prompts, come along frozen.

    Args:
        config: A `Config` or a dict. Without `default_network` it never changes.
        path: The checkpoint.
        finetuning: Whether to keep the config's own heads and settings of prediction.
    """
    if not (default := config.get(KEY)):
        return config
    checkpoint = read_own_checkpoint(path)
    try:
        found = _stored_default(description(checkpoint).get("config"), default, finetuning)
        if plain(found) == plain(default):
            return config
        fitted = _fitted(config, default, found)
        model = find(fitted, "model", "module") or fitted["model"]
        sizes = len(checkpoint.get("state_dict", ())), checkpoint_path(path).stat().st_size
        with DefaultScope.overwrite_default_scope("mmdet3d"):
            check_size(dict(model, criterion=None), *sizes)
    except Exception as error:  # Constructors fail on wrong settings in ways of their own.
        raise InputError(f"{path}: its network cannot be built: {one_line(error)}") from error
    return fitted


def _stored_default(stored: Any, default: dict, finetuning: bool) -> dict:
    """Return `default` with the vetted parts and steps that a checkpoint was trained on."""
    given = _unfolded(find(stored, KEY, "model") or find(stored, "model"))
    pipeline = find(stored, KEY, "pipeline") or find(
        stored, "test_dataloader", "dataset", "pipeline"
    )
    if not pipeline or find(given, "type") != default["model"]["type"]:
        return default
    model = dict(default["model"])
    for part in NETWORK if finetuning else NETWORK + TASK:
        with suppress(UntrustedError):
            model[part] = vetted(given.get(part))
    if finetuning:
        heads = dict(model.get("heads") or {})
        for name, head in (given.get("heads") or {}).items():
            with suppress(UntrustedError):
                heads.setdefault(name, vetted(head))
        model["heads"] = heads
        ratio, seeder = (
            find(default, "model", "decoder", "seeder", "ratio"),
            model["decoder"].get("seeder"),
        )
        if ratio and seeder:  # It is a setting of prediction, too.
            model["decoder"] = dict(model["decoder"], seeder=dict(seeder, ratio=ratio))
    # The classes are the dataset's in any case.
    model["decoder"] = dict(
        model["decoder"], num_classes=default["model"]["decoder"]["num_classes"]
    )
    steps = input_steps(pipeline)
    same = plain(list(steps.values())) == plain(list(input_steps(default["pipeline"]).values()))
    return dict(model=model, pipeline=default["pipeline"] if same else vetted([*steps.values()]))


def _unfolded(model: Any) -> Any:
    """Return a `PromptedMSTA3D`'s config as an `MSTA3D` with that head, and any other as it is."""
    if step_name(model) != "PromptedMSTA3D":
        return model
    arguments = inspect.signature(registered_classes("PromptHead")[0]).parameters
    head = {key: model[key] for key in model if key in arguments} | dict(type="PromptHead")
    return dict(model, type="MSTA3D", heads=dict(prompts=head, **(model.get("heads") or {})))


def _fitted(config: Any, default: dict, found: dict) -> Any:
    fitted, steps = copy(config), [input_steps(given["pipeline"]) for given in (default, found)]
    for key in config:
        if key.endswith(("_dataloader", "_pipeline")):
            fitted[key] = _with_steps(config[key], *steps)
    inner = find(config, "model", "module")  # --tta
    own = inner or config["model"]
    model = _merged(own, default["model"], found["model"])
    known = own.get("heads") or {}
    if added := [
        name for name, head in (model.get("heads") or {}).items() if head and name not in known
    ]:
        frozen = own.get("frozen") or []
        model = dict(model, frozen=[*([frozen] if isinstance(frozen, str) else frozen), *added])
    fitted["model"], fitted[KEY] = dict(config["model"], module=model) if inner else model, found
    return fitted


def _merged(own: Any, default: Any, found: Any) -> Any:
    """Return `found`, with the settings in which `own` departs from `default`."""
    if plain(own) == plain(default):
        return found
    versions = own, default, found
    if not all(isinstance(version, dict) for version in versions):
        return own
    if own.get("type") not in (default.get("type"), found.get("type")):
        return own
    merged = {key: _merged(*(v.get(key, _ABSENT) for v in versions)) for key in {**own, **found}}
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _with_steps(value: Any, default: dict[str, dict], found: dict[str, dict]) -> Any:
    """Give each pipeline inside `value` the input steps `found` in place of the `default` ones."""
    if isinstance(value, dict):
        return {key: _with_steps(item, default, found) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if _PACK not in (names := [step_name(step) for step in value]):
        return [_with_steps(item, default, found) for item in value]
    steps = [
        _merged(step, default.get(name), found.get(name))
        for name, step in zip(names, value, strict=True)
    ]
    place = names.index(_PACK)
    for name in reversed(found):  # A new step goes before the one that followed it.
        if name in names:
            place = names.index(name)
        elif name not in default:
            steps.insert(place, found[name])
            names.insert(place, name)
    return [step for step in steps if step is not None]
