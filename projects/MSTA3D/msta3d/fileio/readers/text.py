"""Tables of text. The first lines give the layout, and pandas reads the rest."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from msta3d.fileio.readers.columns import NAME_THEM, name_columns
from msta3d.fileio.readers.fields import COLOURS, POSITIONS, UNIT, find_names, scan_from_fields
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_count
from msta3d.structures.scan import Scan

_SAMPLE_LINES = 100
_MAX_WARNINGS = 10
# A row that starts with a spreadsheet's error, such as #N/A, is a bad point and no comment.
_COMMENT = re.compile(r"""[\s"]*(//|#(?![A-Z][A-Z/0!?]+"?[,;\t|][\s"]*[-+\d#]))""")
_NAN = ["nan", "NaN", "NAN", "-nan", "NA"]
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf)|{'|'.join(_NAN)}"
    )
    for mark in ".,"
}


@dataclass(frozen=True)
class _Dialect:
    separator: str  # A space stands for any run of white space.
    decimal: str

    def split(self, line: str) -> list[str]:
        """Give a line's cells, without the empty ones at its end."""
        line = line.replace("\N{MINUS SIGN}", "-")
        if '"' in line:
            row = csv.reader([line.strip("\n ")], delimiter=self.separator, skipinitialspace=True)
            cells = next(row)
        else:
            cells = line.split(self.separator.strip(" ") or None)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def is_number(self, cell: str) -> bool:
        return _NUMBER[self.decimal].fullmatch(cell) is not None

    def count_numbers(self, cells: Iterable[str]) -> int:
        return sum(map(self.is_number, cells))


_DIALECTS = [_Dialect(separator, decimal) for decimal in ".," for separator in ",;\t |"]


@dataclass
class _Layout:
    dialect: _Dialect
    start: int  # The lines above the first point.
    is_text: list[bool]  # For each column.
    names: list[str] | None
    count: int | None  # The points that count lines promise.


def read(path: Path, options: ReadOptions) -> Scan:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        layout = _find_layout(path, list(islice(stream, _SAMPLE_LINES)), options)
        stream.seek(0)
        for _ in range(layout.start):
            stream.readline()
        try:
            table = _parse(_WithoutNul(stream), layout.dialect, layout.is_text, _NAN)
            if layout.is_text[-1] and (table[-1] == "").any():
                raise ValueError("a row may be short")
        except ValueError:
            # Something is irregular. Going line by line is slower, but can say where.
            stream.seek(0)
            rows = io.StringIO()
            csv.writer(rows, "excel-tab").writerows(_good_rows(path, stream, layout, options))
            rows.seek(0)
            table = _parse(
                rows, _Dialect("\t", layout.dialect.decimal), layout.is_text, ["", *_NAN]
            )
    if layout.count is not None:
        check_count(layout.count, len(table[0]))
    return scan_from_fields(name_columns(path, table, layout.names), None, options.keep_colours)


