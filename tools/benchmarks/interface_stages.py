"""What users call: the inferencer, and the commands with their start-up."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from baselines.segment import segment as plain_segment
from benchmarks import recipes
from benchmarks.command_stages import into_new_folder
from benchmarks.comparison import WARM_UP_POINTS, Case, Comparison, Side, command
from benchmarks.recipes import BACKENDS
from benchmarks.scenes import PAPER, resized
from harness.scans import CEILING, FLOOR, WALL, true_objects
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.load_model import load_model
from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.ops.objects import point_boxes
from msta3d.structures.segmentation import Segmentation

SCENES = 4  # In an epoch of `mim train`, and in `mim test`.


def _sides(setup: Callable, case: Case, training: bool = False, given: bool = False) -> list[Side]:
    """Every side takes one pass, but for the last of a `given` checkpoint that merges several."""
    ours = [Side(label, partial(setup, name)) for label, name in recipes.RECIPES.items()]
    if given and case.checkpoint:
        for passes in sorted({1, load_model(case.checkpoint, device="cpu").passes}):
            label = f"checkpoint, {passes} {'passes' if passes > 1 else 'pass'}"
            ours.append(Side(label, partial(setup, case.checkpoint, passes=passes)))
    backend = recipes.fastest_backend(case, training)
    plain = Side(f"SPFormer, {backend}", partial(setup, backend), baseline=True)
    return [*ours, plain]


def _inferencer(name: str | Path, case: Case, passes: int = 1) -> Callable:
    if name in BACKENDS:
        return partial(plain_segment, recipes.model(case, name), case.scene.ply)
    ours = MSTA3DInferencer(weights=recipes.checkpoint(case, name), device=case.device)
    corner = dict(unit="m", up="z") if case.scene.points == WARM_UP_POINTS else {}
    return partial(ours, case.scene.ply, passes=passes, **_threshold(name), **corner)


def _threshold(name: str | Path) -> dict:
    """Random weights score too low for the default, and would leave nothing to resolve or write."""
    return {} if isinstance(name, Path) else dict(score_thr=0)


def inferencer(case: Case) -> Iterator[Comparison]:
    """From a PLY file to masks in Python, with the model loaded."""
    yield Comparison("Inferencer", _sides(_inferencer, case, given=True))


def _segment(name: str | Path, case: Case, passes: int = 1) -> Callable:
    scan, weights = case.scene.ply, recipes.checkpoint(case, name)
    if name in BACKENDS:
        return command(
            case, "baselines.segment", scan, weights, case.scratch() / "out", name, case.device
        )
    options = dict(checkpoint=weights, device=case.device, passes=passes, **_threshold(name))
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in options.items())
    return into_new_folder(case, "segment", scan, *flags)


def segment(case: Case) -> Iterator[Comparison]:
    """`msta3d segment` with all its files, against a script that saves SPFormer's masks."""
    yield Comparison("msta3d segment", _sides(_segment, case, given=True), warm_up=False)


def _outputs(case: Case, measured: bool) -> Callable:
    """The scene's true objects stand for a result, so that no model adds to the memory."""
    scan = resized(case.scene.room(), case.scene.points)
    instance = np.unique(np.append(true_objects(scan), -1), return_inverse=True)[1][:-1] - 1
    structure = pd.Index([WALL, FLOOR, CEILING]).get_indexer(scan.fields["semantic"])
    count, patches = instance.max() + 1, scan.fields["instance"].astype(np.int32)
    result = Segmentation(
        instance.astype(np.int32),
        np.zeros(count, np.int64),
        np.ones(count, np.float32),
        point_boxes(scan.xyz, instance, count),
        ("object",),
        superpoints=np.c_[patches, patches],
        structure=structure.astype(np.int8),
        built_in=structure >= 0,
    )
    scan, folder = replace(scan, fields={}), ResultFolder(case.scratch())
    if not measured:
        return partial(Export, scan, result)
    export = Export(scan, result, Path("scan.ply"))

    def write() -> None:
        with folder.run():
            folder.write(export)

    return write


def outputs(case: Case) -> Iterator[Comparison]:
    """What `msta3d segment` does by default once it has the objects."""
    sides = {"sizes and storeys": False, "five files": True}
    yield Comparison("Outputs", [Side(k, partial(_outputs, measured=v)) for k, v in sides.items()])


def _mim(action: str, name: str, case: Case) -> Callable:
    cfg, folder = recipes.config(case, PAPER if name in BACKENDS else name), case.scratch()
    cfg.train_cfg.max_epochs, cfg.test_evaluator = 1, cfg.val_evaluator
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    cfg.default_hooks.checkpoint.save_best = None
    for split in ("train", "test"):
        dataset = cfg[f"{split}_dataloader"].dataset
        dataset.ann_file = [dataset.ann_file] * SCENES
        if name in BACKENDS:
            dataset.pipeline = [dict(type="LoadSPFormerScene", training=split == "train")]
    if name in BACKENDS:
        cfg.custom_imports.imports.append("baselines.plugin")
        cfg.model = dict(type="SPFormerModel", backend=name)
        cfg.test_evaluator = dict(type="DenseMaskAP")
        cfg.optim_wrapper.optimizer.fused = torch.__version__ >= "2.4"
        cfg.default_hooks = dict(checkpoint=dict(type="CheckpointHook", interval=1))
        cfg.pop("runner_type")
    cfg.dump(folder / "config.py")
    args = [action, "mmdet3d", folder / "config.py", "--work-dir", folder / "work"]
    if action == "test":
        args += ["--checkpoint", recipes.checkpoint(case, name, "model." * (name in BACKENDS))]
    return command(case, "mim", *args)


def mim_train(case: Case) -> Iterator[Comparison]:
    """One short epoch in batches of two, with its checkpoint."""
    sides = _sides(partial(_mim, "train"), case, training=True)
    yield Comparison(f"mim train, {SCENES} scenes", sides, warm_up=False)


def mim_test(case: Case) -> Iterator[Comparison]:
    """Mask AP of a few scenes."""
    sides = _sides(partial(_mim, "test"), case)
    yield Comparison(f"mim test, {SCENES} scenes", sides, warm_up=False)
