"""A list of names as people type it or save it."""

import csv
import json
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from msta3d.fileio.text import by_column, read_table, read_text, reading
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set

BUILT_IN = ("scannet", "scannet200", "s3dis")
MAX_NAMES, MAX_BYTES = 10_000, 2**22
_SUFFIXES = (".txt", ".csv", ".tsv", ".json")
_HEADER = re.compile(r"(?i)((class|category|label|object)[ _]?)?names?|class(es)?|category|labels?")
# With the commas and semicolons of Chinese, Japanese and Arabic.
_SEPARATORS = str.maketrans(dict.fromkeys(";\t\uff0c\u3001\uff1b\u060c\u061b", ","))


def read_names(given: str | os.PathLike | Sequence[str]) -> tuple[str, ...]:
    """Return one or more distinct names, in the order given. Empty ones are left out.

    Args:
        given: Names with commas between them, a list, one of `BUILT_IN`, or a file. That has a
            name on each line, one line of names, a table with a column `name`, or a JSON list.
            Lines that start with # are comments.

    Raises:
        InputError: There is no name, one is repeated, or the file is not understood.
    """
    if isinstance(given, str) and given.strip().lower() in BUILT_IN:
        return label_set(given.strip().lower()).classes
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_file_name(given)):
        with reading(given):
            return _checked(_read(Path(os.path.expanduser(given))))
    with reading("--names"):
        return _checked(_split(given) if isinstance(given, str) else list(given))


def _is_file_name(text: str) -> bool:
    """A bare word is a name, even if a file has that name too."""
    if text.lower().endswith(_SUFFIXES) or text.startswith(("./", "../", "~/", "/")):
        return True
    return bool(re.search(r"[./\\]", text)) and os.path.isfile(text)


def _read(path: Path) -> list:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it has over {MAX_BYTES:,} bytes, too many for a list of names")
    text = read_text(path)
    if path.suffix.lower() == ".json":
        if not isinstance(names := json.loads(text), list):
            raise InputError('it is not a JSON list such as ["chair", "table"]')
        return names
    text = re.sub(r'(?m)^[ "]*#.*', "", text)
    header, rows = read_table(text, lambda cells: any(map(_HEADER.fullmatch, cells)))
    columns = sorted(filter(_HEADER.fullmatch, header), key=lambda key: "name" not in key)
    # A list may hold the word "label" too, but has no rows of several cells under it.
    if 2 * sum(len(row) > 1 for row in rows.values()) > len(rows) or "name" in header:
        return [by_column(header, row, line).get(columns[0], "") for line, row in rows.items()]
    return _list([line.strip(" \t,;") for line in text.split("\n") if _split(line)])


def _list(lines: list[str]) -> list[str]:
    """Read one line of names, or a name on each line, which may have a heading."""
    cells = [_split(line) for line in lines]
    if len(lines) < 2:
        return cells[0] if cells else []
    if 2 * len(wide := [row for row in cells if len(row) > 1]) > len(lines):
        raise InputError(
            f"which of {wide[0]!r:.80} is the name? Head that column 'name', or quote each line"
        )
    names = [" ".join(next(csv.reader([line], "excel-tab"))) for line in lines]  # Unquoted.
    for at, name in enumerate(names[:5]):  # Under a title, "label" is one more name.
        if _HEADER.fullmatch(name) and (at == 0 or "name" in name.lower()):
            return names[at + 1 :]
    return names


def _split(text: str) -> list[str]:
    rows = csv.reader(text.translate(_SEPARATORS).splitlines(True), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row if cell.strip()]


def _checked(given: list) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for text in given:
        if not isinstance(text, str):
            raise InputError(f"{text!r:.80} is not text")
        name = unicodedata.normalize("NFC", " ".join(text.split()))
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise InputError(f"{name!r:.80} holds characters that are not text")
        if name.isdigit():
            raise InputError(f"{name:.80} is a number, and not a name")
        if name.casefold() in names:
            raise InputError(f"{name!r:.80} is there twice")
        if name:
            names[name.casefold()] = name
    if not names:
        raise InputError('there is no name; give some, as in "chair,table"')
    if len(names) > MAX_NAMES:
        raise InputError(f"{len(names):,} names are over the limit of {MAX_NAMES:,}")
    return tuple(names.values())
