"""MSTA3D+ beside MSTA3D, its ablations and an SPFormer-style baseline.

Every row has the same rooms, widths and steps. Each is trained once at each of `RATES`, keeps the
rate that scores best on the validation rooms, and is reported on the test rooms.
"""

import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.hooks import Hook
from mmengine.runner import Runner

from harness.tables import markdown
from harness.training import SPLITS, kept, load_config, quiet_runner, run_folder
from msta3d.apis.prepare import generate, prepare_custom
from msta3d.evaluation.overlaps import count_overlaps, make_disjoint
from msta3d.structures.errors import InputError

ROOMS, HELD_OUT_ROOMS = 240, 48
RATES, SEEDS, LONG = (5e-4, 2e-3), (0, 1, 2), (4, 16)
LARGE = 1000  # Points: about 2 m2 of scanned surface, such as a bed, a sofa or a wardrobe.
DRAWN = "MSTA3D+", "MSTA3D", *(f"MSTA3D, {n}x the steps" for n in LONG), "SPFormer-style"
PAPER, PLUS = "msta3d_unet_1xb1-quick_synthetic", "msta3d-plus_unet_1xb1-quick_synthetic"
COLUMNS = dict(AP="AP", AP50="AP50", AP25="AP25", val="Validation AP")
COLUMNS.update(found="Large objects found", split="Of those, split")
REAL_COLUMNS = {f"agnostic_{key}": f"Class-agnostic {key}" for key in ("AP50", "AP", "AP25")}


def without_geometry(cfg: Config) -> dict:
    changes = {"model.backbone": dict(in_channels=6, use_xyz=True)}
    for split in SPLITS:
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


def configure(row: str, prepared: Path) -> Config:
    """Return a row's config, on the data and classes of a prepared folder's config."""
    base, change = ROWS[row]
    cfg, data = load_config(base), load_config(prepared)
    cfg.model.decoder.num_classes = data.model.decoder.num_classes
    for loader in (f"{split}_dataloader" for split in SPLITS):
        cfg[loader].dataset.update(data[loader].dataset, pipeline=cfg[loader].dataset.pipeline)
    cfg.merge_from_dict(change(cfg) if callable(change) else change)
    return cfg


def train(row: str, prepared: Path, rate: float, steps: int, seed: int, folder: Path) -> dict:
    """Return a run's `curve` and its `val` scores."""
    cfg, curve = configure(row, prepared), Curve(5 if row in DRAWN else 1)
    scenes = len(Runner.build_dataloader(cfg.train_dataloader))
    cfg.randomness.seed, cfg.optim_wrapper.optimizer.lr = seed, rate
    cfg.train_cfg.update(max_epochs=steps // scenes, val_begin=steps)  # Never: `Curve` scores.
    cfg.default_hooks.checkpoint.update(interval=-1, save_best=None)
    runner = quiet_runner(cfg, folder)
    runner.register_hook(curve)
    runner.train()
    return dict(curve=curve.points, val=score(runner, "val"))


def table(rows: dict[str, tuple[float, list[dict]]], columns: dict[str, str]) -> str:
    """Return the final scores, best first, with the deviation over several seeds."""
    lines, first = [], next(iter(columns))
    for row, (rate, runs) in rows.items():
        ends = [run["curve"][-1] | dict(val=run["val"]["AP"]) for run in runs]
        values = {key: np.array([end[key] for end in ends]) for key in ends[0]}
        line = dict(Model=row, Rate=f"{rate:g}")
        line.update(Steps=round(values["steps"].mean()), Seconds=round(values["seconds"].mean()))
        for key, title in columns.items():
            spread = f" ± {values[key].std(ddof=1):.3f}" if len(runs) > 1 else ""
            line[title] = f"{values[key].mean():.3f}{spread}"
        lines.append((values[first].mean(), line))
    return markdown([line for _, line in sorted(lines, key=lambda pair: -pair[0])])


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


def main(work: Path, steps: int, real: Path | None) -> None:
    if steps % (5 * ROOMS):
        raise InputError(f"--steps must be a multiple of {5 * ROOMS}")
    rooms = generate(work / "rooms", ROOMS, 0, HELD_OUT_ROOMS, HELD_OUT_ROOMS)
    if real:  # Wall, floor, ceiling and unannotated points are no objects.
        scans = prepare_custom(
            real, work / "real", ignore=("0", "1", "2", "22"), val=("scene000[678]*",)
        )

    def run(row: str, rate: float, steps: int = steps, seed: int = 0, data: Path = rooms) -> dict:
        folder = run_folder(work, "runs", data.parent.name, row, f"lr{rate:g}-seed{seed}-{steps}")
        return kept(folder, partial(train, row, data, rate, steps, seed, folder))

    rows, real_rows = {}, {}
    for row in ROWS:
        merit = {r: sum(run(row, r)["val"][key] for key in ("AP", "AP50", "AP25")) for r in RATES}
        rate, headline = max(RATES, key=merit.get), row in ("MSTA3D", "MSTA3D+")
        rows[row] = rate, [run(row, rate, seed=seed) for seed in (SEEDS if headline else SEEDS[:1])]
        for times in LONG if row == "MSTA3D" else ():
            rows[f"MSTA3D, {times}x the steps"] = rate, [run(row, rate, times * steps)]
        if headline and real:
            real_rows[row] = rate, [run(row, rate, data=scans)]

    early = np.mean([result["curve"][0]["AP"] for result in rows["MSTA3D+"][1]])
    report = f"{table(rows, COLUMNS)}\nMSTA3D+ after a fifth of its steps: AP {early:.3f}\n"
    if real:
        report += "\n" + table(real_rows, REAL_COLUMNS)
    (work / "report.md").write_text(report, "utf-8")
    plot({row: rows[row] for row in DRAWN}, work / "ap-against-time.png")
    print(report)
