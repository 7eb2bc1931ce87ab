"""Writing datasets in mmdet3d's layout.

Each function resumes an interrupted run, prints a summary and returns the path of `OUT/config.py`,
which `mim train` and `mim test` take. If scenes fail, it raises `InputError` after it has made
the others usable. `workers` is the number of processes: by default one a core, up to eight.
"""

import os
from pathlib import Path

from msta3d.apis.configs import config_path
from msta3d.preparation.generated import plan_rooms
from msta3d.preparation.plan import Plan
from msta3d.preparation.writer import write_dataset

_BASES = {
    "scannet": "msta3d_unet_1xb2-512e_scannet",
    "scannet200": "msta3d_unet_1xb2-352e_scannet200",
    "s3dis": "msta3d_unet_1xb2-512e_s3dis-area5",
    "synthetic": "msta3d_unet_1xb1-quick_synthetic",
    "custom": "msta3d_unet_1xb1-custom",
}


def generate(
    out: str | os.PathLike,
    rooms: int,
    seed: int = 0,
    val_rooms: int | None = None,
    test_rooms: int | None = None,
    workers: int | None = None,
) -> Path:
    """Generate `rooms` labelled training rooms, and by default a fifth as many per other split."""
    return _write(plan_rooms(rooms, seed, val_rooms, test_rooms), out, workers)


def _write(plan: Plan, out: str | os.PathLike, workers: int | None) -> Path:
    return write_dataset(plan, Path(out), config_path(_BASES[plan.kind]), workers)
