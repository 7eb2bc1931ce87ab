"""Labelled scans: a `Scan` in metres whose fields are `semantic` and `instance`, each (N,) int64.

Classes are NYU40's ids, and 0 is unannotated in both.
"""

import io
import re
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.apis.prepare import write_plan
from msta3d.fileio.scans import read_scan
from msta3d.preparation.plan import Job, Scene
from msta3d.preparation.sources.scannet import empty_plan, load_scene
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan

SCANNET = label_set("scannet")
LABELS = "semantic", "instance"
WALL, FLOOR, CEILING = 1, 2, 22


def labelled_scan(
    path: Path, make_up: Callable[[np.ndarray], dict] | None = None, optional: Iterable[str] = ()
) -> Scan:
    """Read a file, or a scan's folder in the ScanNet release. Points at no position are left out.

    Args:
        path: The file or folder.
        make_up: Gives labels for positions, (N, 3). Without it, a file that has none is refused.
        optional: The labels that a file may lack. Its points are then unannotated in those.
    """
    if path.is_dir():
        scene = load_scene(path, labelled=True, ids=None)
        scan = replace(scene.scan, fields=dict(semantic=scene.semantic, instance=scene.instance))
    else:
        scan = read_scan(path)
    scan = replace(scan, xyz=scan.xyz * scan.metres(), unit=None)
    if not (present := scan.present()).all():
        scan = take(scan, present)
    fields = dict.fromkeys(optional, np.zeros(len(scan))) | scan.fields
    if not fields.keys() >= set(LABELS):
        if not make_up:
            raise InputError(f"{path}: it needs the fields {' and '.join(LABELS)}")
        fields = make_up(scan.xyz)
    return replace(scan, fields={name: fields[name].astype(np.int64) for name in LABELS})


def take(scan: Scan, rows: np.ndarray) -> Scan:
    """Return some of a scan's points, without faces."""
    rgb = None if scan.rgb is None else scan.rgb[rows]
    fields = {name: values[rows] for name, values in scan.fields.items()}
    return replace(scan, xyz=scan.xyz[rows], rgb=rgb, faces=None, fields=fields, hidden=None)


def true_objects(scan: Scan, min_points: int = 100) -> np.ndarray:
    """Return each point's instance, (N,); -1 if unannotated, wall, floor, ceiling or too small."""
    ids = scan.fields["instance"].astype(int) * ~np.isin(
        scan.fields["semantic"], SCANNET.non_object_ids
    )
    return np.where((ids > 0) & (np.bincount(ids)[ids] >= min_points), ids, -1)


def is_hit(mask: np.ndarray, truth: np.ndarray) -> bool:
    """Tell whether two masks have an IoU of 0.5 or more."""
    return 2 * (mask & truth).sum() >= (mask | truth).sum()


def split_rooms(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Part the rooms that settings were chosen on, 0000 to 0005 and those in dev/, from others."""
    splits: dict[str, list[Path]] = {}
    for path in sorted(paths):
        name = (
            "tuning"
            if re.match("scene000[0-5]_", path.name) or path.parent.name == "dev"
            else "held out"
        )
        splits.setdefault(name, []).append(path)
    return splits


def write_prepared(scans: dict[str, Scan], folder: Path, base: str, splits: list[str]) -> Path:
    """Write scans by name as prepared ScanNet. Return its config, which extends a shipped one."""
    plan = replace(empty_plan(), base=base)
    for name, scan in scans.items():
        plan.add(name, Job(partial(Scene, Scan(scan.xyz, scan.rgb), **scan.fields), ""), splits)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return write_plan(plan, folder, workers=1)
