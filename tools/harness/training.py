"""Training and testing as `mim` does, but in this process, and keeping what a run scored."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from mmengine import Config
from mmengine.registry import RUNNERS, init_default_scope
from mmengine.runner import Runner

from msta3d.apis.configs import config_path
from msta3d.fileio.atomic import atomic_path

SPLITS = "train", "val", "test"


def load_config(name: str | Path, **dataset: object) -> Config:
    """Read a shipped config or a file, and set some keys in the dataset of every split."""
    cfg = Config.fromfile(config_path(str(name)))
    for split in SPLITS:
        cfg[f"{split}_dataloader"].dataset.update(dataset)
    init_default_scope("mmdet3d")
    return cfg


def quiet_runner(cfg: Config, folder: str | Path, overrides: dict | None = None) -> Runner:
    """Return a runner that works in `folder` and prints only errors. `cfg` stays as it is."""
    cfg = Config(cfg.to_dict() | dict(work_dir=str(folder), log_level="ERROR"))
    cfg.merge_from_dict({"visualizer.vis_backends": [], **(overrides or {})})
    return RUNNERS.build(cfg)


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """Return how long a call takes."""
    start = clock()
    work()
    return clock() - start


def run_folder(root: Path, *names: str) -> Path:
    """Return the folder of a run, with a level for each name."""
    return root.joinpath(*(re.sub(r"[^\w+.]+", "-", name) for name in names))


def kept(folder: Path, run: Callable[[], dict] | None) -> dict | None:
    """Return the result that a run's folder holds. If it holds none, `run` makes it, if given."""
    file = folder / "result.json"
    if run and not file.exists():
        print(f"Running {folder}", file=sys.stderr)
        result = run()
        with atomic_path(file) as partial:
            partial.write_text(json.dumps(result, default=float))
    return json.loads(file.read_bytes()) if file.exists() else None
