"""Patches for what mmdet3d's scripts do before, or without, any registered part of ours."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from importlib import import_module
from typing import Any

import torch
from mmcv.cnn.utils import flops_counter
from mmengine import Config
from mmengine.runner import Runner

from msta3d.engine.device import set_up_device
from msta3d.engine.flops import FlopCount
from msta3d.engine.runner import MSTA3DRunner
from msta3d.engine.start import OWN_SOURCES, is_ours, log_start, warn_of_scratch
from msta3d.structures.errors import InputError


def apply_patches() -> None:
    """Put each of our functions around the one that it takes first."""
    evaluation = import_module("mmdet3d.evaluation.functional.instance_seg_eval")
    _wrap(Config, "merge_from_dict", _merge_data_root)
    _wrap(Runner, "setup_env", set_up_device)
    _wrap(Runner, "load_or_resume", _check_start)
    _wrap(evaluation, "rename_gt", _take_arrays)
    _wrap(flops_counter, "add_flops_counting_methods", _count_flops)


def _wrap(owner: Any, name: str, wrapper: Callable) -> None:
    original = getattr(owner, name)
    call = partial(wrapper, original)
    setattr(owner, name, wraps(original)(lambda *args, **kwargs: call(*args, **kwargs)))


def _merge_data_root(merge: Callable, cfg: Config, options: dict, *args: Any, **kw: Any) -> None:
    """Give `--cfg-options data_root=DIR` to the datasets. mmengine would only set a variable."""
    if "data_root" in options:
        datasets = list(_datasets([cfg[key] for key in cfg if key.endswith("_dataloader")]))
        if len(roots := {str(dataset["data_root"]) for dataset in datasets}) > 1:
            raise InputError(
                f"data_root cannot stand for all of {sorted(roots)}; set each, as in "
                "test_dataloader.dataset.data_root=DIR"
            )
        for dataset in datasets:
            dataset["data_root"] = str(options["data_root"])
    merge(cfg, options, *args, **kw)


def _datasets(value: Any) -> Iterator[dict]:
    """Yield the dicts that have a `data_root`, also from inside mmengine's dataset wrappers."""
    if isinstance(value, dict):
        if "data_root" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _datasets(item)


def _check_start(load_or_resume: Callable, runner: Runner) -> None:
    """Refuse starting weights that another runner would ignore, and say what it starts from."""
    load_or_resume(runner)
    if isinstance(runner, MSTA3DRunner):
        return
    for key in OWN_SOURCES:
        if runner.cfg.get(key) and not runner._has_loaded:
            raise InputError(
                f"{type(runner).__name__} would ignore {key}; set runner_type to "
                f'"mmdet3d.MSTA3DRunner", or {key} to None'
            )
    resumed = f"the last checkpoint in {runner.work_dir}"
    log_start(runner, runner._resume and runner._has_loaded and resumed)
    warn_of_scratch(runner)


def _take_arrays(rename_gt: Callable, semantic: list, instance: list, class_ids: Any) -> list:
    """Let `InstanceSegMetric` read the arrays that mmdet3d's loaders give. It wants tensors."""
    semantic, instance = ([torch.asarray(m, copy=True) for m in ms] for ms in (semantic, instance))
    return rename_gt(semantic, instance, class_ids)


def _count_flops(add_methods: Callable, model: torch.nn.Module) -> Any:
    """Serve `get_flops`, which makes up no scene, and would count few of our layers."""
    ours = any(map(is_ours, model.modules()))
    return FlopCount(model) if ours and hasattr(model, "backbone") else add_methods(model)
