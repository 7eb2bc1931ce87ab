"""Text files: their one decoding, and tables that have a header."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from msta3d.structures.errors import InputError

_TITLE_LINES = 10


@contextmanager
def open_text(path: str | os.PathLike, errors: str = "strict") -> Iterator[TextIO]:
    """Stream UTF-8, with or without a byte order mark. The caller's message names the file."""
    try:
        with open(path, encoding="utf-8-sig", errors=errors) as stream:
            yield stream
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text; save it with that encoding") from error


def read_text(path: str | os.PathLike) -> str:
    """Read all that `open_text` gives."""
    with open_text(path) as stream:
        return stream.read()


@contextmanager
def reading(path: str | os.PathLike) -> Iterator[None]:
    """Turn what a missing or bad file raises into one line that starts with its name."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: it is not valid JSON ({error})") from error
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_table(
    text: str, is_header: Callable[[list[str]], bool]
) -> tuple[list[str], dict[int, list[str]]]:
    """Read the rows under a header, which may have a title above it and shows the separator.

    Returns:
        The header, spelt as `plain_key` does, and the rows that are not empty, by line number.
        Both are empty if no line is a header.
    """
    lines = io.StringIO(text).readlines()
    for at, line in enumerate(lines[:_TITLE_LINES]):
        if not (separator := re.search(r"[,;\t|]", line)):
            continue
        rows = csv.reader(lines[at:], delimiter=separator[0], skipinitialspace=True)
        if is_header(header := [*map(plain_key, next(rows))]):
            filled = ((at + rows.line_num, row) for row in rows if "".join(row).strip())
            return header, {n: row for n, row in filled if [*map(plain_key, row)] != header}
    return [], {}


def plain_key(name: str) -> str:
    """Spell "Scan ID" as "scan_id"."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def by_column(header: list[str], row: list[str], line: int) -> dict[str, str]:
    """Give a row's cells their columns' names."""
    if "".join(row[len(header) :]).strip():
        raise InputError(f"line {line} has more cells than the header; quote text with separators")
    return dict(zip(header, row, strict=False))
