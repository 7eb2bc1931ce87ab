"""The results as JSON, which grows run by run, and as tables."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil
import torch

from harness.tables import markdown
from msta3d.fileio.atomic import atomic_path

FORMAT_VERSION = 1
KEY = "work", "scene", "points", "threads", "device"


def hardware(device: str) -> dict:
    """Describe the machine and the libraries that decide the speed."""
    name = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    found = dict(
        processor=name or platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        memory_gb=round(psutil.virtual_memory().total / 1e9),
        python=platform.python_version(),
        **{package: version(package) for package in ("torch", "numpy", "numba", "scipy")},
    )
    return found if device == "cpu" else dict(found, gpu=torch.cuda.get_device_name(device))


class Report:
    """The rows in a JSON file. A new row replaces an old one for the same work and case."""

    def __init__(self, path: Path, machine: dict) -> None:
        self.path, self.about = path, dict(format_version=FORMAT_VERSION, hardware=machine)
        saved = json.loads(path.read_text()) if path.exists() else dict(self.about, rows=[])
        if not isinstance(saved, dict) or not self.about.items() <= saved.items():
            raise ValueError("it holds something else than results from this machine")
        self.rows: list[dict] = saved["rows"]

    def add(self, row: dict) -> None:
        """Give our sides their `ratio` to the fastest baseline, and save."""
        timed = [side for side in row["sides"].values() if "median" in side]
        if baselines := [side for side in timed if side["baseline"]]:
            best = min(baselines, key=lambda side: side["median"])
            for side in (side for side in timed if not side["baseline"]):
                side["ratio"] = best["median"] / side["median"]
        self.rows = [old for old in self.rows if any(old[k] != row[k] for k in KEY)] + [row]
        with atomic_path(self.path) as partial:
            partial.write_text(json.dumps(dict(self.about, rows=self.rows), indent=1))

    def earlier(self, row: dict, name: str, varied: str) -> tuple[float, dict] | None:
        """Return a side's result at the next lower `varied`, and how many times lower that is."""
        same = [key for key in KEY if key != varied]
        found = [
            (row[varied] / old[varied], old["sides"][name])
            for old in self.rows
            if all(old[key] == row[key] for key in same)
            and old[varied] < row[varied]
            and "median" in old["sides"].get(name, {})
        ]
        return min(found, key=lambda pair: pair[0], default=None)

    def table(self, rows: list[dict]) -> str:
        """Return rows in Markdown, with growth where a run with fewer points or threads exists."""
        lines = []
        for row in rows:
            case = dict(Work=row["work"], Scene=row["scene"], Points=row["points"] or "")
            case["Threads"] = f"{row['device']}, {row['threads']}"
            for name, side in row["sides"].items():
                notes = "; ".join(self._notes(row, name))
                lines.append(dict(case, Side=name, **_figures(side), Notes=notes))
                case = {}
        return markdown(lines)

    def _notes(self, row: dict, name: str) -> list[str]:
        side = row["sides"][name]
        if "median" not in side:
            return [side.get("skipped") or "FAILED"]
        notes = [f"{key} {round(value, 3):g}" for key, value in side.get("facts", {}).items()]
        if operations := side.get("facts", {}).get("GFLOP"):
            notes = [f"{operations / side['median']:.0f} GFLOP/s"]
        if "differ" in row and name == next(iter(row["sides"])):
            notes.append(f"{'agree to' if row['agree'] else 'DISAGREE by'} {row['differ']:.0e}")
        if fewer := self.earlier(row, name, "points"):
            time, memory = (side[key] / fewer[1][key] for key in ("median", "peak_gb"))
            notes.append(f"{fewer[0]:g}x the points: {time:.1f}x the time, {memory:.1f}x the peak")
        if fewer := self.earlier(row, name, "threads"):
            notes.append(f"{fewer[0]:g}x the threads: {fewer[1]['median'] / side['median']:.2f}x")
        return notes


def _figures(side: dict) -> dict[str, str]:
    if "median" not in side:
        return {}
    runs, ratio = side["seconds"], side.get("ratio")
    spread = f" ({min(runs):.3g} to {max(runs):.3g})" if len(runs) > 1 else ""
    return {
        "Seconds": f"{side['median']:.3g}{spread}",
        "Ratio": f"{ratio:.2f}" if ratio else "",
        "Peak GB": f"{side['peak_gb']:.2f}",
    }
