"""Writing datasets in mmdet3d's layout.

Each function resumes an interrupted run, prints a summary and returns the path of `OUT/config.py`,
which `mim train` and `mim test` take. If scenes fail, it raises `InputError` after it has made
the others usable. `workers` is the number of processes: by default one a core, up to eight.
"""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from msta3d.apis.configs import config_path
from msta3d.preparation.plan import Plan
from msta3d.preparation.sources.custom import plan_custom
from msta3d.preparation.sources.generated import plan_rooms
from msta3d.preparation.sources.own_labels import keys, split_list
from msta3d.preparation.sources.own_scans import Reader
from msta3d.preparation.sources.s3dis import plan_s3dis
from msta3d.preparation.sources.scannet import plan_scannet
from msta3d.preparation.writer import write_dataset
from msta3d.structures.errors import InputError

Items = str | Sequence[str | int] | None  # A sequence, or text with commas between the items.

_BASES = {
    "scannet": "msta3d_unet_1xb2-512e_scannet",
    "scannet200": "msta3d_unet_1xb2-352e_scannet200",
    "s3dis": "msta3d_unet_1xb2-512e_s3dis-area5",
    "synthetic": "msta3d-plus_unet_1xb1-quick_synthetic",
    "custom": "msta3d-plus_pyramid_1xb1-finetune_custom",
}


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
    return _write(plan_rooms(rooms, seed, val_rooms, test_rooms, varied), out, workers)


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
    plan = plan_scannet(
        "scannet200" if scannet200 else "scannet",
        _folder(source),
        Path(out).resolve(),
        _folder(splits) if splits else None,
        Path(label_table) if label_table else None,
    )
    return _write(plan, out, workers)


def prepare_s3dis(
    source: str | os.PathLike, out: str | os.PathLike, *, workers: int | None = None
) -> Path:
    """Prepare S3DIS from the folder that holds `Area_*`, or complete a prepared folder."""
    return _write(plan_s3dis(_folder(source), Path(out).resolve()), out, workers)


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
    scale: float | None = None,
    val: Items = None,
    val_fraction: float | None = None,
    group: str | None = None,
    base: str | None = None,
    workers: int | None = None,
) -> Path:
    """Prepare labelled scans of your own.

    Args:
        source: A folder of labelled clouds, or of rooms with a file for each object.
        out: Another folder.
        semantic_field: The field with each point's class. By default, one of a usual name.
        instance_field: The field with each point's instance, likewise.
        columns: Names for the columns of files that have none.
        per_object: Take each folder for a room even if it has no `Annotations` folder.
        classes: Items `NAME` or `LABEL=NAME`. Other labels are void. By default, every label.
        ignore: Labels that are void, beside the negative ones.
        no_instance: Instance ids that mean none, beside the negative ones.
        non_objects: Classes that class-agnostic AP leaves out; by default wall, floor and ceiling.
        scale: Metres in one unit of the files. By default what each states, or else 1.
        val: Names or glob patterns of the validation scenes.
        val_fraction: Else the share of rooms to validate on; by default 0.2.
        group: A regular expression that finds the room in a scene's path.
        base: The name or path of the config to inherit the model and schedule from.
        workers: Processes.
    """
    source = _folder(source)
    if source == Path(out).resolve():
        raise InputError(f"{out}: own data needs an output folder other than its source")
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"--scale {scale} is not a positive number")
    if val_fraction is not None and (val or not 0 <= val_fraction < 1):
        raise InputError("--val-fraction is at least 0 and below 1, and does not go with --val")
    parent = config_path(base or _BASES["custom"])
    if parent.parent == Path(out).resolve():
        raise InputError(f"--base {base} lies in {out}, whose config cannot inherit from itself")
    names = split_list(classes)
    reader = Reader(
        semantic_field,
        instance_field,
        " ".join(split_list(columns)).split() or None,
        sorted(keys(no_instance)),
        names[0] if len(names) == 1 and "=" not in names[0] else None,
        scale,
    )
    plan = plan_custom(
        source,
        reader,
        per_object=per_object,
        classes=names,
        ignored=keys(ignore),
        non_objects=keys(non_objects),
        val=split_list(val),
        val_fraction=val_fraction,
        group=group,
        workers=workers,
    )
    return write_dataset(plan, Path(out), parent, workers)


def _folder(path: str | os.PathLike) -> Path:
    if not Path(path).is_dir():
        raise InputError(f"{path}: not a folder")
    return Path(path).resolve()


def _write(plan: Plan, out: str | os.PathLike, workers: int | None) -> Path:
    return write_dataset(plan, Path(out), config_path(_BASES[plan.kind]), workers)
