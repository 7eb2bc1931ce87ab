"""Users' own labelled scans as a source."""

import math
from collections import Counter
from functools import partial

from rich.table import Table

from msta3d.fileio.scans import SUFFIXES
from msta3d.preparation.parallel import run_all
from msta3d.preparation.plan import Job, Plan, Records, Run, stamp
from msta3d.preparation.sources.own_labels import (
    MAX_CLASSES,
    Items,
    in_order,
    is_void,
    keys,
    name_classes,
    split_list,
)
from msta3d.preparation.sources.own_scans import Reader, find_scenes
from msta3d.preparation.sources.own_splits import (
    DEFAULT_FRACTION,
    draw_validation,
    given_splits,
    group_rooms,
)
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import LabelSet

BASE = "msta3d-plus_pyramid_1xb1-finetune_custom"
_NON_OBJECTS = {"wall", "walls", "floor", "floors", "ceiling", "ceilings"}


def plan(
    run: Run,
    *,
    semantic_field: str | None,
    instance_field: str | None,
    columns: Items,
    per_object: bool,
    classes: Items,
    ignore: Items,
    no_instance: Items,
    non_objects: Items,
    scale: float | None,
    val: Items,
    val_fraction: float | None,
    group: str | None,
) -> Plan:
    """Read the labels of every scene, and then settle classes and splits.

    The options are those of `apis.prepare.prepare_custom`.
    """
    source, classes, val, ignored = run.source, split_list(classes), split_list(val), keys(ignore)
    if source == run.out:
        raise InputError(f"{run.out}: own data needs an output folder other than its source")
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"--scale {scale} is not a positive number")
    if val_fraction is not None and (val or not 0 <= val_fraction < 1):
        raise InputError("--val-fraction is at least 0 and below 1, and does not go with --val")
    reader = Reader(
        semantic_field,
        instance_field,
        " ".join(split_list(columns)).split() or None,
        sorted(keys(no_instance)),
        classes[0] if len(classes) == 1 and "=" not in classes[0] else None,
        scale,
    )
    scenes, others = find_scenes(source, per_object)
    if not scenes:
        raise InputError(f"{source}: no scans; the formats are {' '.join(sorted(SUFFIXES))}")
    rooms = group_rooms(scenes, group)
    splits = given_splits(scenes, rooms, val, by_folder=not val and val_fraction is None)
    tasks = {name: partial(reader.survey, origin) for name, origin in scenes.items()}
    surveys, failed = run_all(tasks, "Reading labels", run.workers)
    if not surveys:
        raise InputError(f"none of the {len(scenes)} scenes can be used: {min(failed.values())}")

    counts: Counter = Counter()
    for instances, _, _ in surveys.values():
        counts.update(instances)
    found = [label for label in in_order(counts) if not is_void(label, ignored)]
    names = name_classes(found, classes, ignored) if found else {}
    usable = {
        scene
        for scene, (instances, _, _) in surveys.items()
        if any(count and label.casefold() in names for label, count in instances.items())
    }
    if not usable:
        values = (f"{v or '(empty)'} ({counts[v]} instances)" for v in in_order(counts))
        raise InputError(
            f"{source}: no scene has an instance of a class. Label values found: "
            f"{some(values, 50)}. Negative labels and instance ids are void, as are labels under "
            "--ignore or not under --classes"
        )
    labels = _label_set(names, keys(non_objects))
    class_ids = {key: labels.classes.index(name) + 1 for key, name in names.items()}

    if "val" not in splits.values():
        free = {rooms[name] for name in usable if name not in splits}
        drawn = draw_validation(free, DEFAULT_FRACTION if val_fraction is None else val_fraction)
        splits = {name: "val" for name in scenes if rooms[name] in drawn} | splits
    plan = Plan("custom", labels, BASE, states_labels=True, report=partial(_class_table, labels))
    plan.splits, plan.failed = {"train": [], "val": []}, failed
    for name in surveys:
        origin = scenes[name]
        job = Job(partial(reader.load, origin, class_ids), stamp(origin.files, reader, class_ids))
        plan.add(name, job, [splits.get(name, "train")])

    plan.notes.append(f"Labels come from {'; '.join(sorted({s[2] for s in surveys.values()}))}.")
    lists = {
        "Labels and their classes": [f"{k}={n}" for k, n in names.items() if k != n.casefold()],
        "Void, since --classes leaves them out": [v for v in found if v.casefold() not in names],
        "Scenes without instances": [name for name in surveys if name not in usable],
        "Validation scenes": plan.splits["val"],
        "Not scans, so skipped": others,
    }
    plan.notes += [f"{title}: {some(items, 20)}." for title, items in lists.items() if items]
    if "0" in names and not classes:
        plan.notes.append("Label 0 is a class. If it marks unlabelled points, pass --ignore 0.")
    if any(from_zero & names.keys() for _, from_zero, _ in surveys.values()):
        plan.notes.append("Instance id 0 is an object. If it means none, pass --no-instance 0.")
    return plan


def _label_set(names: dict[str, str], non_objects: set[str]) -> LabelSet:
    classes = tuple(dict.fromkeys(names.values()))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes):,} classes are more than the {MAX_CLASSES:,} supported")
    ids = {name.casefold(): index + 1 for index, name in enumerate(classes)}
    if unknown := non_objects - ids.keys():
        raise InputError(f"--non-objects: {some(unknown)} is not among {some(classes, 50)}")
    return LabelSet(
        classes,
        tuple(range(1, len(classes) + 1)),
        (0, *(ids[name] for name in ids if name in (non_objects or _NON_OBJECTS))),
    )


def _class_table(labels: LabelSet, splits: Records) -> list[Table]:
    instances = [
        Counter(raw for record in ready.values() for raw, _ in record["objects"])
        for ready in splits.values()
    ]
    points: Counter = Counter()
    for ready in splits.values():
        for record in ready.values():
            points.update(dict(record["class_points"]))
    table = Table("class", *(f"{split} instances" for split in splits), "points", "", box=None)
    table.columns[0].overflow = "fold"
    for raw, name in zip(labels.class_ids, labels.classes, strict=True):
        counts = [count[raw] for count in instances]
        lacking = [split for split, count in zip(splits, counts, strict=True) if not count]
        remark = f"none in {some(lacking)}" if any(counts) else "no instances"
        table.add_row(name, *map(str, counts), str(points[raw]), remark if lacking else "")
    table.add_row("(void)", *[""] * len(splits), str(points[0]))
    return [table]
