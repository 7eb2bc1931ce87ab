"""S3DIS as a source."""

import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.fileio.folders import visible
from msta3d.fileio.readers.pointcept import is_scene
from msta3d.preparation.plan import Job, Plan, Run, Scene, stamp
from msta3d.preparation.sources.objects import class_of, read_objects
from msta3d.preparation.sources.pointcept import load_s3dis
from msta3d.preparation.sources.prepared import find_prepared
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import label_set

_AREA = re.compile(r"Area_\d+")


def plan(run: Run) -> Plan:
    """Plan from the folder that holds `Area_*`, the one above it, one area or a prepared folder."""
    source, labels = run.source, label_set("s3dis")
    plan = Plan(
        "s3dis",
        labels,
        "msta3d_unet_1xb2-512e_s3dis-area5",
        val_split="Area_5",
        # mmdet3d detects table, chair, sofa, bookcase and board.
        boxes={raw: labels.classes[raw] for raw in range(7, 12)},
        seg_info=(labels.class_ids, 4096),
        largest_id=12,
    )
    roots = [source, source / "Stanford3dDataset_v1.2_Aligned_Version"]
    roots += visible(source, "Stanford3dDataset*")
    areas = next((found for root in roots if (found := visible(root, "Area_[0-9]"))), [source])
    raw = {
        f"{area.name}_{room.name}": room
        for area in areas
        for room in visible(area, "*")
        if _AREA.fullmatch(area.name) and room.is_dir()
    }
    prepared = find_prepared(plan, run, set(raw))
    strays = []
    for name in sorted({*raw, *prepared}):
        if not (area := _AREA.match(name)):
            strays.append(name)
        elif name in prepared:
            plan.add(name, prepared[name].job(plan, name, run.out, labelled=True), [area[0]])
        elif is_scene(raw[name]):
            plan.add(name, Job(partial(load_s3dis, raw[name]), stamp([raw[name]])), [area[0]])
        else:
            files = visible(raw[name], "Annotations/*.txt")
            plan.add(name, Job(partial(_load, raw[name], files), stamp(files)), [area[0]])
    if not plan.jobs:
        raise InputError(f"{source}: no Area_*/ROOM/ folders, and no prepared points/Area_*.bin")
    if strays:
        plan.notes.append(f"Left out, since their names give no area: {some(strays)}.")
    if lacking := [f"Area_{i}" for i in range(1, 7) if f"Area_{i}" not in plan.splits]:
        plan.notes.append(f"Missing {some(lacking)}: scores are not the benchmark's.")
    return plan


def _load(room: Path, files: list[Path]) -> Scene:
    if not files:
        raise InputError(f"{room}: no Annotations/*.txt")
    scan, objects = read_objects(files, list("xyzrgb"))
    scan.xyz -= scan.xyz.min(0)
    ids = {name: raw for raw, name in enumerate(label_set("s3dis").classes)}
    names = [class_of(file).lower() for file in files]
    if unknown := {*names} - {*ids, "stairs"}:  # The release has stairs, which count as clutter.
        warnings.warn(f"{some(sorted(unknown))} counted as clutter", stacklevel=1)
    semantic = np.array([ids.get(name, ids["clutter"]) for name in names])
    return Scene(scan, semantic[objects], objects + 1)
