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
from msta3d.fileio.text import open_text
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_count, check_points, check_promise
from msta3d.structures.scan import Scan
from msta3d.structures.units import UNITS

_SAMPLE_LINES = 100
_MAX_WARNINGS = 10
# A row that starts with a spreadsheet's error, such as #N/A, is a bad point and no comment.
_COMMENT = re.compile(r"""[\s"]*(//|#(?![A-Z][A-Z/0!?]+"?[,;\t|][\s"]*[-+\d#]))""")
# A day as three numbers, with the year first or last, and then perhaps a time or words.
_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])[ ,;\t|]+", r"(19|20)\d\d[ ,;\t|]+"
_DATE = re.compile(rf"\s*({_YEAR}{_DAY}{_DAY}|{_DAY}{_DAY}{_YEAR})(?!.*(\d{{3}}|\.\d))")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*([.,]\d+)?")
_UNGROUP = "is a thousands separator; save the numbers without it"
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
    # For a damaged line to be skipped, its bytes have to get as far as `_good_rows`.
    with open_text(path, "surrogateescape" if options.skip_bad_rows else "strict") as stream:
        layout = _find_layout(list(islice(stream, _SAMPLE_LINES)), options)
        if layout.count is not None and not options.skip_bad_rows:
            check_promise(layout.count, path.stat().st_size // len("0 0 0"))
            check_points(layout.count, 8 * len(layout.is_text))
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
    scan = scan_from_fields(name_columns(path, table, layout.names), None, options.keep_colours)
    if _are_thousands(scan.xyz):
        raise InputError(f"'{layout.dialect.decimal}' in its positions {_UNGROUP}")
    return scan


def _are_thousands(xyz: np.ndarray) -> bool:
    """Whether (N, 3) positions were grouped: 822 and 1,381 would become 822 and 1.381."""
    if ((xyz != 0) & (xyz > -1) & (xyz < 1) | (xyz >= 1000) | (xyz <= -1000)).any():
        return False
    sizes = np.abs(xyz[np.isfinite(xyz)])
    grouped = sizes[sizes != sizes.round()]
    if not len(grouped) or not np.allclose(grouped, grouped.round(3), 0, 1e-9):
        return False
    return len(np.unique(sizes[sizes > max(grouped.max(), 99)])) > 1


class _WithoutNul(io.TextIOBase):
    """Stops at a NUL byte: pandas would take the digits before one for the number."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream

    def read(self, size: int | None = -1) -> str:
        if "\0" in (text := self.stream.read(-1 if size is None else size)):
            raise ValueError("a NUL byte")
        return text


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


def _find_layout(lines: list[str], options: ReadOptions) -> _Layout:
    body = ["" if _COMMENT.match(line) else line for line in lines]
    if (at := _find_date(body)) is not None:
        body[at] = ""
    probe = [line for line in body if line.strip()][-20:]
    dialect = max(_DIALECTS, key=lambda d: sum(d.count_numbers(d.split(line)) for line in probe))
    rows = [dialect.split(line) for line in body]
    points = [row for row in rows if dialect.count_numbers(row) >= 3]
    if not points:
        if "\0" in "".join(lines):
            raise InputError("it is not UTF-8 text; save it with that encoding")
        splits = (other.split(line) for other in _DIALECTS for line in probe)
        cells = (
            cell for row in splits if len(row) > 2 for cell in row if not dialect.is_number(cell)
        )
        cause = max(map(_grouping, cells), key=len, default="")
        raise InputError(
            f"no row of three or more numbers in the first {_SAMPLE_LINES} lines{cause}"
        )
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
    # Words between spaces may as well be a title.
    last = above[-1] if above and dialect.separator != " " else []
    if names is None and len(last) == width and all(last):
        raise InputError(
            f"the line above the points ({' '.join(last):.60}) names no x, y and z; {NAME_THEM}"
        )
    if names and not options.columns and dialect.separator != " ":
        width = max(width, len(names))  # The last columns may be empty in the first lines.
    columns = [[row[i] for row in points if i < len(row) and row[i]] for i in range(width)]
    is_text = [_are_words(column, dialect) for column in columns]
    return _Layout(dialect, start, is_text, names, counts[-1] if counts else None)


def _find_date(lines: list[str]) -> int | None:
    """Find a title that is a date: the only one, with no point and no header above it."""
    dated = [at for at, line in enumerate(lines) if _DATE.match(f"{line.strip()} ")]
    if len(dated) != 1 or _find_header(above := lines[: dated[0]], _DIALECTS[0]):
        return None
    return None if any(re.match(r"\W*\d.*\d\W+\d", line) for line in above) else dated[0]


def _grouping(cell: str) -> str:
    """Say for a message that a cell, which is no number as it stands, has grouped digits."""
    return f": {found[1]!r} {_UNGROUP}" if (found := _GROUPED.fullmatch(cell)) else ""


def _are_words(cells: list[str], dialect: _Dialect) -> bool:
    """Whether most cells are names, dates or the like, and not numbers, even misspelt ones."""
    words = [cell for cell in cells if re.search(r"[^\W\deE]|:|\d[-/]\d", cell)]
    return not cells or 2 * (len(words) - dialect.count_numbers(words)) > len(cells)


def _find_header(lines: list[str], dialect: _Dialect) -> list[str] | None:
    """Give the names on the last line that names the position, whatever its separator."""
    for line in reversed(lines):
        line = re.sub(r"^\s*(#|//)+ *", "", line)
        joined = UNIT.sub(lambda unit: unit[0].strip() if unit[1] in UNITS else "", line)
        for other in (dialect, *_DIALECTS):
            names = other.split(joined if other.separator == " " else line)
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
        if not line.isascii() and re.search("[\udc80-\udcff]", line):
            problem = "is not UTF-8 text"
        elif len(cells) != width:
            problem = f"should have {width} values, but has {len(cells)}"
        elif bad := [
            i for i in numeric if not is_number(cells[i]) and (cells[i] or i not in optional)
        ]:
            problem = f"has {cells[bad[0]][:40]!r} in column {bad[0] + 1}, which is not a number"
            problem += _grouping(cells[bad[0]])
        else:
            yield [cell.replace("\0", "") for cell in cells] if "\0" in line else cells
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
