"""Runs the sides of a comparison in turn, each in a process of its own. It needs Linux."""

import os
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch

from benchmarks.scenes import Scene

WARM_UP_POINTS = 3000


@dataclass(frozen=True)
class Case:
    """What a stage runs on, and how. The last three are the command's options of those names."""

    scene: Scene
    threads: int
    device: str
    batch: int
    checkpoint: Path | None

    def scratch(self) -> Path:
        """Return a new folder, which lasts until the comparison ends."""
        return Path(mkdtemp(dir=self.scene.root / "scratch"))


@dataclass(frozen=True)
class Side:
    """One way to do the work.

    Attributes:
        name: What the table calls it.
        setup: Takes a `Case`, and returns the function to time.
        digest: Turns that function's first result into named numbers or arrays, off the clock.
        baseline: Whether it is one to beat. Ratios are to the fastest of these.
    """

    name: str
    setup: Callable[[Case], Callable[[], Any]]
    digest: Callable[[Any], dict] | None = None
    baseline: bool = False


@dataclass(frozen=True)
class Comparison:
    """Sides that do the same work.

    Attributes:
        work: What the table calls it.
        sides: Ours first.
        tolerance: How far the digests may differ, as a share of each array's largest value.
            With None, they are reported instead.
        warm_up: Whether to run once on a tiny scene first, which loads the compiled kernels.
        repeats: Runs for each one that the user asks for, where the work is brief; 0 for one run.
    """

    work: str
    sides: list[Side]
    tolerance: float | None = None
    warm_up: bool = True
    repeats: int = 1


def new_process(device: str = "cpu") -> ProcessPoolExecutor:
    """Return a worker. Forking spares it the imports, but CUDA does not survive that."""
    return ProcessPoolExecutor(1, get_context("fork" if device == "cpu" else "spawn"))


def _memory(name: str) -> int:
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


_worker: dict[str, Any] = {}


def _start(side: Side, case: Case, warm_up: bool) -> None:
    torch.set_num_threads(case.threads)
    _worker.update(side=side, case=case, before=_memory("RssAnon"))
    if warm_up and case.device == "cpu":
        side.setup(replace(case, scene=replace(case.scene, points=WARM_UP_POINTS)))()
    np.random.seed(0)
    torch.manual_seed(0)
    _worker["work"] = side.setup(case)
    if warm_up and case.device != "cpu":  # Kernels are tuned for each size there.
        _run()
        torch.cuda.reset_peak_memory_stats()  # The trial of the back ends is no part of the work.
        _run()


def _run() -> float:
    start = time.perf_counter()
    result = _worker["work"]()
    if _worker["case"].device != "cpu":
        torch.cuda.synchronize(_worker["case"].device)
    seconds = time.perf_counter() - start
    if "digest" not in _worker:
        digest = _worker["side"].digest
        _worker["digest"] = digest(result) if digest else {}
    return seconds


def _finish() -> tuple[float, dict]:
    """Return the peak GB and the digest.

    The peak is a command's if one ran, else the GPU's, else what the work added to this process.
    """
    device, peak = _worker["case"].device, _memory("VmHWM") - _memory("RssFile") - _worker["before"]
    if _worker.get("ran_command"):
        peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    elif device != "cpu":
        peak = torch.cuda.max_memory_allocated(device) or peak
    return peak / 1e9, _worker["digest"]


def command(case: Case, module: str, *args: object) -> Callable:
    """Return work that runs a module, or "-c". The side's memory is then its largest process's."""
    env = dict(os.environ, OMP_NUM_THREADS=str(case.threads))
    paths = [str(Path(__file__).parents[1]), *filter(None, [env.get("PYTHONPATH")])]
    env["PYTHONPATH"] = os.pathsep.join(paths)
    if case.device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    _worker["ran_command"] = True

    def work() -> None:
        line = [sys.executable, *["-m"] * (module != "-c"), module, *map(str, args)]
        done = subprocess.run(line, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(line)}\n{done.stderr[-3000:]}")

    return work


def disagreement(digests: list[dict]) -> float:
    """Return the largest difference from the last digest, as a share of each array's peak."""
    *others, expected = digests
    errors = [
        np.abs(np.subtract(digest[key], value)).max() / (np.abs(value).max() or 1)
        if np.shape(digest[key]) == np.shape(value)
        else np.inf
        for digest in others
        for key, value in expected.items()
    ]
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))


def compare(comparison: Comparison, case: Case, repeats: int) -> dict:
    """Return each side's times and memory, or its `error`, and how far the sides `differ`."""
    repeats = max(repeats * comparison.repeats, 1)
    workers = {side: new_process(case.device) for side in comparison.sides}
    sides = {side: dict(baseline=side.baseline, seconds=[]) for side in workers}
    digests = []
    for repeat in range(repeats):
        for side, worker in list(workers.items()):
            found = sides[side]
            try:
                if not repeat:
                    worker.submit(_start, side, case, comparison.warm_up).result()
                found["seconds"].append(worker.submit(_run).result())
                if repeat < repeats - 1:
                    continue
                found["peak_gb"], digest = worker.submit(_finish).result()
                found["median"] = statistics.median(found["seconds"])
                if comparison.tolerance is None:
                    found["facts"] = {key: float(value) for key, value in digest.items()}
                else:
                    digests.append(digest)
            except Exception as error:  # Such as a lack of memory: the other sides may still fit.
                found["error"] = f"{error!r}{error.__cause__ or ''}"
            workers.pop(side).shutdown()
    result = dict(sides={side.name: found for side, found in sides.items()})
    if len(digests) > 1:
        result["differ"] = disagreement(digests)
        result["agree"] = result["differ"] <= comparison.tolerance
    return result
