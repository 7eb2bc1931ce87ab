"""ScanNetV2 as a source."""

import csv
import json
import os
import re
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from msta3d.fileio.folders import visible
from msta3d.fileio.readers.pointcept import is_scene
from msta3d.fileio.scans import read_scan
from msta3d.fileio.text import read_text, reading
from msta3d.preparation.folder import Folder
from msta3d.preparation.plan import Job, Plan, Run, Scene, stamp
from msta3d.preparation.sources.pointcept import load_scannet
from msta3d.preparation.sources.prepared import find_prepared
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import label_set

Place = str | os.PathLike | None

LARGEST_NYU40 = 40
_SPLITS = ("train", "val", "test")
_TABLE, _NYU40 = "scannetv2-labels.combined.tsv", "nyu40id"
_MESH, _LABELS = "_vh_clean_2.ply", "_vh_clean_2.labels.ply"
_SEGMENTS, _GROUPS = "_vh_clean_2.0.010000.segs.json", ".aggregation.json"
_GROUPS_COPY = "_vh_clean.aggregation.json"
_STOCK_NAMES = {"shower curtain": "showercurtrain", "otherfurniture": "garbagebin"}
_GENERATED = "synthetic"


def empty_plan() -> Plan:
    """Return ScanNetV2's plan, without scenes."""
    labels = label_set("scannet")
    named = zip(labels.class_ids, labels.classes, strict=True)
    return Plan(
        "scannet",
        labels,
        "msta3d_unet_1xb2-512e_scannet",
        uploads=True,
        boxes={raw: _STOCK_NAMES.get(name, name) for raw, name in named},
        seg_info=((1, 2, *labels.class_ids), 8192),  # Wall and floor are classes there.
        largest_id=LARGEST_NYU40,
    )


def generated_plan(base: str = "msta3d-plus_unet_1xb1-quick_synthetic") -> Plan:
    """Return the plan of generated rooms, which have ScanNet's layout, without scenes."""
    differences: dict = dict(uploads=False, largest_id=None, disposable=True)
    return replace(empty_plan(), kind=_GENERATED, base=base, **differences)


def plan(run: Run, splits: Place = None, label_table: Place = None) -> Plan:
    """Plan ScanNetV2 from a release, a part of one, Pointcept's folders or a prepared folder."""
    is_generated = run.source == run.out and Folder(run.out).kinds() == {_GENERATED}
    plan = generated_plan() if is_generated else empty_plan()
    return add_scans(plan, run, splits, label_table, _NYU40)


def add_scans(plan: Plan, run: Run, lists_folder: Place, table: Place, column: str) -> Plan:
    """Add the source's scans to a plan, with the raw ids in that `column` of the label table."""
    source, table = run.source, Path(table) if table else None
    raw = _find_scans(source)
    pointcept = {name for name, folder in raw.items() if is_scene(folder)}
    prepared = find_prepared(plan, run, set(raw), _GENERATED if column == _NYU40 else "")
    if not raw and not prepared:
        raise InputError(
            f"{source}: no scans/scene*/ or train/scene*/ folders, and no prepared points/*.bin"
        )

    root = source.parent if source.name in ("scans", "scans_test") else source
    places = [root / name for name in ("", "meta_data", "Tasks/Benchmark", "tasks")]
    lists = _read_lists([Path(lists_folder)] if lists_folder else places)
    if lists_folder and not lists:
        raise InputError(f"{lists_folder}: no scannetv2_train.txt or scannetv2_val.txt")
    table = table or next((p / _TABLE for p in places if (p / _TABLE).exists()), None)
    ids = _read_table(table, column) if table else None

    unlisted, guessed, meshless = [], [], []
    for name in sorted({*raw, *prepared}):
        known = prepared[name].splits if name in prepared else None
        if not known and name in pointcept and raw[name].parent.name in _SPLITS:
            known = [raw[name].parent.name]
        splits = [split for split, names in lists.items() if name in names]
        if known and not lists_folder:
            splits = [split for split in known if split in _SPLITS]
        elif name in raw and raw[name].parent.name == "scans_test":
            splits = ["test"]
        elif not splits and known is None and not {"train", "val"} <= lists.keys():
            splits = ["val" if "train" in lists else "train"]
            guessed.append(name)
        if not splits:
            unlisted.append(name)
            continue
        labelled = splits != ["test"]
        if name in prepared:
            labelled |= prepared[name].folder.file("semantic_mask", name).exists()
            mesh = raw[name] / f"{name}{_MESH}" if name in raw else None
            if not (mesh and mesh.exists()):
                mesh = None
                meshless.append(name)
            job = prepared[name].job(plan, name, run.out, labelled, mesh)
        elif name in pointcept:
            meshless.append(name)
            load = partial(load_scannet, raw[name], labelled, column != _NYU40)
            job = Job(load, stamp([raw[name]], labelled))
        elif labelled and ids is None and column != _NYU40:
            raise InputError(f"{source}: ScanNet200 needs {_TABLE}; pass it as --label-table")
        else:
            ends = (_MESH, _LABELS, _SEGMENTS, _GROUPS, _GROUPS_COPY, ".txt")
            files = [raw[name] / f"{name}{end}" for end in ends] + ([table] if table else [])
            job = Job(partial(load_scene, raw[name], labelled, ids), stamp(files, labelled))
        plan.add(name, job, splits)

    if not plan.jobs:
        raise InputError(f"{source}: no split lists any of its scans ({some(unlisted)})")
    if unlisted:
        plan.notes.append(f"Left out, since no split lists them: {some(unlisted)}.")
    if lacking := sum(name not in plan.jobs for name in lists.get("val", ())):
        plan.notes.append(f"Missing {lacking} validation scans: scores are not the benchmark's.")
    if guessed:
        split = "val" if "train" in lists else "train"
        plan.notes.append(
            f"No scannetv2_{split}.txt was found, so {len(guessed)} unlisted scans count as "
            f"{split}. For the official split, pass the folder of the lists as --splits."
        )
    if ids is None and plan.jobs.keys() - prepared.keys() - pointcept:
        plan.notes.append(f"No {_TABLE} was found, so classes come from *{_LABELS}.")
    if meshless and plan.kind != _GENERATED:
        plan.notes.append(
            f"{len(meshless)} scans have no mesh in scans/, so superpoints that are missing come "
            "from the points. The authors' checkpoints expect those of the mesh."
        )
    return plan


