"""The config inside a checkpoint, treated as data from a stranger.

A registry imports and calls any dotted `type`, and many registered classes read or write files.
So a stored config may name only our models and transforms, a few stock classes, and classes
that the user's own code has registered.
"""

from collections.abc import Iterator
from typing import Any

from mmdet3d.registry import MODELS, TASK_UTILS, TRANSFORMS
from mmengine import Config

from msta3d.structures.errors import InputError

OURS = (
    "msta3d.models.backbones.",
    "msta3d.models.msta3d.",
    "msta3d.models.prompted.",
    "msta3d.datasets.transforms.",
)
# The rest of these packages, and of all others of OpenMMLab, is not ours to vouch for.
LIBRARIES = ("msta3d.", "mm", "torch", "spconv.", "builtins")
STOCK = {"Det3DDataPreprocessor", "LoadPointsFromDict", "NormalizePointsColor"}
STOCK |= {"BN", "BN1d", "SyncBN", "naiveSyncBN1d", "GN", "LN", "ReLU", "GELU"}
# Its memory follows its settings, not the points.
TRAINING_ONLY = {"ElasticDistortion"}
# These say where files and initial weights come from, and neither is read.
IGNORED_KEYS = {"init_cfg", "pretrained", "backend_args", "file_client_args", "device"}
IGNORED_KEYS |= {"backend"}  # The one that trained the weights may not run here.
# These matter only in training, and the first two name a folder to write to.
IGNORED_KEYS |= {"feature_cache", "cache", "loss_retrieval", "loss_contrast", "loss_cosine"}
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
    if key == "type":
        return _vet_type(value)
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        if value.get("_scope_", "mmdet3d") != "mmdet3d":
            raise InputError(f"its config asks for the scope {value['_scope_']!r:.80}; {ADVICE}")
        names = [name for name in value if name not in {"_scope_", *IGNORED_KEYS}]
        return {name: _vet(value[name], name, depth + 1, budget) for name in names}
    if type(value) in (list, tuple):
        return type(value)(_vet(item, key, depth + 1, budget) for item in value)
    if type(value) is int and abs(value) > (MAX_QUERIES if "queries" in key else MAX_INTEGER):
        raise InputError(f"its config has the absurd size {key!r:.80}: {value}")
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise InputError(f"its config holds a {type(value).__name__} under {key!r:.80}")


def _vet_type(value: Any) -> str:
    name = value.removeprefix("mmdet3d.") if isinstance(value, str) else ""
    # Not `Registry.get`, which would import a module of that name.
    modules = [
        getattr(registry.module_dict[name], "__module__", "builtins")
        for own in (MODELS, TASK_UTILS, TRANSFORMS)
        for registry in (own, own.parent)
        if name in registry.module_dict
    ]
    trusted = all(module.startswith(OURS) or not module.startswith(LIBRARIES) for module in modules)
    if not modules or name in TRAINING_ONLY or not (trusted or name in STOCK):
        fault = "a checkpoint may not use" if modules else "is not registered"
        raise InputError(f"its config names {value!r:.80}, which {fault}; {ADVICE}")
    return name
