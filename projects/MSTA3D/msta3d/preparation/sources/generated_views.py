"""A folder of generated views with label maps, for CAT-Seg."""

import math
from functools import partial
from pathlib import Path

from PIL import Image

from msta3d.fileio.ownership import Slot, owner_of
from msta3d.preparation.migration import adopt_generated
from msta3d.preparation.parallel import run_all
from msta3d.preparation.sources.generated import MAX_ROOMS
from msta3d.structures.errors import InputError
from msta3d.synthetic.plain.views import render_views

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
    slot, owner = Slot(out, "generated views"), owner_of("generate-views")

    def fill(folder: Path, settings: dict) -> None:
        tasks = {
            f"room_{split}_{room:05d}": partial(
                _write_room, folder, split, [settings["seed"], number, room], count
            )
            for number, (split, count) in enumerate(dict(settings["views"]).items())
            for room in range(math.ceil(count / VIEWS_PER_ROOM))
        }
        for name, cause in run_all(tasks, "Rendering rooms", workers)[1].items():
            raise InputError(f"{out}: {name}: {cause}")

    adopt_generated(slot, owner, ["views.json"], fill)
    slot.write(owner, ["images", "labels"], partial(fill, settings=dict(views=counts, seed=seed)))


def _write_room(out: Path, split: str, seed: list[int], count: int) -> None:
    left = count - seed[-1] * VIEWS_PER_ROOM
    for index, arrays in enumerate(render_views(seed, min(left, VIEWS_PER_ROOM))):
        for folder, array in zip(("images", "labels"), arrays, strict=True):
            (out / folder / split).mkdir(parents=True, exist_ok=True)
            path = out / folder / split / f"{seed[-1]:05d}_{index}.png"
            Image.fromarray(array).save(path, compress_level=1)
