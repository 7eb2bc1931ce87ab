"""Taking over folders from the releases that kept no hash of each file they wrote.

A file becomes ours only as far as their records show that nobody has changed it.
"""

import filecmp
import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from msta3d.fileio.atomic import remove_partial_files
from msta3d.fileio.ownership import Slot
from msta3d.fileio.text import read_text
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.preparation.folder import (
    INDEX,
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
from msta3d.structures.scan import GREY


def adopt_index(folder: Folder) -> None:
    """Adopt the info files and configs, each of which had an empty file named by its hash."""
    marks = list(folder.state.glob("*.written"))
    for pattern in (*INDEX, "config*_new.py") if marks else ():
        for path in folder.root.glob(pattern):
            if folder.state / f"{digest(path.read_bytes())}.written" in marks:
                name = path.relative_to(folder.root).as_posix()
                folder.single(name).adopt(folder.owner, [name])
    for mark in marks:
        mark.unlink()
    for part in (POINTS, SEMANTIC, INSTANCE, *SUPERPOINTS):
        remove_partial_files(folder.root / part, (".bin",))


def is_ours(folder: Folder, name: str) -> bool:
    """Tell whether any release of ours wrote a scene's points. It hashes and changes nothing."""
    earlier = folder.record(name).get("owned", ())
    return POINTS in earlier or file_name(POINTS, name) in folder.scene(name).names()


def adopt_scene(folder: Folder, name: str) -> None:
    """Adopt a scene's files. Their record lists the parts that we wrote as "owned"."""
    record, slot = folder.record(name), folder.scene(name)
    if "owned" not in record or slot.names():
        return
    owned = set(record["owned"])
    # That list is all there is if the run was killed while it wrote them.
    changed = owned - _unchanged(folder, name, record) if "sizes" in record else ()
    names = [file_name(part, name) for part in (*sorted(owned), RECORD)]
    slot.adopt(folder.owner, names, [file_name(part, name) for part in changed])


def _unchanged(folder: Folder, name: str, record: dict) -> set[str]:
    """Judge parts by their content as far as the record tells of it, and else by their dates."""
    whole, noted = folder.whole(name, record), folder.file(RECORD, name).stat().st_mtime_ns
    same = {part for part in whole if folder.file(part, name).stat().st_mtime_ns <= noted}
    if (
        POINTS not in whole
        or digest(points := folder.read(POINTS, name)) != record["shape"][POINTS]
    ):
        return same - {POINTS}
    same.add(POINTS)
    arrays = {part: folder.read(part, name, len(points)) for part in whole - {POINTS}}
    xyz, rgb = np.hsplit(points, 2)
    if (masks := {SEMANTIC, INSTANCE}) <= whole:
        labels = describe_labels(xyz, arrays[SEMANTIC], arrays[INSTANCE], record["extra"])
        same = same | masks if _summary(labels) == _summary(record) else same - masks
    if (whole - same) & set(SUPERPOINTS):  # Copies have new dates.
        scales = compute_superpoints(xyz, None if (rgb == GREY).all() else rgb.astype(np.uint8))
        pairs = zip(SUPERPOINTS, scales.T, strict=True)
        same.update(part for part, ids in pairs if part in whole and (arrays[part] == ids).all())
    return same


def _summary(record: dict) -> tuple:
    return record["class_points"], [
        (raw, np.round(box, 6).tolist()) for raw, box in record["objects"]
    ]


def adopt_generated(
    slot: Slot, owner: str, marks: list[str], generate: Callable[[Path, dict], object]
) -> None:
    """Adopt generated shapes or views, by generating them once more and comparing.

    Args:
        slot: Where they are.
        owner: Whose they become.
        marks: The JSON files that tell of them, by their paths in the slot's folder.
        generate: Writes the data, given a folder and what a mark holds.
    """
    marks = [mark for mark in marks if (slot.folder / mark).is_file()]
    if not marks or slot.names():
        return
    with TemporaryDirectory() as scratch:
        try:
            generate(Path(scratch), json.loads(read_text(slot.folder / marks[0])))
        except (LookupError, TypeError, ValueError):  # Another program's file of that name.
            return
        made = (path for mark in marks for path in Path(scratch, mark).parent.rglob("*"))
        files = [path.relative_to(scratch).as_posix() for path in made if path.is_file()]
        changed = filecmp.cmpfiles(scratch, slot.folder, files, shallow=False)[1]
    folders = {name.partition("/")[0] for name in files}
    slot.adopt(owner, [*folders, *files, *marks], changed)
