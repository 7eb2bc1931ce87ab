"""Carrying out a plan."""

import shlex
from functools import partial
from pathlib import Path

from rich.console import Console

from msta3d.preparation.config import write_configs
from msta3d.preparation.folder import INDEX, Folder
from msta3d.preparation.index import write_index
from msta3d.preparation.migration import adopt_index
from msta3d.preparation.parallel import run_all
from msta3d.preparation.plan import Plan
from msta3d.preparation.scenes import is_current, remove_scene, write_scene
from msta3d.structures.errors import InputError, some


def write_dataset(plan: Plan, out: Path, base: Path, workers: int | None) -> Path:
    """Write a plan's scenes, info files and config to `out`, and print a summary.

    Returns:
        The config, which inherits from `base`: an absolute path, or a shipped config's name.

    Raises:
        InputError: At the very end, if a scene failed. The others are usable.
    """
    folder = Folder(out.resolve())
    with folder.claim(plan.kind, plan.largest_id is not None):
        written, failed = _write_scenes(folder, plan, workers)
        records = {name: folder.record(name) for name in plan.jobs if name not in failed}
        splits = {
            split: ready
            for split, names in plan.splits.items()
            if (ready := {name: records[name] for name in names if name in records})
        }
        files = {split: write_index(folder, plan, split, ready) for split, ready in splits.items()}
        config = write_configs(folder, plan, base, files) if files else None

    console = Console(markup=False, highlight=False, emoji=False)
    if plan.report and splits:
        console.print(plan.report(splits, plan.notes))
    sizes = some(f"{split} {len(ready)}" for split, ready in splits.items())
    lines = [f"Warning: {text}" for text in _messages(records, "warnings")]
    lines += [f"Note: {note}" for note in (*_messages(records, "notes"), *plan.notes)]
    lines += [f"Scenes: {sizes} ({written} written, {len(records) - written} up to date)"]
    if config:
        lines += [f"Train with: mim train mmdet3d {shlex.quote(str(config))}"]
    lines += [f"Failed: {name}: {failed[name]}" for name in sorted(failed)]
    console.print("\n".join(lines), soft_wrap=True)
    if failed or not config:
        total = len(failed) + len(records)
        raise InputError(f"{len(failed)} of {total} scenes failed: {some(sorted(failed))}")
    return config


def _messages(records: dict[str, dict], key: str) -> list[str]:
    """Return a line for each message that came up in loading, with the scenes that gave it."""
    scenes: dict[str, list[str]] = {}
    for name, record in records.items():
        for text in record.get(key, ()):
            scenes.setdefault(text, []).append(name)
    return [f"{some(names, 20)}: {text}" for text, names in scenes.items()]


def _write_scenes(folder: Folder, plan: Plan, workers: int | None) -> tuple[int, dict[str, str]]:
    """Bring the scenes up to date. Returns how many were written, and why others failed."""
    adopt_index(folder)
    if not any(job.in_place for job in plan.jobs.values()):
        # An interrupted run must not leave an index of old and new scenes mixed, nor a finished
        # one that of a split which is gone.
        for path in [path for pattern in INDEX for path in folder.root.glob(pattern)]:
            folder.single(path.name).clear(folder.owner)
    gone = sorted(folder.recorded() - plan.jobs.keys() - plan.failed.keys())
    if left := [name for name in gone if not (plan.disposable and remove_scene(folder, name))]:
        plan.notes.append(f"Left on disk from an earlier run, but in no split: {some(left)}.")
    due = {name: job for name, job in plan.jobs.items() if not is_current(folder, name, job)}
    tasks = {name: partial(write_scene, folder, name, job) for name, job in due.items()}
    written, failed = run_all(tasks, "Writing scenes", workers)
    return len(written), failed | plan.failed