def _find_scans(source: Path) -> dict[str, Path]:
    """Return each scan's folder by its name: the release's, or else Pointcept's."""
    places = [source / name for name in (*_SPLITS, "", "scans", "scans_test")]
    candidates = [source, *(path for place in places for path in place.glob("*"))]
    raw = {p.name: p for p in candidates if re.fullmatch(r"scene\d+_\d+", p.name) and p.is_dir()}
    return raw | {p.name: p for p in candidates if (p / f"{p.name}{_MESH}").exists()}


def _text(path: Path) -> str:
    with reading(path):
        return read_text(path)


def _read_lists(places: list[Path]) -> dict[str, set[str]]:
    lists: dict[str, set[str]] = {}
    for split in _SPLITS:
        for path in (path for place in places for path in visible(place, f"scannetv2_{split}.txt")):
            lists.setdefault(split, set(_text(path).split()))
    return lists


def _read_table(path: Path, column: str) -> dict[str, int]:
    rows = csv.DictReader(_text(path).splitlines(), delimiter="\t")
    try:
        return {row["raw_category"]: int(row[column]) for row in rows}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a table of 'raw_category' and '{column}'") from error


def _read_json(path: Path, key: str) -> Any:
    text = _text(path)
    try:
        return json.loads(text)[key]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not JSON with '{key}': {error}") from error


def read_groups(segments: Path, groups: Path, count: int) -> list[tuple[str, int, np.ndarray]]:
    """Return each object's label, instance id from 1 and vertices, given the two JSON files."""
    indices = np.array(_read_json(segments, "segIndices"))
    if len(indices) != count:
        raise InputError(f"{segments}: {len(indices)} segment ids for {count} vertices")
    objects: dict[tuple, tuple[str, int, np.ndarray]] = {}
    for group in _read_json(groups, "segGroups"):
        key = group["label"], frozenset(group["segments"])
        if key not in objects:  # scene0217_00 lists every group twice.
            members = np.flatnonzero(np.isin(indices, group["segments"]))
            objects[key] = group["label"], group["objectId"] + 1, members
    return list(objects.values())


def load_scene(folder: Path, labelled: bool, ids: dict[str, int] | None) -> Scene:
    """Read one scan of the release. `ids` gives each category's id; None takes NYU40's."""

    def file(end: str) -> Path:
        return folder / f"{folder.name}{end}"

    scan = read_scan(file(_MESH))
    matrix = np.eye(4)
    text = _text(file(".txt")) if file(".txt").exists() else ""
    if match := re.search(r"axisAlignment\s*=(.*)", text):
        matrix = np.array(match[1].split(), float).reshape(4, 4)
    elif labelled:
        warnings.warn(f"{file('.txt')} gives no axisAlignment; using the identity", stacklevel=1)
    extra = {"axis_align_matrix": matrix.tolist()}
    if not labelled:
        return Scene(scan, extra=extra)

    groups = next((f for f in map(file, (_GROUPS, _GROUPS_COPY)) if f.exists()), file(_GROUPS))
    semantic, instance = np.zeros((2, len(scan)), np.int64)
    for label, number, members in read_groups(file(_SEGMENTS), groups, len(scan)):
        instance[members] = number
        if ids is not None:
            if label not in ids:
                raise InputError(f"{groups}: the label table has no '{label}'")
            semantic[members] = ids[label]
    if ids is None:
        labels = read_scan(file(_LABELS)).fields.get("label", ())
        if len(labels) != len(scan):
            raise InputError(f"{file(_LABELS)}: {len(labels)} labels for {len(scan)} vertices")
        semantic = np.where(instance > 0, labels, 0)
    return Scene(scan, semantic, instance, extra)
