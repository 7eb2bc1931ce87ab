"""A folder of generated views with label maps, for CAT-Seg."""

import json
import math
from functools import partial
from pathlib import Path

from PIL import Image

from msta3d.fileio.atomic import atomic_path
from msta3d.preparation.parallel import run_all
from msta3d.preparation.sources.generated import MAX_ROOMS
from msta3d.structures.errors import InputError
from msta3d.synthetic.plain.views import render_views

FORMAT_VERSION = 1
VIEWS_PER_ROOM = 6


def generate_views(
    out: Path,
    views: int,
    val_views: int,
    test_views: int,
    seed: int = 0,
    workers: int | None = None,
) -> None:
    """Write `out/images/SPLIT` and `out/labels/SPLIT`. No room is in two splits."""
    counts = dict(train=views, val=val_views, test=test_views)
    most = MAX_ROOMS * VIEWS_PER_ROOM
    if min(seed, *counts.values()) < 0 or max(counts.values()) > most:
        raise InputError(f"a split holds 0 to {most:,} views, and the seed is 0 or more")
    record = json.dumps(dict(format_version=FORMAT_VERSION, seed=seed, views=counts))
    file = out / "views.json"
    if any(out.glob("*")) and not (file.is_file() and file.read_text() == record):
        raise InputError(f"{out}: it holds other files or other views; give an empty folder")
    with atomic_path(file) as new:
        new.write_text(record)
    tasks = {
        f"room_{split}_{room:05d}": partial(
            _write_room, out, split, [seed, number, room], count - room * VIEWS_PER_ROOM
        )
        for number, (split, count) in enumerate(counts.items())
        for room in range(math.ceil(count / VIEWS_PER_ROOM))
    }
    for name, cause in run_all(tasks, "Rendering rooms", workers)[1].items():
        raise InputError(f"{out}: {name}: {cause}")


def _write_room(out: Path, split: str, seed: list[int], left: int) -> None:
    for index, arrays in enumerate(render_views(seed, min(left, VIEWS_PER_ROOM))):
        for folder, array in zip(("images", "labels"), arrays, strict=True):
            with atomic_path(out / folder / split / f"{seed[-1]:05d}_{index}.png") as new:
                Image.fromarray(array).save(new, compress_level=1)
