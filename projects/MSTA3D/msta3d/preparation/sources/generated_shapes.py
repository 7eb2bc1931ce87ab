"""Generated objects, in the layouts of ModelNet40 and ShapeNetPart."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.fileio.ownership import Slot, owner_of
from msta3d.fileio.shapes import CATEGORY_FILE, part_list
from msta3d.preparation.migration import adopt_generated
from msta3d.preparation.parallel import run_all
from msta3d.structures.errors import InputError
from msta3d.synthetic.plain.single_objects import CATEGORIES, CLASSES, generate_shape

MAX_SHAPES, POINTS = 100_000, 1024


def generate_shapes(
    out: Path, shapes: int = 200, seed: int = 0, workers: int | None = None
) -> None:
    """Generate single objects: `out/classes` to classify, and `out/parts` to segment.

    Args:
        out: A folder. What an earlier call wrote there is replaced, unless it was changed.
        shapes: Training shapes of each class; validation and test get a fifth as many.
        seed: With its split, class and number, it decides a shape.
        workers: Processes: by default one a core, up to eight.
    """
    if not 1 <= shapes <= MAX_SHAPES or seed < 0:
        raise InputError(
            f"cannot generate {shapes} shapes from seed {seed}: a class holds 1 to "
            f"{MAX_SHAPES:,}, and the seed is 0 or more"
        )
    counts = dict(train=shapes, val=math.ceil(shapes / 5), test=math.ceil(shapes / 5))

    def fill(folder: Path, settings: dict) -> None:
        sizes, seed = {split: settings[split] for split in counts}, settings["seed"]
        tasks = _class_tasks(folder / "classes", sizes, seed)
        tasks |= _part_tasks(folder / "parts", sizes, seed)
        for name, cause in run_all(tasks, "Writing shapes", workers)[1].items():
            raise InputError(f"{out}: {name}: {cause}")

    slot, owner = Slot(out, "generated shapes"), owner_of("generate-shapes")
    adopt_generated(slot, owner, ["classes/generated.json", "parts/generated.json"], fill)
    slot.write(owner, ["classes", "parts"], partial(fill, settings=dict(counts, seed=seed)))


def _class_tasks(root: Path, counts: dict[str, int], seed: int) -> dict[str, Callable]:
    tasks: dict[str, Callable] = {}
    for kind, name in enumerate(CLASSES):
        for number, (split, count) in enumerate(counts.items()):
            (root / name / split).mkdir(parents=True)
            for index in range(count):
                path = root / name / split / f"{name}_{split}_{index:05d}.npy"
                tasks[path.name] = partial(_write, path, [seed, number, index, kind, 1], name)
    return tasks


def _part_tasks(root: Path, counts: dict[str, int], seed: int) -> dict[str, Callable]:
    tasks: dict[str, Callable] = {}
    part_list(root, "train").parent.mkdir(parents=True)
    (root / CATEGORY_FILE).write_text("".join(f"{name}\t{name.lower()}\n" for name in CATEGORIES))
    for number, (split, count) in enumerate(counts.items()):
        entries, first = [], 0
        for kind, (name, (_, parts)) in enumerate(CATEGORIES.items()):
            (root / name.lower()).mkdir(exist_ok=True)
            for index in range(count):
                stem = f"{name.lower()}/{split}_{index:05d}"
                seeds = [seed, number, index, kind, 2]
                tasks[stem] = partial(_write, root / f"{stem}.txt", seeds, name, first)
                entries.append(f"shape_data/{stem}")
            first += parts
        part_list(root, split).write_text(json.dumps(entries))
    return tasks


def _write(path: Path, seeds: list[int], name: str, first_part: int | None = None) -> None:
    xyz, parts = generate_shape(seeds, name, POINTS)
    if first_part is None:
        np.save(path, xyz.astype(np.float32))
    else:
        np.savetxt(path, np.column_stack([xyz, parts + first_part]), "%.4f %.4f %.4f %d")
