"""The commands with the shipped models, as users call them: start-up and all files included."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.comparison import WARM_UP_POINTS, Case, Comparison, Side, command
from benchmarks.scenes import resized
from harness.scans import SCANNET

ROOMS = 40
UPRIGHT = "--unit", "m", "--up", "z"  # A corner of a room shows too little to be judged.
NAMES = ",".join(SCANNET.classes[:17])


def into_new_folder(case: Case, *args: object) -> Callable:
    """Return work that runs one of our commands. In the same folder, it would be done already."""
    return lambda: command(case, "msta3d", *args, "--out", case.scratch() / "out")()


def _tiny(case: Case) -> Callable:
    return into_new_folder(
        case, "segment", replace(case.scene, points=WARM_UP_POINTS).ply, *UPRIGHT
    )


def _import_torch(case: Case) -> Callable:
    return command(case, "-c", "import torch")


def startup(case: Case) -> Iterator[Comparison]:
    """`msta3d segment` on 3,000 points, against importing torch."""
    bare = Side("import torch", _import_torch, baseline=True)
    yield Comparison("Start-up", [Side("msta3d segment", _tiny), bare], warm_up=False, repeats=2)


def _folder(case: Case) -> Callable:
    scans = case.scratch()
    for number in range(ROOMS):
        os.link(case.scene.ply, scans / f"room_{number}.ply")
    return into_new_folder(case, "segment", scans, *UPRIGHT)


def folder(case: Case) -> Iterator[Comparison]:
    """`msta3d segment` on a folder. With `--threads 1 2`, it shows what a second core gains."""
    yield Comparison(f"A folder of {ROOMS}", [Side("ours", _folder)], warm_up=False, repeats=0)


def _on_scan(name: str, options: tuple, case: Case) -> Callable:
    scans = [case.scene.ply]
    if name == "track":
        os.link(scans[0], later := case.scratch() / "later.ply")
        scans.append(later)
    if name == "inspect":
        return command(case, "msta3d", name, *scans)
    if name == "superpoints":
        return command(case, "msta3d", name, *scans, *UPRIGHT, "--out", case.scratch() / "a.npz")
    if name == "name":  # `search` reads this result.
        out = case.scene.root / "scratch/named"
        return command(case, "msta3d", name, *scans, *UPRIGHT, *options, "--out", out)
    return into_new_folder(case, name, *scans, *UPRIGHT, *options)


def _search(case: Case) -> Callable:
    return command(case, "msta3d", "search", case.scene.root / "scratch/named/scan.npz", "a lamp")


def _prepare(case: Case) -> Callable:
    scan, scans = resized(case.scene.room(), case.scene.points), case.scratch()
    np.savez(scans / "scan.npz", xyz=scan.xyz, rgb=scan.rgb, **scan.fields)
    return command(case, "msta3d", "prepare", "custom", scans, case.scratch() / "data", *UPRIGHT)


def commands(case: Case) -> Iterator[Comparison]:
    """One run of each command that takes a scan. `track` compares it with a copy of itself."""
    options = dict(inspect=(), superpoints=(), segment=(), find=("--names", "chair"), track=())
    options["name"] = "--names", NAMES
    sides = [Side(name, partial(_on_scan, name, own)) for name, own in options.items()]
    sides += [Side("search", _search), Side("prepare custom", _prepare)]
    yield Comparison("Commands", sides, warm_up=False, repeats=0)
