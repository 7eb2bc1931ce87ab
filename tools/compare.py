"""Compare MSTA3D+ with MSTA3D, its ablations and an SPFormer-style baseline, on one CPU thread.

    python tools/compare.py [--real SCANS]

Every row has the same rooms, widths and steps. Each is trained once at each of `RATES`, keeps the
rate that scores best on the validation rooms, and is reported on the test rooms. Finished runs
are kept in the output folder, so a stopped comparison goes on where it was. Empty that folder
after changing the code or a config.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS, init_default_scope
from mmengine.runner import Runner

from msta3d.apis.configs import config_path
from msta3d.apis.prepare import generate, prepare_custom
from msta3d.evaluation.overlaps import count_overlaps, make_disjoint
from msta3d.fileio.atomic import atomic_path

ROOMS, HELD_OUT_ROOMS, STEPS = 240, 48, 1200
RATES, SEEDS, LONG = (5e-4, 2e-3), (0, 1, 2), (4, 16)
LARGE = 1000  # Points: about 2 m2 of scanned surface, such as a bed, a sofa or a wardrobe.
DRAWN = "MSTA3D+", "MSTA3D", *(f"MSTA3D, {n}x the steps" for n in LONG), "SPFormer-style"
PAPER, PLUS = "msta3d_unet_1xb1-quick_synthetic", "msta3d-plus_unet_1xb1-quick_synthetic"


def without_geometry(cfg: Config) -> dict:
    changes = {"model.backbone": dict(in_channels=6, use_xyz=True)}
    for split in ("train", "val", "test"):
        steps = cfg[f"{split}_dataloader"].dataset.pipeline
        changes[f"{split}_dataloader.dataset.pipeline"] = [
            s for s in steps if s not in cfg.add_geometry
        ]
    return changes


# Each row's config, and its overrides or a function that makes them.
ROWS = {
    "MSTA3D": (PAPER, {}),
    "MSTA3D+": (PLUS, {}),
    "MSTA3D+, no spatial regularizer": (PLUS, {"model.decoder.regularizer": None}),
    "MSTA3D+, no class and centre losses": (PLUS, {"model.decoder.seeder.with_heads": False}),
    "MSTA3D+, xyz for height and slope": (PLUS, without_geometry),
    "MSTA3D+, mean pooling": (PLUS, {"model.pooling.type": "SuperpointPooling"}),
    "MSTA3D+, linear classifier": (PLUS, {"model.decoder.cosine_classifier": False}),
    "MSTA3D+, mean pooling and linear classifier": (
        PLUS,
        {"model.pooling.type": "SuperpointPooling", "model.decoder.cosine_classifier": False},
    ),
    "MSTA3D+, the paper's schedule": (
        PLUS,
        {"param_scheduler": [dict(type="PolyToEndLR", power=0.9)]},
    ),
    "SPFormer-style": (
        PAPER,
        {"model.decoder": dict(scales="fine", box_query=False, talking_heads=False)},
    ),
    "MSTA3D, one scale": (PAPER, {"model.decoder.scales": "fine"}),
    "MSTA3D, no box query": (PAPER, {"model.decoder.box_query": False}),
    "MSTA3D, no regularizer": (PAPER, {"model.decoder.regularizer": None}),
    "MSTA3D, no box score": (PAPER, {"model.decoder.box_score": False}),
}


def large_objects(sample: Det3DDataSample) -> list[int]:
    """Count the pieces of each large object: masks that lie mostly on it and cover a tenth."""
    objects, truth = sample.pred_instances_3d.to("cpu"), sample.eval_ann_info["pts_object_mask"]
    masks, scores = make_disjoint(objects.masks, objects.scores_3d), objects.scores_3d
    met = count_overlaps(masks, 0 * objects.labels_3d, scores, np.zeros_like(truth), truth)
    mostly = 2 * met.shared > met.sizes[met.pair_mask]
    piece = mostly & (10 * met.shared >= met.true_sizes[met.pair_truth])
    counts = np.bincount(met.pair_truth[piece], minlength=len(met.true_sizes))
    return counts[met.true_sizes >= LARGE].tolist()


@torch.no_grad()
def score(runner: Runner, split: str) -> dict[str, float]:
    """Score the model on the "val" or "test" rooms."""
    loader = runner.build_dataloader(runner.cfg[f"{split}_dataloader"])
    kinds = [dict(type="OverlapInstanceSegMetric", class_agnostic=on) for on in (False, True)]
    evaluator, pieces = Evaluator(kinds), []
    evaluator.dataset_meta = loader.dataset.metainfo
    runner.model.eval()
    for batch in loader:
        (sample,) = runner.model.test_step(batch)
        evaluator.process([sample])
        pieces += large_objects(sample)
    runner.model.train()
    found, split_up = (sum(count >= least for count in pieces) for least in (1, 2))
    shares = dict(found=found / max(len(pieces), 1), split=split_up / max(found, 1))
    return evaluator.evaluate(len(loader.dataset)) | shares


class Curve(Hook):
    """Scores the test rooms after each of so many parts of the training, which it times alone."""

    def __init__(self, parts: int) -> None:
        self.parts, self.points = parts, []

    def after_train_iter(self, runner: Runner, **_: object) -> None:
        if runner.iter == 0:  # The first step may have compiled the kernels.
            self.start = time.process_time()

    def after_train_epoch(self, runner: Runner) -> None:
        if runner.epoch + 1 in (
            runner.max_epochs * (i + 1) // self.parts for i in range(self.parts)
        ):
            seconds = time.process_time() - self.start
            self.points.append(dict(steps=runner.iter, seconds=seconds, **score(runner, "test")))
            self.start = time.process_time() - seconds


def train(folder: Path, cfg: Config, rate: float, seed: int, steps: int, parts: int) -> dict:
    """Return a run's `curve` and `val` scores, training it unless its folder has them."""
    result = folder / f"lr{rate:g}-seed{seed}-{steps}" / "result.json"
    if not result.exists():
        print(f"Training {result.parent}", flush=True)
        cfg = Config(cfg.to_dict())
        scenes = len(Runner.build_dataloader(cfg.train_dataloader))
        cfg.merge_from_dict(
            {
                "work_dir": str(result.parent),
                "log_level": "WARNING",
                "randomness.seed": seed,
                "optim_wrapper.optimizer.lr": rate,
                "train_cfg.max_epochs": steps // scenes,
                "train_cfg.val_begin": steps,  # Never: `Curve` scores.
                "default_hooks.checkpoint": dict(interval=-1, save_best=None),
                "visualizer.vis_backends": [],
            }
        )
        runner, curve = RUNNERS.build(cfg), Curve(parts)
        runner.register_hook(curve)
        runner.train()
        with atomic_path(result) as partial:
            partial.write_text(json.dumps(dict(curve=curve.points, val=score(runner, "val"))))
    return json.loads(result.read_text())


