"""Names for the columns of a table: the user's, or else those that the values suggest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.readers.fields import COLOURS, POSITIONS, find_names
from msta3d.structures.errors import InputError

NAME_THEM = "name the columns, as in --columns x,y,z,r,g,b,label"
# Where three columns that belong together start: after position, a field or two, another three.
_STARTS = (3, 4, 5, 6, 7)


def name_columns(
    path: Path, table: Sequence[np.ndarray], names: Sequence[str] | None
) -> dict[str, np.ndarray]:
    """Give each (N,) column of `table` its name. Whole-numbered fields become int64."""
    if names is None:
        first = int(_is_numbered(table))
        guessed = ["_"] * first + _guess_names(path, table[first:])
        names = [f"column_{i}" if name == "_" else name for i, name in enumerate(guessed, 1)]
    if len(names) != len(table):
        raise InputError(f"{len(names)} column names for {len(table)} columns")
    if twice := [name for name in names if name != "_" and names.count(name) > 1]:
        raise InputError(f"two columns are named '{twice[0]}'")
    kept = find_names(names, POSITIONS) + find_names(names, COLOURS) + ["nx", "ny", "nz"]
    return {
        name: column.astype(np.int64) if name not in kept and _is_whole(column) else column
        for name, column in zip(names, table, strict=True)
        if name != "_"
    }


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind in "iuf" and bool(
        ((values == values.round()) & (np.abs(values) < np.float64(2**53))).all()
    )


def _is_numbered(table: Sequence[np.ndarray]) -> bool:
    """Whether the first column numbers or names the points, and the position follows it."""
    if len(table) < 4 or any(column.dtype.kind not in "iuf" for column in table[1:4]):
        return False
    if (first := table[0]).dtype.kind not in "iuf":
        return True
    if len(first) < 2 or not _is_whole(first):
        return False
    gaps = np.diff(np.sort(first))
    # Whole numbers beside three finer columns are no x, unless those are y, z and part of a colour.
    if gaps.any() and len(table) % 3 and not any(map(_is_whole, table[1:4])):
        return True
    # In whole units, many points share their x, and a few are not one apart.
    return len(first) > 9 and bool(gaps.all()) and (len(first) > 1000 or np.median(gaps) == 1)


def _guess_names(path: Path, table: Sequence[np.ndarray]) -> list[str]:
    """Name the position, normals and colours. Other columns get `_`."""
    if len(table) < 3 or any(column.dtype.kind not in "iuf" for column in table[:3]):
        raise InputError(f"the table does not start with three columns of numbers; {NAME_THEM}")
    names = ["x", "y", "z", *"_" * (len(table) - 3)]
    triples = {
        start: np.stack(table[start : start + 3], axis=1, dtype=np.float32)
        for start in _STARTS
        if sum(column.dtype.kind in "iuf" for column in table[start : start + 3]) == 3
    }
    triples = {at: values[np.isfinite(values).all(axis=1)] for at, values in triples.items()}
    if normals := [at for at, values in triples.items() if _are_normals(values)]:
        names[normals[0] : normals[0] + 3] = "nx", "ny", "nz"
        triples = {at: values for at, values in triples.items() if abs(at - normals[0]) > 2}
    colours = [at for at, values in triples.items() if _are_colours(values)]
    if path.suffix.lower() == ".pts" and len(table) in (4, 7):
        names[3] = "intensity"  # The format fixes this order.
        colours = [4] if len(table) == 7 else []
    if colours:
        overlapping = [start for start in colours if start < colours[0] + 3]
        at = min(overlapping, key=lambda start: _tint(triples[start]))
        names[at : at + 3] = "r", "g", "b"
    return names


def _tint(values: np.ndarray) -> float:
    """Return how far the middle column of (N, 3) lies from the mean of the others, for their size.

    In real scenes green lies between red and blue, which tells the three from a label or an
    intensity on their scale beside them.
    """
    values = values[:: 1 + len(values) // 10_000]
    if not np.ptp(values, axis=0).all():  # A constant, such as an alpha, is no channel.
        return np.inf
    return np.abs(values @ (1, -2, 1)).mean() / values.mean()


def _are_normals(values: np.ndarray) -> bool:
    """Whether nearly all rows of (N, 3) that are not zero have length one."""
    lengths = np.linalg.norm(values[values.any(axis=1)], axis=1)
    return len(lengths) > 0 and bool((np.abs(lengths - 1) < 0.02).mean() > 0.95)


def _are_colours(values: np.ndarray) -> bool:
    """Whether the columns of (N, 3) share one of the scales that colours come in."""
    if not len(values) or values.min() < 0:
        return False
    scales = set()
    for column in values.T:
        high, whole = column.max(), _is_whole(column)
        if high <= 1:
            scales |= set() if whole else {"0-1"}  # Zeros and ones fit every scale.
        elif whole and high <= 65535:
            scales.add("8 bits" if high <= 255 else "16 bits")
        elif 64 < high <= 255:
            scales.add("averaged 8 bits")
        else:
            return False
    return len(scales) <= 1
