"""Rooms kept as in S3DIS: a folder with one file for each object, named `CLASS_NUMBER`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.scans import read_scan
from msta3d.structures.scan import Scan


def class_of(file: Path) -> str:
    """Return the class in an object's file name: "office_chair" in `office_chair_12.txt`."""
    return re.sub(r"(?<=.)[_\- ]\d+$", "", file.stem)


def read_objects(files: list[Path], columns: Sequence[str] | None) -> tuple[Scan, np.ndarray]:
    """Join a room's objects. Faces are dropped: superpoints on them would give the labels away.

    Returns:
        The room, and each point's file as an index into `files`, (N,).
    """
    scans = [read_scan(file, columns=columns, skip_bad_rows=True) for file in files]
    room = Scan(np.concatenate([scan.xyz for scan in scans]))
    if any(scan.rgb is not None for scan in scans):
        room.rgb = np.concatenate(
            [np.full((len(s), 3), 128, np.uint8) if s.rgb is None else s.rgb for s in scans]
        )
    return room, np.repeat(np.arange(len(scans)), [len(scan) for scan in scans])
