"""Generated rooms with rescans and sentences as a source."""

from functools import partial
from pathlib import Path

import numpy as np

from msta3d.preparation.plan import Job, Plan, Scene, stamp
from msta3d.preparation.sources.generated import plan_rooms
from msta3d.preparation.sources.scannet import generated_plan
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import starter_labels
from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import COUNTED_AS, NYU40_OF, Label
from msta3d.synthetic.language.sentences import describe_scan
from msta3d.synthetic.varied import rescans

BASE = "prompted_unet_1xb1-stage3_synthetic"
MAX_SCANS = 100
SENTENCES = dict(train=32, val=12, test=12)  # Draws for a scan.


def plan_rescans(
    rooms: int, scans: int, seed: int, val_rooms: int | None, test_rooms: int | None
) -> Plan:
    """Plan three splits. Validation and test rooms get one scan more, so that objects return."""
    if not 1 <= scans <= MAX_SCANS:
        raise InputError(f"--scans {scans}: give 1 to {MAX_SCANS}")
    plan = generated_plan(BASE)
    generator = stamp(sorted(Path(rescans.__file__).parents[1].rglob("*.py")))
    names = plan_rooms(rooms, seed, val_rooms, test_rooms).splits
    for number, split in enumerate(SENTENCES):
        for index, room in enumerate(names.get(split, ())):
            for visit in range(scans + (split != "train")):
                seeds = [seed, number, index]
                job = Job(partial(_load, room, split, seeds, visit), stamp([], generator, seeds))
                plan.add(f"{room}_{visit:02d}", job, [split])
    return plan


def _load(room: str, split: str, seeds: list[int], visit: int) -> Scene:
    scan, rescan = rescans.generate_rescan(seeds, visit)
    scan.fields["semantic"] = _raw_ids()[scan.fields["kind"]]
    dice = Dice(np.random.PCG64([*seeds, visit, 1]))
    extra = dict(
        axis_align_matrix=np.eye(4).tolist(),
        rescan=dict(rescan, room=room, visit=visit, ids=list(rescan["ids"].items())),
        sentences=describe_scan(dice, scan, SENTENCES[split], with_new=split != "train"),
    )
    return Scene(Scan(scan.xyz, scan.rgb), scan.fields["semantic"], scan.fields["instance"], extra)


def _raw_ids() -> np.ndarray:
    """Return each kind's raw id: that of its class in the starter, or else NYU40's."""
    ids, own = np.arange(max(Label) + 1), starter_labels().class_ids
    merged = {kind: raw for kind, raw in (NYU40_OF | COUNTED_AS).items() if kind not in own}
    ids[list(merged)] = list(merged.values())
    return ids
