"""The one way in for a scan: from whatever a caller gives to conditioned points."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msta3d.fileio.folders import find_scans
from msta3d.fileio.readers.arrays import scan_from_memory
from msta3d.fileio.scans import read_scan
from msta3d.geometry.conditioning import Conditioned, condition
from msta3d.structures.errors import InputError, one_line


def list_inputs(inputs: Any) -> list:
    """Return an item for each scan. Files become `Path`s, and folders their files."""
    scans: list = []
    for given in inputs if isinstance(inputs, list | tuple | Iterator) else [inputs]:
        if isinstance(given, dict) and set(given) == {"points"}:
            given = given["points"]
        if isinstance(given, str | os.PathLike):
            given = Path(os.path.expanduser(given))
        scans += find_scans(given) if isinstance(given, Path) and os.path.isdir(given) else [given]
    return scans


def given_paths(inputs: Any) -> list[Path]:
    """Return the distinct files and folders among `inputs`, sorted; none if it has other scans."""
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not all(isinstance(one, str | os.PathLike) for one in given):
        return []
    return sorted({Path(os.path.realpath(os.path.expanduser(one))) for one in given})


def open_scan(
    given: Any,
    name: str = "the scan",
    columns: Sequence[str] | None = None,
    unit: str | float | None = None,
    up: str | Sequence[float] | None = None,
) -> Conditioned:
    """Read a scan and condition it, unless that has been done.

    Args:
        given: A `Path`, or what `scan_from_memory` takes.
        name: What messages call it, if it is no file.
        columns: Names for the columns of an array, or of a file that has none.
        unit: As `condition` takes it.
        up: Likewise.
    """
    if isinstance(given, Conditioned):
        return given
    source = given if isinstance(given, Path) else None
    with blaming(name := str(source or name)):
        scan = read_scan(source, columns=columns) if source else scan_from_memory(given, columns)
        points = condition(scan, name, unit, up)
    points.source = source
    return points


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what a bad or too large scan raises into one line that starts with its name."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        raise InputError(f"{name}: {one_line(error).removeprefix(f'{name}: ')}") from error
