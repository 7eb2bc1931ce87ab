"""Generating images with label maps."""

import os
from pathlib import Path

from msta3d.preparation.sources.generated_views import write_views


def generate_views(
    out: str | os.PathLike,
    views: int = 240,
    val_views: int = 30,
    test_views: int = 60,
    seed: int = 0,
    workers: int | None = None,
) -> Path:
    """Do what `msta3d generate-views` does, and return the folder."""
    folder = Path(os.path.expanduser(out))
    write_views(folder, dict(train=views, val=val_views, test=test_views), seed, workers)
    return folder
