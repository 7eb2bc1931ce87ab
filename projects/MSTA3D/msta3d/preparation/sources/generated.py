"""Generated rooms as a source."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.preparation.plan import Job, Plan, Scene, stamp
from msta3d.preparation.sources.scannet import generated_plan
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.synthetic import room
from msta3d.synthetic.varied.room import generate_varied_room

MAX_ROOMS = 100_000


def plan_rooms(
    rooms: int, seed: int, val_rooms: int | None, test_rooms: int | None, varied: bool = False
) -> Plan:
    """Plan three splits. A room depends on the seed, its split and its number alone."""
    share = math.ceil(rooms / 5)
    counts = [rooms, *(share if count is None else count for count in (val_rooms, test_rooms))]
    if rooms < 1 or min(seed, *counts) < 0 or max(counts) > MAX_ROOMS:
        raise InputError(
            f"cannot generate {counts} rooms from seed {seed}: training needs a room, a split "
            f"holds up to {MAX_ROOMS:,}, and the seed is 0 or more"
        )
    plan = generated_plan()
    generator = stamp(sorted(Path(room.__file__).parent.rglob("*.py")), varied)
    for number, split in enumerate(("train", "val", "test")):
        for index in range(counts[number]):
            seeds = [seed, number, index]
            job = Job(partial(_load, seeds, varied), stamp([], generator, seeds))
            plan.add(f"room_{split}_{index:05d}", job, [split])
    return plan


def _load(seeds: list[int], varied: bool) -> Scene:
    scan = generate_varied_room(seeds) if varied else room.generate_room(seeds)
    return Scene(
        Scan(scan.xyz, scan.rgb),
        scan.fields["semantic"],
        scan.fields["instance"],
        {"axis_align_matrix": np.eye(4).tolist()},
    )
