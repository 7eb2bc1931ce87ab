"""The config inside a checkpoint, treated as data from a stranger.

A registry imports and calls any dotted `type`, and many registered classes read or write files.
So a stored config may name only those of our classes that are marked `trusted`, a few stock
classes, and classes that the user's own code has registered.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import torch
from mmdet3d.registry import MODELS, TASK_UTILS, TRANSFORMS
from torch.nn.modules.module import register_module_parameter_registration_hook

from msta3d.structures.errors import InputError
from msta3d.structures.trust import TRUSTED

# A class of these packages needs the mark, or a place in `STOCK`.
LIBRARIES = ("msta3d.", "mm", "torch", "spconv.", "builtins")
STOCK = {"Det3DDataPreprocessor", "LoadPointsFromDict", "NormalizePointsColor"}
STOCK |= {"BN", "BN1d", "SyncBN", "naiveSyncBN1d", "GN", "LN", "ReLU", "GELU"}
# These say where files and initial weights come from, and neither is read.
IGNORED_KEYS = {"init_cfg", "pretrained", "backend_args", "file_client_args", "device"}
IGNORED_KEYS |= {"backend"}  # The one that trained the weights may not run here.
MAX_VALUES, MAX_DEPTH, MAX_INTEGER, MAX_QUERIES = 2000, 12, 10**7, 5000
SPARE_WEIGHTS = 50_000_000  # So many too many still get the message that names the layer.


class UntrustedError(InputError):
    """A stored config names what only the user's own config may."""


def vetted(config: Any, largest: int = MAX_INTEGER) -> Any:
    """Return a copy of `config` that is safe to build, with no integer over `largest`."""
    return _vet(config, "config", 0, iter(range(1, MAX_VALUES)), largest)


def check_size(settings: dict, tensors: int, file_size: int) -> None:
    """Refuse a module that is far larger than its checkpoint, without allocating it."""
    error, made = InputError("its config describes a far larger model than its weights"), count()

    def on_parameter(*_: Any) -> None:
        if next(made) > 2 * tensors + 1000:
            raise error

    with register_module_parameter_registration_hook(on_parameter), torch.device("meta"):
        shapes = MODELS.build(settings).state_dict()
    if sum(value.numel() for value in shapes.values()) > file_size + SPARE_WEIGHTS:
        raise error


def registered_classes(given: Any) -> list[type]:
    """Return what a `type` may stand for. `Registry.get` would import a module of that name."""
    name = given.removeprefix("mmdet3d.") if isinstance(given, str) else ""
    return [
        registry.module_dict[name]
        for own in (MODELS, TASK_UTILS, TRANSFORMS)
        for registry in (own, own.parent)
        if name in registry.module_dict
    ]


def _vet(value: Any, key: str, depth: int, budget: Iterator[int], largest: int) -> Any:
    if depth > MAX_DEPTH or not next(budget, 0):
        raise InputError("its config is absurdly large")
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        if value.get("_scope_", "mmdet3d") != "mmdet3d":
            raise UntrustedError(f"its config asks for the scope {value['_scope_']!r:.80}")
        ignored = {"_scope_", *IGNORED_KEYS, *(_ignored(value["type"]) if "type" in value else ())}
        names = [name for name in value if name not in ignored]
        return {name: _vet(value[name], name, depth + 1, budget, largest) for name in names}
    if type(value) in (list, tuple):
        return type(value)(_vet(item, key, depth + 1, budget, largest) for item in value)
    if type(value) is int and abs(value) > (MAX_QUERIES if "queries" in key else largest):
        raise InputError(f"its config has the absurd size {key!r:.80}: {value}")
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise InputError(f"its config holds a {type(value).__name__} under {key!r:.80}")


def _ignored(given: Any) -> set[str]:
    """Return the arguments that a checkpoint may not give a class, if it may name that at all."""
    classes, stock = registered_classes(given), str(given).removeprefix("mmdet3d.") in STOCK
    unmarked = (getattr(cls, "__module__", "builtins") for cls in classes if cls not in TRUSTED)
    if not classes or (not stock and any(m.startswith(LIBRARIES) for m in unmarked)):
        fault = "a checkpoint may not use" if classes else "is not registered"
        raise UntrustedError(f"its config names {given!r:.80}, which {fault}")
    return {key for cls in classes for key in TRUSTED.get(cls, ())}
