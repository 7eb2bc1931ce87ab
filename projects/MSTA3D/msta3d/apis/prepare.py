"""Writing datasets in mmdet3d's layout.

Each function resumes an interrupted run, prints a summary and returns the path of `OUT/config.py`,
which `mim train` and `mim test` take. If scenes fail, it raises `InputError` after it has made
the others usable. `workers` is the number of processes: by default one a core, up to eight.
"""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from msta3d.apis.configs import config_path, shipped_configs
from msta3d.preparation.plan import Plan, Run
from msta3d.preparation.sources.generated import plan_rooms
from msta3d.preparation.sources.generated_rescans import plan_rescans
from msta3d.preparation.sources.own_labels import Items
from msta3d.preparation.writer import write_dataset
from msta3d.structures.errors import InputError


def prepare(
    dataset: str,
    source: str | os.PathLike,
    out: str | os.PathLike,
    *,
    base: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Path:
    """Prepare the dataset whose module in `preparation/sources` has this name.

    `options` go to its `plan`. `base` is a config to inherit from, in place of the plan's.
    """
    if not Path(source).is_dir():
        raise InputError(f"{source}: not a folder")
    run = Run(Path(source).resolve(), Path(out).resolve(), workers, base)
    if base and config_path(base).parent == run.out:
        raise InputError(f"--base {base} lies in {out}, whose config cannot inherit from itself")
    plan = import_module(f"msta3d.preparation.sources.{dataset}").plan(run, **options)
    plan.base = base or plan.base
    return write_plan(plan, out, workers)


def write_plan(plan: Plan, out: str | os.PathLike, workers: int | None = None) -> Path:
    """Carry out a plan."""
    base = config_path(plan.base)
    is_shipped = base.resolve() in {path.resolve() for path in shipped_configs().values()}
    return write_dataset(plan, Path(out), Path(base.stem) if is_shipped else base, workers)


def generate(
    out: str | os.PathLike,
    rooms: int,
    seed: int = 0,
    val_rooms: int | None = None,
    test_rooms: int | None = None,
    workers: int | None = None,
    *,
    varied: bool = False,
) -> Path:
    """Generate `rooms` labelled training rooms, and by default a fifth as many per other split.

    `varied` rooms resemble real scans; the plain ones make a quicker benchmark.
    """
    return write_plan(plan_rooms(rooms, seed, val_rooms, test_rooms, varied), out, workers)


def generate_rescans(
    out: str | os.PathLike,
    rooms: int,
    scans: int = 2,
    seed: int = 0,
    val_rooms: int | None = None,
    test_rooms: int | None = None,
    workers: int | None = None,
) -> Path:
    """As `generate`, with `scans` scans of each room, and with sentences."""
    return write_plan(plan_rescans(rooms, scans, seed, val_rooms, test_rooms), out, workers)


def prepare_scannet(
    source: str | os.PathLike,
    out: str | os.PathLike,
    *,
    scannet200: bool = False,
    splits: str | os.PathLike | None = None,
    label_table: str | os.PathLike | None = None,
    workers: int | None = None,
) -> Path:
    """Prepare ScanNetV2 or ScanNet200, or complete a folder that mmdet3d or OneFormer3D prepared.

    `splits` is the folder of `scannetv2_{train,val,test}.txt`, and `label_table` is
    `scannetv2-labels.combined.tsv`. By default, both are looked for in `source`.
    """
    dataset = "scannet200" if scannet200 else "scannet"
    return prepare(dataset, source, out, splits=splits, label_table=label_table, workers=workers)


def prepare_s3dis(
    source: str | os.PathLike, out: str | os.PathLike, *, workers: int | None = None
) -> Path:
    """Prepare S3DIS from the folder that holds `Area_*`, or complete a prepared folder."""
    return prepare("s3dis", source, out, workers=workers)


def prepare_custom(
    source: str | os.PathLike,
    out: str | os.PathLike,
    *,
    semantic_field: str | None = None,
    instance_field: str | None = None,
    columns: Items = None,
    per_object: bool = False,
    classes: Items = None,
    ignore: Items = None,
    no_instance: Items = None,
    non_objects: Items = None,
    unit: str | float | None = None,
    up: str | Sequence[float] | None = None,
    scale: float | None = None,
    with_results: bool = False,
    val: Items = None,
    val_fraction: float | None = None,
    group: str | None = None,
    base: str | None = None,
    workers: int | None = None,
) -> Path:
    """Prepare labelled scans of your own.

    Args:
        source: A folder of corrected results, labelled clouds, or rooms with a file per object.
        out: Another folder.
        semantic_field: The field with each point's class. By default, one of a usual name.
        instance_field: The field with each point's instance, likewise.
        columns: Names for the columns of files that have none.
        per_object: Take each folder for a room even if it has no `Annotations` folder.
        classes: Items `NAME` or `LABEL=NAME`. Other labels are void. By default, every label.
        ignore: Labels that are void, beside the negative ones.
        no_instance: Instance ids that mean none, beside the negative ones.
        non_objects: Classes that class-agnostic AP leaves out; by default wall, floor and ceiling.
        unit: The files' unit, as for `MSTA3DInferencer`: a name such as "mm", or metres per unit.
        up: Their up direction, likewise: an axis such as "-y", a vector, or "auto".
        scale: Another name for a `unit` in metres.
        with_results: Also take as labels the results that `msta3d edit` has not corrected.
        val: Names or glob patterns of the validation scenes.
        val_fraction: Else the share of rooms to validate on; by default 0.2.
        group: A regular expression that finds the room in a scene's path.
        base: The name or path of the config to inherit the model and schedule from.
        workers: Processes.
    """
    return prepare("custom", **locals())
