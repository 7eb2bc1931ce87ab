"""Keeps runs from overwriting each other's checkpoints."""

import os
import re
from pathlib import Path


def own_work_dir(work_dir: str, config: str | None) -> str:
    """Replace mim's default for a prepared folder's config, which all folders would share.

    `data/mine/config.py` gets `work_dirs/mine`, and `config_test.py` gets `work_dirs/mine_test`.
    """
    path = Path(config or "")
    prepared = re.fullmatch(r"config((_test)?(_new)?)", path.stem)
    if not prepared or work_dir != os.path.join("./work_dirs", path.stem):
        return work_dir
    return os.path.join("./work_dirs", path.resolve().parent.name + prepared[1])


def set_checkpoints_aside(folder: Path, target: Path) -> bool:
    """Move the checkpoints that mmengine wrote in `folder` to `target`. Tell if there were any."""
    paths = [
        p for p in folder.glob("*.pth") if re.fullmatch(r"(best_.+_)?(epoch|iter)_\d+", p.stem)
    ]
    for path in paths:
        target.mkdir(exist_ok=True)
        path.rename(target / path.name)
    return bool(paths)
