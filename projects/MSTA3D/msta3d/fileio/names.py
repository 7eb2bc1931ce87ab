"""A list of names as people type it or save it."""

import csv
import json
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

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
    source = "--names"
    try:
        if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_file_name(given)):
            source = os.fspath(given)
            return _checked(_read(Path(os.path.expanduser(source))))
        if isinstance(given, str):
            return _checked([cell for row in _rows(given) for cell in row])
        return _checked(list(given))
    except UnicodeError as error:
        raise InputError(f"{source}: it is not UTF-8 text; save it as that") from error
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error


def _is_file_name(text: str) -> bool:
    """A bare word is a name, even if a file has that name too."""
    if text.lower().endswith(_SUFFIXES) or text.startswith(("./", "../", "~/", "/")):
        return True
    return bool(re.search(r"[./\\]", text)) and os.path.isfile(text)


def _read(path: Path) -> list:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it has over {MAX_BYTES:,} bytes, too many for a list of names")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data))
    if path.suffix.lower() == ".json":
        if not isinstance(names := json.loads(text), list):
            raise InputError('it is not a JSON list such as ["chair", "table"]')
        return names
    rows = [row for row in _rows(text) if any(row) and not row[0].startswith("#")]
    for at, row in enumerate(rows[:5]):  # Above the header, there may be a title.
        found = [index for index, cell in enumerate(row) if _HEADER.fullmatch(cell)]
        column = min(found, key=lambda index: "name" not in row[index].lower(), default=None)
        # Further down among plain names, "label" is one more.
        table = (len(row) > 1 or at == 0) and at + 1 < len(rows)
        if column is not None and (table or row[column].lower().rstrip("s").endswith("name")):
            if any(any(below[len(row) :]) for below in rows[at + 1 :]):
                raise InputError("a row has more cells than the header; quote names with commas")
            return [below[column] for below in rows[at + 1 :] if column < len(below)]
    rows = [[cell for cell in row if cell] for row in rows]
    if len(rows) > 1 and (wide := next((row for row in rows if len(row) > 1), None)):
        raise InputError(
            f"which of {wide!r:.80} is the name? Give one a line, or head their column 'name'"
        )
    return [cell for row in rows for cell in row]


def _rows(text: str) -> list[list[str]]:
    rows = csv.reader(text.translate(_SEPARATORS).splitlines(True), skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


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
