"""Time a first and a further prompt, and compare the memory of tracking 5 and 50 scans.

    python tools/benchmark_prompts.py time memory [--checkpoint FILE] [--scan FILE]

Without a scan it generates one. The memory is the peak of a whole `msta3d track` process.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_prompts(checkpoint: str, path: Path) -> None:
    """Print medians of 9. Every sentence and name is new to the model."""
    from msta3d import PromptedInferencer

    finder = PromptedInferencer(weights=checkpoint, device="cpu")
    room = finder.encode(path)
    xyz = room.item.scan.xyz
    prompts: dict[str, Callable[[int], object]] = dict(
        names=lambda i: [f"chair {i}", f"table {i}"],
        text=lambda i: f"the chair nearest the door {i}",
        click=lambda i: xyz[i],
        box=lambda i: np.r_[xyz[i] - 0.4, xyz[i] + 0.4],
    )
    for kind, value in prompts.items():
        first, further = (
            np.median([seconds(partial(finder.find, scan, **{kind: value(i)})) for i in numbers])
            for scan, numbers in ((path, range(9)), (room, range(9, 18)))
        )
        print(
            f"{kind}, {len(xyz):,} points: first {1e3 * first:.0f} ms, further "
            f"{1e3 * further:.1f} ms, a share of {further / first:.2f}"
        )


def measure_tracking(checkpoint: str, scans: list[Path], out: Path) -> None:
    command = [sys.executable, "-m", "msta3d", "track", *scans, "--checkpoint", checkpoint]
    process = subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, "msta3d track failed"
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{len(scans)} scans: {megabytes:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--checkpoint", default="prompted")
    parser.add_argument("--scan", type=Path, help="the scan to time")
    parser.add_argument("parts", nargs="+", choices=("time", "memory"))
    args = parser.parse_args()
    from msta3d.synthetic.varied.rescans import generate_rescan

    with TemporaryDirectory() as folder:
        count = 50 if "memory" in args.parts else 1
        scans = [Path(folder, f"scan_{visit}.npy") for visit in range(count)]
        for visit, path in enumerate(scans):
            scan = generate_rescan([0, 2, 0], visit)[0]
            np.save(path, np.c_[scan.xyz, scan.rgb])
        if "memory" in args.parts:  # First, since a child's peak starts at its parent's size.
            for count in (5, 50):
                measure_tracking(args.checkpoint, scans[:count], Path(folder, f"out_{count}"))
        if "time" in args.parts:
            time_prompts(args.checkpoint, args.scan or scans[0])


if __name__ == "__main__":
    main()
