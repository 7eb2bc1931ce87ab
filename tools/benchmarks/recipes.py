"""Configs, models and batches for both sides."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from torch import nn

from baselines.spformer import SPFormer
from benchmarks.comparison import Case
from benchmarks.scenes import PAPER, PLUS
from harness.scans import SCANNET
from harness.training import load_config
from msta3d.fileio.checkpoint import describe
from msta3d.kernels.devices import spconv_fault

RECIPES = {"MSTA3D": PAPER, "MSTA3D+": PLUS}
BACKENDS = "spconv", "torch"


def config(case: Case, name: str = PAPER, overrides: dict | None = None) -> Config:
    """Return a shipped config that reads the case's scene."""
    cfg = load_config(name, data_root=str(case.scene.folder))
    cfg.merge_from_dict(overrides or {})
    return cfg


def dataset(cfg: Config, split: str, crop: bool = True) -> Any:
    settings = cfg[f"{split}_dataloader"].dataset
    steps = [step for step in settings.pipeline if crop or step["type"] != "SuperpointCrop"]
    return DATASETS.build({**settings, "pipeline": steps})


def entry(case: Case) -> dict:
    """Return the scene's paths and label table, as `baselines.pipeline` takes them."""
    return dataset(config(case), "train").get_data_info(0)


def model(case: Case, settings: Config | str) -> nn.Module:
    """Return the model of a config, or SPFormer on a back end, with seeded random weights."""
    torch.manual_seed(0)
    np.random.seed(0)
    built = SPFormer(settings) if isinstance(settings, str) else MODELS.build(settings.model)
    for name, value in built.state_dict().items():
        if name.endswith("_score_head.2.bias"):
            value.fill_(3)  # Else half of all seeds would give no objects.
    return built.to(case.device).eval()


def checkpoint(case: Case, name: str | Path, prefix: str = "") -> Path:
    """Write random weights for a config's name or for SPFormer's back end. A path is itself."""
    if isinstance(name, Path):
        return name
    path = case.scratch() / "weights.pth"
    settings = name if name in BACKENDS else config(case, name)
    weights = model(case, settings).cpu().state_dict(prefix=prefix)
    if name not in BACKENDS:
        about = describe(SCANNET.classes, settings.to_dict())
        weights = dict(state_dict=weights, meta=dict(msta3d=about))
    torch.save(weights, path)
    return path


def baseline_backends(case: Case, training: bool = False) -> list[str]:
    """Return the stock ways to convolve. spconv's CPU build has no backward pass."""
    usable = not spconv_fault(torch.device(case.device)) and not (training and case.device == "cpu")
    return ["spconv"] * usable + ["torch"]


def fastest_backend(case: Case, training: bool = False) -> str:
    """Return the one that wins the inference stage: torch, once it has more cores than spconv."""
    return (
        "torch"
        if case.device == "cpu" and case.threads > 1
        else baseline_backends(case, training)[0]
    )
