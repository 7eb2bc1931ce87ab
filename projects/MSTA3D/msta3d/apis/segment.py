"""Segmenting many files, past those that fail, with a report on the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.load_model import one_line, printable
from msta3d.export.result_folder import ResultFolder, find_scans
from msta3d.ops.objects import SCORE_THR
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

MOST_ROWS = 50


def segment_files(
    scans: Sequence[str | os.PathLike],
    checkpoint: str | os.PathLike | None,
    out: str | os.PathLike,
    *,
    config: str | None = None,
    device: str | None = None,
    score_thr: float | None = None,
    masks: bool = False,
    objects: bool = False,
    png: bool = False,
    las: bool = False,
    **reading: Any,
) -> int:
    """Do what `msta3d segment` does. The options are those of `MSTA3DInferencer`.

    Returns:
        The number of inputs that failed. Each has had a line on the standard error stream.
    """
    plain: dict = dict(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console, errors = Console(**plain), Console(stderr=True, **plain)
    found, failed = [], 0
    for path in (Path(os.path.expanduser(scan)) for scan in scans):
        try:
            found += find_scans(path) if os.path.isdir(path) else [path]
        except InputError as error:
            errors.print(f"Error: {one_line(error)}")
            failed += 1
    paths = list({os.path.realpath(path): path for path in found}.values())
    folder = ResultFolder(out, [*paths, Path(checkpoint)] if checkpoint else paths)
    inferencer = MSTA3DInferencer(config, checkpoint, device)
    score_thr = SCORE_THR if score_thr is None else score_thr

    def run(path: Path, progress: Progress) -> None:
        task = progress.task_ids[0]
        progress.update(task, description=printable(f"{path.name}: reading"))
        (item,) = inferencer.preprocess([path], **reading)
        progress.update(task, description=printable(f"{path.name}: finding objects"))
        result = inferencer.forward(item, score_thr, masks)
        progress.update(task, description=printable(f"{path.name}: writing"))
        (files,) = inferencer.visualize([item], [result], folder, objects=objects, png=png, las=las)
        progress.stop()
        page = next(file for file in files if file.suffix == ".html")
        count = f"{len(result)} object{'s' * (len(result) != 1)}"
        console.print(printable(f"{path}: {count}; open {page}"))
        if len(result):
            print_objects(console, result)
        else:
            console.print(f"Nothing scores {score_thr:g} or more; --score-thr sets that limit.")

    for done, path in enumerate(paths):
        columns = SpinnerColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        text = TextColumn("{task.description}", markup=False)
        try:
            with Progress(
                *columns, text, console=errors, transient=True, disable=not errors.is_terminal
            ) as progress:
                progress.add_task("", total=len(paths), completed=done)
                run(path, progress)
        except BrokenPipeError:
            raise
        except Exception as error:  # Also a lack of memory: the other scans may still fit.
            cause = one_line(error).removeprefix(printable(f"{path}: "))
            errors.print(printable(f"Error: {path}: {cause}"))
            failed += 1
    return failed


def print_objects(console: Console, result: Segmentation) -> None:
    """Print a table of the first objects."""
    table = Table("id", "class", "score", "points", "centre", "size", box=None)
    counts = np.bincount(result.instance + 1)[1:]
    for i, box in enumerate(result.box[:MOST_ROWS]):
        centre, size = (
            " ".join(f"{v:.2f}" for v in row)
            for row in ((box[:3] + box[3:]) / 2, box[3:] - box[:3])
        )
        name = printable(result.classes[result.label[i]])
        table.add_row(str(i), name, f"{result.score[i]:.2f}", f"{counts[i]:,}", centre, size)
    for column in table.columns:
        column.overflow, column.justify = "fold", "left" if column.header == "class" else "right"
    console.print(table, soft_wrap=False)
    if len(result) > MOST_ROWS:
        console.print(f"The JSON file also lists the other {len(result) - MOST_ROWS:,}.")
