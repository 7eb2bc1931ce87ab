"""Generated rooms for training and testing prompts."""

import os
from pathlib import Path

from msta3d.apis.configs import config_path
from msta3d.preparation.sources.generated_rescans import plan_rescans
from msta3d.preparation.writer import write_dataset

BASE = "prompted_unet_1xb1-stage3_synthetic"


def generate_rescans(
    out: str | os.PathLike,
    rooms: int,
    scans: int = 2,
    seed: int = 0,
    val_rooms: int | None = None,
    test_rooms: int | None = None,
    workers: int | None = None,
) -> Path:
    """As `msta3d.apis.prepare.generate`, with `scans` scans of each room, and with sentences."""
    plan = plan_rescans(rooms, scans, seed, val_rooms, test_rooms)
    return write_dataset(plan, Path(out), config_path(BASE), workers)
