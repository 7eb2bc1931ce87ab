"""What users call: the inferencer, and the commands with their start-up."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import torch
from baselines.segment import segment as plain_segment

from benchmarks import recipes
from benchmarks.harness import Case, Comparison, Side, count_commands
from benchmarks.scenes import PAPER
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.fileio.checkpoint import describe
from msta3d.structures.label_sets import label_set

SCENES = 4  # In an epoch of `mim train`, and in `mim test`.
BACKENDS = "spconv", "torch"


def _scratch(case: Case) -> Path:
    return Path(mkdtemp(dir=case.scene.root / "scratch"))


def _checkpoint(name: str | Path, case: Case, prefix: str = "") -> Path:
    """Write random weights for a config's name or for SPFormer's back end. A path is itself."""
    if isinstance(name, Path):
        return name
    path = _scratch(case) / "weights.pth"
    settings = name if name in BACKENDS else recipes.config(case, name)
    weights = recipes.model(case, settings).cpu().state_dict(prefix=prefix)
    if name not in BACKENDS:
        about = describe(label_set("scannet").classes, settings.to_dict())
        weights = dict(state_dict=weights, meta=dict(msta3d=about))
    torch.save(weights, path)
    return path


def _sides(setup: Callable, case: Case, training: bool = False, given: bool = False) -> list[Side]:
    ours = recipes.RECIPES | ({"checkpoint": case.checkpoint} if given and case.checkpoint else {})
    backend = recipes.fastest_backend(case, training)
    plain = Side(f"SPFormer, {backend}", partial(setup, backend), baseline=True)
    return [*(Side(label, partial(setup, name)) for label, name in ours.items()), plain]


def _inferencer(name: str | Path, case: Case) -> Callable:
    if name in BACKENDS:
        return partial(plain_segment, recipes.model(case, name), case.scene.ply)
    ours = MSTA3DInferencer(weights=_checkpoint(name, case), device=case.device)
    return partial(ours, case.scene.ply, **_threshold(name))


def _threshold(name: str | Path) -> dict:
    """Random weights score too low for the default, and would leave nothing to resolve or write."""
    return {} if isinstance(name, Path) else dict(score_thr=0)


def inferencer(case: Case) -> Iterator[Comparison]:
    """From a PLY file to masks in Python, with the model loaded."""
    yield Comparison("Inferencer", _sides(_inferencer, case, given=True))


def _command(case: Case, module: str, *args: object) -> Callable:
    env = dict(os.environ, OMP_NUM_THREADS=str(case.threads))
    paths = [str(Path(__file__).parents[1]), *filter(None, [env.get("PYTHONPATH")])]
    env["PYTHONPATH"] = os.pathsep.join(paths)
    if case.device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    count_commands()

    def work() -> None:
        line = [sys.executable, "-m", module, *map(str, args)]
        done = subprocess.run(line, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(line)}\n{done.stderr[-3000:]}")

    return work


def _segment(name: str | Path, case: Case) -> Callable:
    scan, weights, out = case.scene.ply, _checkpoint(name, case), _scratch(case) / "out"
    if name in BACKENDS:
        return _command(case, "baselines.segment", scan, weights, out, name, case.device)
    options = dict(checkpoint=weights, out=out, device=case.device, **_threshold(name))
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in options.items())
    return _command(case, "msta3d", "segment", scan, *flags)


def segment(case: Case) -> Iterator[Comparison]:
    """`msta3d segment` with all its files, against a script that saves SPFormer's masks."""
    yield Comparison("msta3d segment", _sides(_segment, case, given=True), warm_up=False)


def _mim(command: str, name: str, case: Case) -> Callable:
    cfg, folder = recipes.config(case, PAPER if name in BACKENDS else name), _scratch(case)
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
    args = [command, "mmdet3d", folder / "config.py", "--work-dir", folder / "work"]
    if command == "test":
        args += ["--checkpoint", _checkpoint(name, case, "model." * (name in BACKENDS))]
    return _command(case, "mim", *args)


def mim_train(case: Case) -> Iterator[Comparison]:
    """One short epoch in batches of two, with its checkpoint."""
    sides = _sides(partial(_mim, "train"), case, training=True)
    yield Comparison(f"mim train, {SCENES} scenes", sides, warm_up=False)


def mim_test(case: Case) -> Iterator[Comparison]:
    """Mask AP of a few scenes."""
    sides = _sides(partial(_mim, "test"), case)
    yield Comparison(f"mim test, {SCENES} scenes", sides, warm_up=False)
