"""Finds a run's checkpoints, and keeps runs from overwriting each other's."""

import os
import re
from pathlib import Path

POINTER = "last_checkpoint"  # The file in which mmengine names the checkpoint to resume from.


def own_work_dir(work_dir: str, config: str | None) -> str:
    """Replace mim's default for a prepared folder's config, which all folders would share.

    `data/mine/config.py` gets `work_dirs/mine`, and `config_test.py` gets `work_dirs/mine_test`.
    """
    path = Path(config or "")
    prepared = re.fullmatch(r"config((_test)?(_new)?)", path.stem)
    if not prepared or work_dir != os.path.join("./work_dirs", path.stem):
        return work_dir
    return os.path.join("./work_dirs", path.resolve().parent.name + prepared[1])


def _checkpoints(folder: Path, prefix: str = "") -> list[Path]:
    """Return the checkpoints that mmengine wrote in `folder`, by ascending number."""
    pattern = re.compile(rf"{prefix}(epoch|iter)_\d+")
    paths = [path for path in folder.glob("*.pth") if pattern.fullmatch(path.stem)]
    return sorted(paths, key=lambda path: int(path.stem.rpartition("_")[2]))


def latest_checkpoint(work_dir: Path) -> Path | None:
    """Return the checkpoint to resume from, also if its run died before it could name it."""
    pointer, saved = work_dir / POINTER, _checkpoints(work_dir)
    if not (text := pointer.read_text().strip() if pointer.exists() else ""):
        return saved[-1] if saved else None
    named = work_dir / Path(text).name  # The folder may have been moved or copied.
    if named in saved:
        # Higher numbers that are older remain when a run goes back to an earlier checkpoint.
        later, since = saved[saved.index(named) :], named.stat().st_mtime_ns
        return [path for path in later if path.stat().st_mtime_ns >= since][-1]
    if named.exists():
        return named
    return saved[-1] if saved and not Path(text).exists() else Path(text)


def set_checkpoints_aside(folder: Path, target: Path) -> bool:
    """Move the checkpoints that mmengine wrote in `folder` to `target`. Tell if there were any."""
    # The newest goes last: until then, it is still the one to resume from.
    if paths := _checkpoints(folder, "best_.+_") + _checkpoints(folder):
        (folder / POINTER).unlink(missing_ok=True)
        target.mkdir(exist_ok=True)
    for path in paths:
        path.rename(target / path.name)
    return bool(paths)
