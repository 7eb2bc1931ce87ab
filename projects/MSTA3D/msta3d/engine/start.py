"""What a run says about itself before it starts, under any runner."""

from collections.abc import Callable
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.runner import Runner
from torch import nn

from msta3d.kernels.pooling import pooling_backend
from msta3d.kernels.sparse_conv.dispatch import conv_backend

# The keys of a config that name a checkpoint which only our runner loads. The first one wins.
OWN_SOURCES = ("finetune_from", "backbone_from")
_BACKENDS: dict[str, Callable] = {"backbone": conv_backend, "pooling": pooling_backend}


def log_start(runner: Runner, resumed: object = None) -> None:
    """Log the device, back ends and starting weights. `resumed` is what `--resume` will find."""
    device, log = torch.device(get_device()), runner.logger
    name = torch.cuda.get_device_name() if device.type == "cuda" else None
    name = name or f"threads: {torch.get_num_threads()}"
    log.info(f"Device: {device} ({name}), ranks: {runner.world_size}")
    model = getattr(runner.model, "module", runner.model)
    log.info(f"Back ends: {', '.join(_backends(model, device)) or 'none to choose'}")
    sources: dict[str, Any] = {"resume" if runner._resume else "load_from": runner._load_from}
    sources["resume"] = sources.get("resume") or resumed
    sources |= {key: runner.cfg.get(key) for key in OWN_SOURCES}
    if key := next(filter(sources.get, sources), None):
        log.info(f"Starting weights: {sources[key]} ({key})")
    else:
        log.info("Starting weights: none, so from scratch, except for parts that load their own")


def warn_of_scratch(runner: Runner) -> None:
    """Warn if the config's recipe is meant to start from weights, and none were loaded."""
    if not runner._has_loaded and (wanted := runner.cfg.get("recipe_starts_from")):
        runner.logger.warning(
            f"Training from scratch, though this recipe starts from {wanted}. Set backbone_from "
            "to that file (docs/training.md), or recipe_starts_from=None if this is meant"
        )


def is_ours(module: nn.Module) -> bool:
    """Tell whether a layer is of one of this package's classes, or of a subclass of one."""
    return any(kind.__module__.startswith("msta3d.") for kind in type(module).__mro__)


def _backends(model: nn.Module, device: torch.device) -> list[str]:
    found = []
    for part, resolve in _BACKENDS.items():
        modules: Any = dict(model.named_children()).get(part, nn.Identity()).modules()
        asked = {m.backend for m in modules if is_ours(m) and hasattr(m, "backend")}
        found += [f"{resolve(device, backend)} in the {part}" for backend in sorted(asked)]
    return found
