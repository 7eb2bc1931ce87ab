"""Checkpoints that hold only tensors and plain data, so that loading one runs no code."""

import os
import pickle
import re
from typing import Any

import numpy as np
import torch

from msta3d.structures.errors import InputError

FORMAT_VERSION = 1


def read_checkpoint(path: str | os.PathLike, map_location: Any = "cpu") -> dict:
    """Load a checkpoint with torch's weights-only loader, and check its format version."""
    with open(os.path.expanduser(path), "rb") as file:
        try:
            checkpoint = torch.load(file, map_location=map_location, weights_only=True)
        except Exception as error:  # A damaged file can raise nearly anything.
            found = re.search(r"Unsupported (?:global: GLOBAL|class) (\S+)", str(error))
            if isinstance(error, pickle.UnpicklingError) and found:
                cause = f"it holds the Python object {found[1]}, and loading that could run code"
            else:
                cause = "it is damaged, holds pickled code or is no checkpoint"
            raise InputError(f"{path}: {cause}") from error
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get("meta", {}), dict):
        raise InputError(f"{path}: it is no checkpoint")
    version = description(checkpoint).get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version}, but this msta3d reads {FORMAT_VERSION}; upgrade it"
        )
    return checkpoint


def read_own_checkpoint(path: str | os.PathLike, map_location: Any = "cpu") -> dict:
    """As `read_checkpoint`, but refuse a file of the authors' that has not been converted."""
    checkpoint = read_checkpoint(path, map_location)
    if "model" in checkpoint:
        raise InputError(f"{path}: it is in the authors' layout; run `msta3d convert-checkpoint`")
    return checkpoint


def describe(classes: tuple[str, ...], config: dict) -> dict:
    """Return what a checkpoint holds under `meta["msta3d"]`."""
    return to_plain(dict(format_version=FORMAT_VERSION, classes=list(classes), config=config))


def description(checkpoint: dict) -> dict:
    """Return a checkpoint's `meta["msta3d"]`; empty for a file of bare weights."""
    return checkpoint.get("meta", {}).get("msta3d", {})


def setting_changes(checkpoint: dict, model: dict) -> list[str]:
    """List the settings of the network in which a checkpoint's config differs from `model`.

    Left out are the class count, the back ends, and settings that only one of the two states.
    """

    def compare(name: str, saved: Any, own: Any) -> list[str]:
        if isinstance(saved, dict) and isinstance(own, dict):
            keys = [key for key in saved if key in own and key not in ("num_classes", "backend")]
            return [line for key in keys for line in compare(f"{name}.{key}", saved[key], own[key])]
        saved, own = (list(v) if isinstance(v, tuple) else v for v in (saved, own))
        return [] if saved == own else [f"{name}={saved} (here {own})"]

    network = {part: model[part] for part in ("backbone", "pooling", "decoder") if part in model}
    return compare("model", description(checkpoint).get("config", {}).get("model", {}), network)


def to_plain(value: Any) -> Any:
    """Return `value` as tensors and built-in types. Any other object becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {to_plain(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(to_plain, value))
    if isinstance(value, list | range):
        return list(map(to_plain, value))
    if value is None or isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str):
        return value
    return str(value)
