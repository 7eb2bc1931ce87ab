"""Goes through the stages, scenes, sizes and thread counts."""

import re
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
from mmengine.logging import MMLogger

from benchmarks import (
    command_stages,
    data_stages,
    interface_stages,
    language_stages,
    model_stages,
    point_stages,
)
from benchmarks.comparison import WARM_UP_POINTS, Case, Comparison, compare, new_process
from benchmarks.report import Report, hardware
from benchmarks.scenes import ROOM_POINTS, Scene
from harness.scans import split_rooms

MODULES = data_stages, model_stages, interface_stages, point_stages, language_stages, command_stages
UNSIZED = "backbone_memory", "prompts", "tracking", "naming"  # These take a scan as it is.


def _sources(args: Namespace) -> list[Path | None]:
    real = [args.data] if args.data else []
    if args.data and args.data.is_dir():
        splits = split_rooms(args.data.rglob("scene[0-9][0-9][0-9][0-9]_[0-9][0-9].npz"))
        if not (real := splits.get("held out", splits.get("tuning", []))[:1]):
            sys.exit(f"{args.data} holds no sceneNNNN_NN.npz; give a scan itself instead")
    if not (sources := real * ("real" in args.scenes) + [None] * ("generated" in args.scenes)):
        sys.exit("--scenes real needs DATA or MSTA3D_TEST_DATA")
    return sources


def _measure(
    comparison: Comparison, case: Case, row: dict, report: Report, args: Namespace
) -> bool:
    """Fill in a row, leaving out sides that would not fit. Return whether all went well."""
    wanted = [side for side in comparison.sides if re.search(args.sides, side.name)]
    skipped = {}
    for side in wanted:
        factor, smaller = report.earlier(row, side.name, "points") or (0, dict(peak_gb=0))
        if (need := factor * smaller["peak_gb"]) > args.max_memory:
            note = f"not run: it may need up to {need:.0f} GB"
            skipped[side.name] = dict(baseline=side.baseline, skipped=note)
    sides = [side for side in wanted if side.name not in skipped]
    once = case.scene.points > 2 * ROOM_POINTS and case.device == "cpu"
    row |= compare(replace(comparison, sides=sides), case, 1 if once else args.repeats)
    row["sides"] |= skipped
    errors = [f"{name}: {side['error']}" for name, side in row["sides"].items() if "error" in side]
    print(*errors, sep="\n", end="\n" * bool(errors), file=sys.stderr)
    return row.get("agree", True) and not errors


def run(args: Namespace, work: Path) -> bool:
    """Run what `args` ask for with files under `work`. Return whether all ran and agreed."""
    if args.device == "cuda" and not torch.cuda.is_available():
        sys.exit("--device cuda: torch sees no GPU")
    try:
        report = Report(args.json, hardware(args.device))
    except (ValueError, OSError) as error:
        sys.exit(f"{args.json}: {error}; choose another --json")
    MMLogger.get_instance("benchmark", log_level="ERROR")
    device, sources, passed = "cpu (AVX2)" if args.avx2 else args.device, _sources(args), True
    for name in args.only:
        module = next(module for module in MODULES if name in vars(module))
        sizes = [0] if name in UNSIZED else sorted(args.sizes)
        for source, points, threads in product(sources, sizes, sorted(args.threads)):
            scene = Scene(source, points, work)
            case = Case(scene, threads, args.device, args.batch, args.checkpoint)
            with new_process() as worker:  # So that this process stays small, and can fork.
                for size in (WARM_UP_POINTS, points) if points else ():
                    worker.submit(replace(scene, points=size).write).result()
            for comparison in vars(module)[name](case):
                row = dict(work=comparison.work, scene=scene.name, points=points)
                row.update(threads=threads, device=device)
                print(f"{comparison.work} {scene.name} {points or ''}", file=sys.stderr)
                (work / "scratch").mkdir(parents=True, exist_ok=True)
                passed &= _measure(comparison, case, row, report, args)
                shutil.rmtree(work / "scratch")
                if row["sides"]:
                    report.add(row)
    print(", ".join(f"{key} {value}" for key, value in report.about["hardware"].items()))
    print(report.table(report.rows))
    return passed
