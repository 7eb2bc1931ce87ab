"""The backbones and their baselines, trained on generated data in four tasks."""

import re
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import torch
from mmdet3d.evaluation import seg_eval
from mmdet3d.registry import DATASETS
from mmengine import Config
from mmengine.runner import TestLoop

from harness.tables import markdown
from harness.training import kept, load_config, quiet_runner, run_folder, seconds
from msta3d.apis.configs import shipped_configs
from msta3d.apis.prepare import generate
from msta3d.evaluation.shapes.shape_metrics import part_iou
from msta3d.preparation.sources.generated_shapes import generate_shapes

NETWORKS = ["pointnet", "pointnet2", "point-transformer"]
COST = "Backbone weights", "Steps", "Seconds"
# Each task's config, its data, its steps and its scores.
TASKS = dict(
    semantic=("{}_1xb*-quick_synthetic-seg", "rooms", 1000, ["miou"]),
    classes=("{}_1xb*-quick_synthetic-cls", "shapes/classes", 1000, ["accuracy"]),
    parts=("{}_1xb*-quick_synthetic-part", "shapes/parts", 400, ["miou"]),
    instances=("msta3d-plus_{}_1xb1-quick_synthetic", "rooms", 600, ["AP", "AP50"]),
)


def rows() -> Iterator[tuple[str, str]]:
    for task in TASKS:
        if task == "instances":
            models = [name + state for name in ["unet", *NETWORKS] for state in ("", " frozen")]
        else:
            models = ["majority", *["point-mlp"] * (task == "semantic"), *NETWORKS]
        yield from ((task, model) for model in models)


def configure(task: str, network: str, work: Path, longer: float, seed: int) -> Config:
    pattern, data, steps, _ = TASKS[task]
    (name,) = (name for name in shipped_configs() if fnmatch(name, pattern.format(network)))
    cfg, steps = load_config(name, data_root=str(work / data)), round(steps * longer)
    cfg.test_evaluator, cfg.randomness.seed = cfg.val_evaluator, seed
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps)
    cfg.train_dataloader.sampler.type, cfg.log_processor.by_epoch = "InfiniteSampler", False
    cfg.default_hooks.checkpoint.update(by_epoch=False, interval=steps, save_best=None)
    cfg.default_hooks.pop("visualization", None)
    return cfg


def train(cfg: Config, frozen: bool, folder: Path) -> dict:
    """Return a run's `val` and `test` scores, and its `cost`. Validation is off the clock."""
    runner = quiet_runner(cfg, folder, dict(val_cfg=None, val_dataloader=None, val_evaluator=None))
    backbone = runner.model.backbone.requires_grad_(not frozen)
    weights = sum(value.numel() for value in backbone.parameters())
    cost = weights, cfg.train_cfg.max_iters, round(seconds(runner.train, time.process_time))
    val = TestLoop(runner, cfg.val_dataloader, cfg.test_evaluator).run()
    return dict(val=val, test=runner.test(), cost=cost)


def majority(cfg: Config, task: str, split: str) -> dict:
    """Score the commonest label of the training split; for parts, that of each category."""
    loading = dict(pipeline=cfg.load if task == "semantic" else [], test_mode=True)
    seen, test = (
        DATASETS.build({**loader.dataset, **loading})
        for loader in (cfg.train_dataloader, cfg[f"{split}_dataloader"])
    )
    key = "gt_labels_3d" if task == "classes" else "pts_semantic_mask"
    size = len(test.metainfo["classes"])
    counts = sum(np.bincount(seen[i][key], minlength=size + 1)[:size] for i in range(len(seen)))
    samples = [test[i] for i in range(len(test))]
    truth = [sample[key] for sample in samples]
    if task == "classes":
        return dict(accuracy=np.mean(np.concatenate(truth) == counts.argmax()))
    if task == "semantic":
        guesses = [np.full_like(labels, counts.argmax()) for labels in truth]
        return seg_eval(truth, guesses, test.metainfo["label2cat"], size, "silent")
    scores = []
    for sample, labels in zip(samples, map(torch.from_numpy, truth), strict=True):
        first, stop = test.first_parts[sample["category"] :][:2]
        logits = torch.from_numpy(counts[first:stop, None]).expand(-1, len(labels))
        scores.append(part_iou(logits, labels - first))
    return dict(miou=np.mean(scores))


def main(work: Path, only: str, longer: float, split: str, seed: int) -> None:
    if not (work / "rooms/config.py").exists():
        generate(work / "rooms", 160, val_rooms=12, test_rooms=24, workers=1)
    if not (work / "shapes/parts").exists():
        generate_shapes(work / "shapes", workers=1)

    def run(task: str, model: str, folder: Path) -> dict:
        network = NETWORKS[0] if model == "majority" else model.split()[0]
        cfg = configure(task, network, work, longer, seed)
        if model == "majority":
            return dict(val=majority(cfg, task, "val"), test=majority(cfg, task, "test"))
        return train(cfg, "frozen" in model, folder)

    lines = []
    for task, model in rows():
        folder = run_folder(work, "runs", f"{longer:g}x-seed{seed}", f"{task} {model}")
        wanted = re.search(only, f"{task} {model}")
        if result := kept(folder, partial(run, task, model, folder) if wanted else None):
            scores = ", ".join(f"{key} {result[split][key]:.3f}" for key in TASKS[task][3])
            cost = dict(zip(COST, result.get("cost", [""] * 3), strict=True))
            lines.append(dict(Task=task, Model=model, **cost, Score=scores))
    print(markdown(lines))
