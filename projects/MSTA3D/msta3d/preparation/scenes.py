"""Writing one scene: points, labels, superpoints and the record that the info files need."""

import json
import warnings
from pathlib import Path

import numpy as np

from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.preparation.folder import (
    INSTANCE,
    POINTS,
    RECORD,
    SEMANTIC,
    SUPERPOINTS,
    Folder,
    digest,
    file_name,
)
from msta3d.preparation.index import describe_labels
from msta3d.preparation.migration import adopt_scene
from msta3d.preparation.plan import Job
from msta3d.structures.errors import InputError, Notice
from msta3d.structures.scan import GREY


def is_current(folder: Folder, name: str, job: Job) -> bool:
    """Tell whether a scene was written whole, from what `job` would load now. It reads no part."""
    record = folder.record(name)
    return record.get("stamp") == job.stamp and folder.whole(name, record) == record["sizes"].keys()


def remove_scene(folder: Folder, name: str) -> bool:
    """Remove a scene's files, unless one of them was changed. Returns whether it did."""
    adopt_scene(folder, name)
    return folder.scene(name).clear(folder.owner)


def write_scene(folder: Folder, name: str, job: Job) -> None:
    """Load a scene and write what is missing or outdated of it.

    Raises:
        InTheWayError: That would replace a file which we did not write, or which was changed.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        scene = job.load()
    scan, count = scene.scan, len(scene.scan)
    if not count or not np.isfinite(scan.xyz).all():
        raise InputError("it has no points, or some that are not finite")
    colours = np.full_like(scan.xyz, GREY) if scan.rgb is None else scan.rgb
    arrays = {POINTS: np.hstack([scan.xyz, colours], dtype="<f4")} | scene.ready
    xyz = arrays[POINTS][:, :3]
    record: dict = {
        "stamp": job.stamp,
        "shape": {"points": digest(arrays[POINTS])},
        "count": count,
        "extra": scene.extra,
        "facts": scene.facts,
    }
    for message in (w for w in caught if issubclass(w.category, UserWarning)):
        key = "notes" if issubclass(message.category, Notice) else "warnings"
        record.setdefault(key, []).append(str(message.message).removeprefix(f"{name}: "))
    if scan.faces is not None:
        record["shape"]["faces"] = digest(scan.faces)
    if scene.semantic is not None and scene.instance is not None:
        arrays |= {SEMANTIC: scene.semantic.astype("<i8"), INSTANCE: scene.instance.astype("<i8")}
        record |= describe_labels(xyz, scene.semantic, scene.instance, scene.extra)

    adopt_scene(folder, name)
    slot, before = folder.scene(name), folder.record(name)
    parts = list(dict.fromkeys([*arrays, *SUPERPOINTS]))
    keep = set()
    if job.in_place:  # There, only superpoints that we computed are ever replaced.
        ours = {part for part in SUPERPOINTS if file_name(part, name) in slot.names()}
        keep = {part for part in parts if folder.file(part, name).exists()} - ours
    # Superpoints outlive a change of labels, but not one of points or faces.
    if record["shape"].items() <= before.get("shape", {}).items():
        record["shape"] = before["shape"]
        keep |= folder.whole(name, before).intersection(SUPERPOINTS).difference(arrays)
    arrays |= {part: folder.read(part, name, count) for part in keep.intersection(SUPERPOINTS)}
    fresh = [part for part in (*parts, RECORD) if part not in keep]

    def fill(new: Path) -> None:
        if not arrays.keys() >= set(SUPERPOINTS):
            if (scales := scene.superpoints) is None:
                scales = compute_superpoints(xyz, scan.rgb, scan.faces)
            for part, ids in zip(SUPERPOINTS, scales.T, strict=True):
                arrays.setdefault(part, ids.astype("<i8"))
        record["sizes"] = {part: array.nbytes for part, array in arrays.items()}
        for part in fresh:
            (new / part).mkdir()
            data = json.dumps(record).encode() if part == RECORD else arrays[part].tobytes()
            (new / file_name(part, name)).write_bytes(data)

    names, kept = ([file_name(part, name) for part in group] for group in (fresh, keep))
    slot.write(folder.owner, names, fill, kept)
