"""`msta3d find` and `msta3d track`, with their reports on the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from msta3d.apis.load_model import printable
from msta3d.apis.prompted_inferencer import PromptedInferencer
from msta3d.apis.segment import print_objects

_PLAIN: dict = dict(markup=False, highlight=False, emoji=False, soft_wrap=True)


def find_in_file(
    scan: str | os.PathLike,
    out: str | os.PathLike,
    checkpoint: str | os.PathLike | None = None,
    config: str | None = None,
    device: str | None = None,
    score_thr: float | None = None,
    masks: bool = False,
    **options: Any,
) -> None:
    """Do what `msta3d find` does. The options are those of `PromptedInferencer.find`."""
    console, inferencer = Console(**_PLAIN), PromptedInferencer(config, checkpoint, device)
    result, files = inferencer.find_and_write(scan, out, score_thr, masks, **options)
    if not len(result):
        advice = " --score-thr 0 gives the best guess." * (score_thr != 0)
        console.print(printable(f"{scan}: nothing matches.{advice}"))
        return
    page = next(file for file in files if file.suffix == ".html")
    console.print(printable(f"{scan}: {_objects(len(result))}; open {page}"))
    print_objects(console, result)


def track_files(
    scans: Sequence[str | os.PathLike],
    out: str | os.PathLike,
    checkpoint: str | os.PathLike | None = None,
    config: str | None = None,
    device: str | None = None,
    **options: Any,
) -> None:
    """Do what `msta3d track` does. The options are those of `PromptedInferencer.track`."""
    console, inferencer = Console(**_PLAIN), PromptedInferencer(config, checkpoint, device)
    for index, (result, entry) in enumerate(inferencer.track(list(scans), out, **options)):
        changes, page = entry["changes"], Path(out, entry["result"]).with_suffix(".html")
        state = ", not aligned" if changes is None else ", no change" * (index > 0 and not changes)
        console.print(printable(f"{entry['source']}: {_objects(len(result))}{state}; open {page}"))
        for change in changes or ():
            places = {
                k: " ".join(f"{v:.2f}" for v in change.get(k, ())) for k in ("before", "after")
            }
            where = f"at {places['before'] or places['after']}"
            if "metres" in change:
                where = f"{change['metres']:.2f} m, from {places['before']} to {places['after']}"
            name = printable(change["class"])
            console.print(f"  {name}, track {change['track']}: {change['change']} {where}")
    console.print(printable(f"The report is {Path(out, 'changes.json')}"))


def _objects(count: int) -> str:
    return f"{count} object{'s' * (count != 1)}"