def configure(row: str, prepared: Path) -> Config:
    """Return a row's config, on the data and classes of a prepared folder's config."""
    base, change = ROWS[row]
    cfg, data = Config.fromfile(config_path(base)), Config.fromfile(prepared)
    init_default_scope(cfg.default_scope)
    cfg.model.decoder.num_classes = data.model.decoder.num_classes
    for loader in ("train_dataloader", "val_dataloader", "test_dataloader"):
        cfg[loader].dataset.update(
            {k: v for k, v in data[loader].dataset.items() if k != "pipeline"}
        )
    cfg.merge_from_dict(change(cfg) if callable(change) else change)
    return cfg


def table(rows: dict[str, tuple[float, list[dict]]], columns: dict[str, str]) -> str:
    """Return the final scores as Markdown, best first, with the deviation over several seeds."""

    def cell(runs: list[dict], key: str) -> str:
        values = [run["val"]["AP"] if key == "val" else run["curve"][-1][key] for run in runs]
        if key in ("steps", "seconds"):
            return f"{np.mean(values):,.0f}"
        spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
        return f"{np.mean(values):.3f}{spread}"

    columns = dict(steps="Steps", seconds="Seconds", **columns)
    lines = [["Model", "Rate", *columns.values()], ["---"] * (len(columns) + 2)]
    first = list(columns)[2]
    order = sorted(
        rows, key=lambda row: -np.mean([run["curve"][-1][first] for run in rows[row][1]])
    )
    lines += [
        [row, f"{rows[row][0]:g}", *(cell(rows[row][1], k) for k in columns)] for row in order
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(rows: dict[str, tuple[float, list[dict]]], path: Path) -> None:
    """Draw AP against training time, with a band from the least to the greatest seed."""
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for row, (_, runs) in rows.items():
        curves = np.array([[(0, 0), *((p["seconds"], p["AP"]) for p in r["curve"])] for r in runs])
        minutes, values = curves[..., 0].mean(0) / 60, curves[..., 1]
        axes.plot(minutes, values.mean(0), marker="o", markersize=3, label=row)
        axes.fill_between(minutes, values.min(0), values.max(0), alpha=0.2)
    axes.set(xlabel="Training time on one CPU thread, minutes", ylabel="AP on generated test rooms")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/compare"))
    parser.add_argument("--steps", type=int, default=STEPS, help=f"a multiple of {5 * ROOMS}")
    parser.add_argument("--real", help="a folder of labelled ScanNet scans of rooms 0000 to 0008")
    args = parser.parse_args()
    if args.steps <= 0 or args.steps % (5 * ROOMS):
        parser.error(f"--steps must be a multiple of {5 * ROOMS}")
    torch.set_num_threads(1)
    rooms = generate(args.out / "rooms", ROOMS, 0, HELD_OUT_ROOMS, HELD_OUT_ROOMS)

    def trainer(row: str, prepared: Path = rooms) -> Callable[..., dict]:
        folder = args.out / "runs" / prepared.parent.name / re.sub(r"[^\w+.]+", "-", row)
        cfg = configure(row, prepared)
        parts = 5 if row in DRAWN else 1
        return lambda rate, seed=0, steps=args.steps: train(folder, cfg, rate, seed, steps, parts)

    rows, real = {}, {}
    for row in ROWS:
        run, headline = trainer(row), row in ("MSTA3D", "MSTA3D+")
        rate = max(
            RATES, key=lambda r, run=run: sum(run(r)["val"][k] for k in ("AP", "AP50", "AP25"))
        )
        rows[row] = rate, [run(rate, seed) for seed in (SEEDS if headline else SEEDS[:1])]
        if row == "MSTA3D":
            for times in LONG:
                rows[f"MSTA3D, {times}x the steps"] = rate, [run(rate, steps=times * args.steps)]
        if headline and args.real:
            # Wall, floor, ceiling and unannotated points are no objects.
            scans = prepare_custom(
                args.real, args.out / "real", ignore=("0", "1", "2", "22"), val=("scene000[678]*",)
            )
            real[row] = rate, [trainer(row, scans)(rate)]

    columns = dict(
        AP="AP",
        AP50="AP50",
        AP25="AP25",
        val="Validation AP",
        found="Large objects found",
        split="Of those, split",
    )
    report = table(rows, columns)
    early = np.mean([run["curve"][0]["AP"] for run in rows["MSTA3D+"][1]])
    report += f"\n\nMSTA3D+ after a fifth of its steps: AP {early:.3f}"
    if real:
        report += "\n\n" + table(
            real, {f"agnostic_{k}": f"Class-agnostic {k}" for k in ("AP50", "AP", "AP25")}
        )
    (args.out / "report.md").write_text(report + "\n", "utf-8")
    plot({row: rows[row] for row in DRAWN}, args.out / "ap-against-time.png")
    print(report)


if __name__ == "__main__":
    main()
