"""ScanNet++ as a source."""

import csv
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.fileio.scans import read_scan
from msta3d.fileio.text import read_text, reading
from msta3d.preparation.plan import Job, Plan, Run, Scene, stamp
from msta3d.preparation.sources.scannet import read_groups
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import STRUCTURE, LabelSet

_FILES = ("mesh_aligned_0.05.ply", "segments.json", "segments_anno.json")


def plan(run: Run) -> Plan:
    """Plan the training and validation scenes of a release, or of a part of one."""
    benchmark = run.source / "metadata/semantic_benchmark"
    ids = {name: raw for raw, name in enumerate(_lines(benchmark / "top100.txt"), 1)}
    classes = tuple(_lines(benchmark / "top100_instance.txt"))
    if unknown := [name for name in classes if name not in ids]:
        raise InputError(f"{benchmark}: top100.txt lacks {some(unknown)} of top100_instance.txt")
    structure = {name: ids[name] for name in STRUCTURE if name in ids}
    class_ids = tuple(ids[name] for name in classes)
    labels = LabelSet(classes, class_ids, (0, *structure.values()), structure_ids=structure)
    plan = Plan("scannetpp", labels, "msta3d-plus_unet_1xb2-256e_scannetpp", states_labels=True)

    renames = _read_renames(benchmark / "map_benchmark.csv")
    raw_ids = ids | {label: ids.get(name, 0) for label, name in renames.items()}
    for split in ("train", "val"):
        listed = _lines(run.source / f"splits/nvs_sem_{split}.txt")
        folders = {name: run.source / "data" / name / "scans" for name in listed}
        for name in sorted(name for name in folders if folders[name].is_dir()):
            files = [folders[name] / file for file in _FILES]
            plan.add(name, Job(partial(_load, files, raw_ids), stamp(files, raw_ids)), [split])
        if lacking := [name for name in listed if name not in plan.jobs]:
            plan.notes.append(
                f"Missing {len(lacking)} scenes of nvs_sem_{split}.txt: scores are not the "
                "benchmark's."
            )
    if not plan.jobs:
        raise InputError(f"{run.source}: no data/SCENE/scans/ of a scene that splits/ lists")
    return plan


def _lines(path: Path) -> list[str]:
    with reading(path):
        return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _read_renames(path: Path) -> dict[str, str]:
    """Return the new name of each label that has one. "None" is no class, and so drops it."""
    rows = csv.DictReader(_lines(path))
    if not {"class", "instance_map_to"} <= set(rows.fieldnames or ()):
        raise InputError(f"{path}: not a table of 'class' and 'instance_map_to'")
    return {row["class"]: row["instance_map_to"] for row in rows if row["instance_map_to"]}


def _load(files: list[Path], raw_ids: dict[str, int]) -> Scene:
    """Read a scene. A vertex in several groups of the benchmark's classes joins the smallest."""
    mesh, segments, annotations = files
    scan = read_scan(mesh)
    groups = read_groups(segments, annotations, len(scan))
    semantic, instance = np.zeros((2, len(scan)), np.int64)
    for label, number, members in sorted(groups, key=lambda group: -len(group[2])):
        if raw := raw_ids.get(label):
            semantic[members], instance[members] = raw, number
    return Scene(scan, semantic, instance)