class _WithoutNul(io.TextIOBase):
    """Makes NUL bytes unreadable: pandas would take the digits before one for the number."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream

    def read(self, size: int | None = -1) -> str:
        return self.stream.read(-1 if size is None else size).replace("\0", "?")


def _parse(
    stream: io.TextIOBase, dialect: _Dialect, is_text: list[bool], nan: list[str]
) -> list[np.ndarray]:
    frame = pd.read_csv(
        stream,
        sep=dialect.separator.replace(" ", r"\s+"),
        decimal=dialect.decimal,
        header=None,
        dtype={i: object if text else np.float64 for i, text in enumerate(is_text)},
        keep_default_na=False,
        na_values={i: nan for i, text in enumerate(is_text) if not text},
        skipinitialspace=True,
    )
    if frame.shape[1] < len(is_text) or (frame.iloc[:, len(is_text) :] != "").any(axis=None):
        raise ValueError("the rows have another number of cells")
    return [
        np.char.strip(frame[i].to_numpy().astype(str)) if text else frame[i].to_numpy()
        for i, text in enumerate(is_text)
    ]


def _find_layout(path: Path, lines: list[str], options: ReadOptions) -> _Layout:
    body = ["" if _COMMENT.match(line) else line for line in lines]
    probe = [line for line in body if line.strip()][-20:]
    dialect = max(_DIALECTS, key=lambda d: sum(d.count_numbers(d.split(line)) for line in probe))
    rows = [dialect.split(line) for line in body]
    points = [row for row in rows if dialect.count_numbers(row) >= 3]
    if not points:
        if "\0" in "".join(lines):
            raise InputError("not UTF-8 text; save it as UTF-8")
        raise InputError(f"no row of three or more numbers in the first {_SAMPLE_LINES} lines")
    width = Counter(map(len, points)).most_common(1)[0][0]

    # A damaged first point must not pass for a title, so two numbers make a row a point.
    start = next(
        i
        for i, row in enumerate(rows)
        if dialect.count_numbers(row) >= 2 and (len(row) == width or not row[0][:1].isalpha())
    )
    above = [row for row in rows[:start] if row]
    counts = [int(row[0]) for row in above[-2:] if len(row) == 1 and row[0].isdecimal()]
    names = list(options.columns) if options.columns else _find_header(lines[:start], dialect)
    if names is None and above and len(above[-1]) == width and all(above[-1]):
        problem = f"the line above the points ({' '.join(above[-1]):.60}) names no x, y and z"
        if dialect.separator != " ":
            raise InputError(f"{problem}; {NAME_THEM}")
        if width > 3:  # Words between spaces may as well be a title.
            warnings.warn(f"{path}: {problem}, so the first columns are taken", stacklevel=2)
    if names and not options.columns and dialect.separator != " ":
        width = max(width, len(names))  # The last columns may be empty in the first lines.
    columns = [[row[i] for row in points if i < len(row) and row[i]] for i in range(width)]
    is_text = [_are_words(column, dialect) for column in columns]
    return _Layout(dialect, start, is_text, names, counts[-1] if counts else None)


def _are_words(cells: list[str], dialect: _Dialect) -> bool:
    """Whether most cells are names, dates or the like, and not numbers, even misspelt ones."""
    words = [cell for cell in cells if re.search(r"[^\W\deE]|:|\d[-/]\d", cell)]
    return not cells or 2 * (len(words) - dialect.count_numbers(words)) > len(cells)


def _find_header(lines: list[str], dialect: _Dialect) -> list[str] | None:
    """Give the names on the last line that names the position, whatever its separator."""
    for line in reversed(lines):
        line = re.sub(r"^\s*(#|//)+ *", "", line)
        for other in (dialect, *_DIALECTS):
            names = other.split(UNIT.sub("", line) if other.separator == " " else line)
            if find_names(names, POSITIONS):
                return [name or "_" for name in names]
    return None


def _good_rows(
    path: Path, stream: IO[str], layout: _Layout, options: ReadOptions
) -> Iterator[list[str]]:
    """Yield the cells of each point, and bring `layout.count` up to date."""
    width, names = len(layout.is_text), layout.names or []
    numeric = [i for i, text in enumerate(layout.is_text) if not text]
    needed = find_names(names, POSITIONS) + find_names(names, COLOURS)
    optional = {i for i, name in enumerate(names) if name not in needed}
    separator, is_number = layout.dialect.separator, layout.dialect.is_number
    skipped = 0
    for number, line in islice(enumerate(stream, 1), layout.start, None):
        cells = layout.dialect.split(line.removesuffix("\x1a"))
        if not cells or _COMMENT.match(line):
            continue
        if layout.count is not None and len(cells) == 1 and cells[0].isdecimal():
            layout.count += int(cells[0])  # A PTS file counts each of its scans.
            continue
        if separator != " " and line.count(separator) >= width - 1:
            cells += [""] * (width - len(cells))
        if len(cells) != width:
            problem = f"should have {width} values, but has {len(cells)}"
        elif bad := [
            i for i in numeric if not is_number(cells[i]) and (cells[i] or i not in optional)
        ]:
            problem = f"has {cells[bad[0]][:40]!r} in column {bad[0] + 1}, which is not a number"
        else:
            yield cells
            continue
        if not options.skip_bad_rows:
            raise InputError(f"line {number} {problem}")
        skipped += 1
        if skipped <= _MAX_WARNINGS:
            warnings.warn(f"{path}: line {number} {problem}; skipped", stacklevel=2)
    if skipped > _MAX_WARNINGS:
        warnings.warn(f"{path}: skipped {skipped:,} lines in all", stacklevel=2)
    if layout.count is not None:
        layout.count -= skipped
