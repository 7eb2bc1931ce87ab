"""The mean of several `mim test` results, as S3DIS's 6-fold protocol reports it."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from rich import box

from msta3d.fileio.tables import table_text
from msta3d.structures.errors import InputError

NUM_FOLDS = 6
MAX_BYTES = 10_000_000  # Per-class results for 200 classes take 30 kB.
TIMINGS = ("time", "data_time", "test/time", "test/data_time")


@dataclass(frozen=True)
class Folds:
    """Test results side by side. As a string, a table.

    Attributes:
        files: Each fold's result file.
        values: For each metric, its value in each fold; NaN where it is undefined.
    """

    files: list[Path]
    values: dict[str, list[float]]

    @property
    def means(self) -> dict[str, float]:
        """Each metric's mean over the folds in which it is defined; NaN if there is none."""
        return {
            metric: fmean([value for value in row if not math.isnan(value)] or [math.nan])
            for metric, row in self.values.items()
        }

    def __str__(self) -> str:
        count = len(self.files)
        rows = [["metric", *(f"fold {i + 1}" for i in range(count)), "mean"]]
        for metric, mean in self.means.items():
            row = [*self.values[metric], mean]
            rows.append([metric, *("-" if math.isnan(value) else f"{value:.4f}" for value in row)])
        lines = [f"fold {i}: {file}" for i, file in enumerate(self.files, 1)]
        lines.append(table_text(rows, box.ASCII))
        if any(math.isnan(value) for row in self.values.values() for value in row):
            lines.append("A value shown as - is undefined in that fold, and left out of the mean.")
        if count != NUM_FOLDS:
            lines.append(f"This is not a 6-fold result: it averages {count}, not six.")
        return "\n".join(lines)


def average_folds(paths: Sequence[str | os.PathLike]) -> Folds:
    """Gather one test result per fold, each with equal weight.

    Args:
        paths: Per fold, the JSON file that `mim test` wrote, its folder, or the work dir above.

    Raises:
        InputError: A path has no result or several, a result is given twice, or the results do
            not hold the same metrics.
    """
    if not paths:
        raise InputError("no results to average")
    files = [_find_result(Path(path)) for path in paths]
    results = [_read_result(file) for file in files]
    metrics = [[key for key in result if key not in TIMINGS] for result in results]
    for i, file in enumerate(files):
        if not metrics[i]:
            raise InputError(f"{file} holds no metrics; was the split without labels?")
        if differing := set(metrics[i]) ^ set(metrics[0]):
            raise InputError(
                f"{files[0]} and {file} hold different metrics: only one has '{min(differing)}'"
            )
        # Two runs never take exactly the same time, so equal timed results are copies.
        timed = len(metrics[i]) < len(results[i])
        for earlier, result in zip(files[:i], results, strict=False):
            if file.samefile(earlier) or (timed and str(result) == str(results[i])):
                raise InputError(f"{file} repeats {earlier}; give each fold once")
    return Folds(files, {key: [result[key] for result in results] for key in metrics[0]})


def _find_result(path: Path) -> Path:
    if not path.is_dir():
        return path
    # mmengine writes WORK_DIR/TIMESTAMP/TIMESTAMP.json; training logs go in vis_data/ below it.
    candidates = [*path.glob("*.json"), *path.glob("*/*.json")]
    found = sorted(file for file in candidates if file.stem == file.parent.resolve().name)
    if not found:
        raise InputError(f"{path} holds no result of `mim test` (TIMESTAMP/TIMESTAMP.json)")
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} test results; name one, such as {found[-1]}")
    return found[0]


def _read_result(file: Path) -> dict[str, float]:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is not a result of `mim test`: it is over 10 MB")
    try:
        result = json.loads(file.read_bytes(), parse_int=float)
    except ValueError as error:
        raise InputError(f"{file} is not a result of `mim test`: {error}") from error
    if not isinstance(result, dict) or not all(isinstance(v, float) for v in result.values()):
        raise InputError(f"{file} is not a result of `mim test`: expected names with numbers")
    return result
