"""Train the backbones and their baselines on generated data, and print docs/backbones.md's table.

Each row is added to WORK/results.json when it is done, and a second call runs only what is
missing. Training and testing go through the configs' runner, as `mim train` and `mim test` do.
"""

import argparse
import json
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import torch
from mmdet3d.evaluation import seg_eval
from mmdet3d.registry import DATASETS
from mmengine import Config
from mmengine.registry import RUNNERS, init_default_scope
from mmengine.runner import TestLoop

import msta3d.plugin  # noqa: F401
from msta3d.apis.configs import shipped_configs
from msta3d.apis.generate_shapes import generate_shapes
from msta3d.apis.prepare import generate
from msta3d.evaluation.shapes.shape_metrics import part_iou
from msta3d.fileio.atomic import atomic_path

NETWORKS = ["pointnet", "pointnet2", "point-transformer"]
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


def configure(task: str, network: str, args: argparse.Namespace) -> Config:
    name, data, steps, _ = TASKS[task]
    (path,) = (p for n, p in shipped_configs().items() if fnmatch(n, name.format(network)))
    cfg, steps = Config.fromfile(path), round(steps * args.longer)
    for split in ("train", "val", "test"):
        cfg[f"{split}_dataloader"].dataset.data_root = str(args.work / data)
    cfg.update(test_evaluator=cfg.val_evaluator, log_level="ERROR")
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps)
    cfg.train_dataloader.sampler.type, cfg.log_processor.by_epoch = "InfiniteSampler", False
    cfg.default_hooks.checkpoint.update(by_epoch=False, interval=steps, save_best=None)
    cfg.default_hooks.pop("visualization", None)
    cfg.randomness.seed = args.seed
    return cfg


def train(task: str, model: str, args: argparse.Namespace) -> dict:
    cfg = configure(task, model.split()[0], args)
    cfg.work_dir = str(args.work / "runs" / f"{task}_{model}".replace(" ", "_"))
    val_loader = cfg.val_dataloader
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)  # Off the clock.
    runner = RUNNERS.build(cfg)
    runner.model.backbone.requires_grad_("frozen" not in model)
    start = time.process_time()
    runner.train()
    seconds = time.process_time() - start
    weights = sum(value.numel() for value in runner.model.backbone.parameters())
    scores = dict(val=TestLoop(runner, val_loader, cfg.test_evaluator).run(), test=runner.test())
    return dict(scores, weights=weights, steps=cfg.train_cfg.max_iters, seconds=seconds)


def majority(task: str, split: str, args: argparse.Namespace) -> dict:
    """Score the commonest label of the training split; for parts, that of each category."""
    cfg = configure(task, NETWORKS[0], args)
    init_default_scope("mmdet3d")
    loading = dict(pipeline=cfg.load if task == "semantic" else [], test_mode=True)
    seen, test = (
        DATASETS.build({**loader.dataset, **loading})
        for loader in (cfg.train_dataloader, cfg[f"{split}_dataloader"])
    )
    key, size = (
        "gt_labels_3d" if task == "classes" else "pts_semantic_mask",
        len(test.metainfo["classes"]),
    )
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


def print_table(results: dict, split: str) -> None:
    print("| Task | Model | Backbone weights | Steps | Seconds | Score |\n" + "| --- " * 6 + "|")
    for task, model in rows():
        if row := results.get(f"{task} {model}"):
            scores = ", ".join(f"{key} {100 * row[split][key]:.1f}" for key in TASKS[task][3])
            cost = [
                f"{row[key]:,.0f}" if key in row else "" for key in ("weights", "steps", "seconds")
            ]
            print("|", " | ".join([task, model, *cost, scores]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--work", type=Path, default=Path("work_dirs/compare_backbones"), metavar="WORK")
    add("--only", default="", metavar="REGEX", help="rows to run, such as 'semantic pointnet2'")
    add("--longer", type=float, default=1.0, metavar="FACTOR", help="multiplies all steps")
    add("--split", choices=["val", "test"], default="test", help="the scores to print")
    add("--seed", type=int, default=0, help="of the training; the data stays the same")
    args = parser.parse_args()
    args.work = args.work.resolve()
    torch.set_num_threads(1)

    if not (args.work / "rooms/config.py").exists():
        generate(args.work / "rooms", 160, val_rooms=12, test_rooms=24, workers=1)
    if not (args.work / "shapes/parts").exists():
        generate_shapes(args.work / "shapes", workers=1)
    file = args.work / "results.json"
    stored = json.loads(file.read_text()) if file.exists() else {}
    results = stored.setdefault(f"{args.longer:g} x the steps, seed {args.seed}", {})
    for task, model in rows():
        if (name := f"{task} {model}") not in results and re.search(args.only, name):
            if model == "majority":
                results[name] = {split: majority(task, split, args) for split in ("val", "test")}
            else:
                results[name] = train(task, model, args)
            with atomic_path(file) as partial:
                partial.write_text(json.dumps(stored, indent=1, default=float))
    print_table(results, args.split)


if __name__ == "__main__":
    main()
