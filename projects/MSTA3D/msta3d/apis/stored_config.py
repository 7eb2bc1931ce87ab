"""The config inside a checkpoint, treated as data from a stranger.

A registry imports and calls any dotted `type`, and many registered classes read or write files.
So a stored config may name only those of our classes that are marked `trusted`, a few stock
classes, and classes that the user's own code has registered.
"""

from collections.abc import Iterator
from typing import Any

from mmdet3d.registry import MODELS, TASK_UTILS, TRANSFORMS
from mmengine import Config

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
ADVICE = "if you trust it, pass a config with --config"


def vetted(config: Any) -> Any:
    """Return a copy of `config` that is safe to build, or raise an `InputError`."""
    return _vet(config, "config", 0, iter(range(1, MAX_VALUES)))


def check_instance_model(config: Any) -> None:
    """Refuse the config of another task, such as semantic segmentation: no advice would help."""
    model = config.get("model") if isinstance(config, dict | Config) else None
    if isinstance(model, dict) and "decoder" not in model:
        raise InputError(
            f"{model.get('type')!r:.80} is no MSTA3D instance model; score it with `mim test`"
        )


def _vet(value: Any, key: str, depth: int, budget: Iterator[int]) -> Any:
    if depth > MAX_DEPTH or not next(budget, 0):
        raise InputError("its config is absurdly large")
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        if value.get("_scope_", "mmdet3d") != "mmdet3d":
            raise InputError(f"its config asks for the scope {value['_scope_']!r:.80}; {ADVICE}")
        ignored = {"_scope_", *IGNORED_KEYS, *(_ignored(value["type"]) if "type" in value else ())}
        names = [name for name in value if name not in ignored]
        return {name: _vet(value[name], name, depth + 1, budget) for name in names}
    if type(value) in (list, tuple):
        return type(value)(_vet(item, key, depth + 1, budget) for item in value)
    if type(value) is int and abs(value) > (MAX_QUERIES if "queries" in key else MAX_INTEGER):
        raise InputError(f"its config has the absurd size {key!r:.80}: {value}")
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise InputError(f"its config holds a {type(value).__name__} under {key!r:.80}")


def _ignored(given: Any) -> set[str]:
    """Return the arguments that a checkpoint may not give a class, if it may name that at all."""
    name = given.removeprefix("mmdet3d.") if isinstance(given, str) else ""
    # Not `Registry.get`, which would import a module of that name.
    classes = [
        registry.module_dict[name]
        for own in (MODELS, TASK_UTILS, TRANSFORMS)
        for registry in (own, own.parent)
        if name in registry.module_dict
    ]
    unmarked = (getattr(cls, "__module__", "builtins") for cls in classes if cls not in TRUSTED)
    if not classes or (name not in STOCK and any(m.startswith(LIBRARIES) for m in unmarked)):
        fault = "a checkpoint may not use" if classes else "is not registered"
        raise InputError(f"its config names {given!r:.80}, which {fault}; {ADVICE}")
    return {key for cls in classes for key in TRUSTED.get(cls, ())}
