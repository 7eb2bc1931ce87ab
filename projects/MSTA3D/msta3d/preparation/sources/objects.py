"""Rooms kept as in S3DIS: a folder with one file for each object, named `CLASS_NUMBER`."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.readers.fields import COLOURS, find_names, join_scans, to_rgb
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError, some
from msta3d.structures.scan import Scan


def class_of(file: Path) -> str:
    """Return the class in an object's file name: "office_chair" in `office_chair_12.txt`."""
    return re.sub(r"(?<=.)[_\- ]\d+$", "", file.stem)


def read_objects(files: list[Path], columns: Sequence[str] | None) -> tuple[Scan, np.ndarray]:
    """Join a room's objects.

    Returns:
        The room, and each point's file as an index into `files`, (N,).
    """
    scans = [read_scan(f, columns=columns, skip_bad_rows=True, keep_colours=True) for f in files]
    _share_colour_scale(scans)
    room = join_scans(scans)
    room.hidden = ~np.concatenate([scan.present() for scan in scans])
    if len({(scan.unit, scan.up) for scan in scans}) > 1:
        raise InputError(f"{files[0].parent}: its files state different units or up directions")
    room.unit, room.up = scans[0].unit, scans[0].up
    grey = [file.name for file, scan in zip(files, scans, strict=True) if scan.rgb is None]
    if grey and room.rgb is not None:
        message = f"no colour found in {some(grey)}, so it is grey; --columns names the columns"
        warnings.warn(message, stacklevel=1)
    return room, np.repeat(np.arange(len(scans)), [len(scan) for scan in scans])


def _share_colour_scale(scans: list[Scan]) -> None:
    """Read whole-numbered colours on the room's scale: alone, a black object looks like 0-1."""
    stored = [
        (scan, np.column_stack([scan.fields[name] for name in names]))
        for scan in scans
        if (names := find_names(list(scan.fields), COLOURS))
    ]
    highest = max((np.nan_to_num(values).max() for _, values in stored), default=0)
    for scan, values in stored:
        if values.dtype != np.uint8 and not np.nan_to_num(values % 1).any():
            scan.rgb = to_rgb(np.vstack([values, np.full(3, highest)]))[:-1]
