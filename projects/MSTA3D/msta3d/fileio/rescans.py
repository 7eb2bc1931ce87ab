"""The file that says which prepared scans show one room, and in what order."""

import json
import os
from typing import Any

from msta3d.fileio.text import read_text, reading
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1
LISTS = "moved", "twins", "unseen"


def read_rescans(path: str | os.PathLike) -> dict[str, dict]:
    """Read `{"format_version": 1, "rooms": [[scan, ...], ...]}`.

    A scan is its name, or `{"scan": name, "ids": {instance id: lasting id}, "moved": [...],
    "twins": [...], "unseen": [...]}`. Without `ids`, its instance ids are the lasting ones. The
    lists hold lasting ids: of what has moved since the scan before, of objects that look alike,
    and of those that are in the room though the scan does not show them.

    Returns:
        By scan name: its `room`, `visit`, `ids` (or None), and the `LISTS`.
    """
    with reading(path):
        try:
            return _scans(json.loads(read_text(path)))
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError('it is not laid out as {"rooms": [["a", "b"]]}') from error


def _scans(stored: dict) -> dict[str, dict]:
    if (version := stored.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"format version {version!r}, but this msta3d reads {FORMAT_VERSION}")
    scans: dict[str, dict] = {}
    for room, visits in enumerate(_list(stored["rooms"])):
        for visit, given in enumerate(_list(visits)):
            entry: dict = dict(scan=given) if isinstance(given, str) else given
            if unknown := sorted(entry.keys() - {"scan", "ids", *LISTS}):
                raise InputError(f"a scan has the unknown key {unknown[0]!r}")
            if entry["scan"] in scans:
                raise InputError(f"{entry['scan']} is there twice")
            ids = entry.get("ids")
            scans[entry["scan"]] = dict(
                room=room,
                visit=visit,
                ids=None if ids is None else {_id(k): _id(v) for k, v in ids.items()},
                **{key: [*map(_id, _list(entry.get(key, [])))] for key in LISTS},
            )
    return scans


def _list(value: Any) -> list:
    if not isinstance(value, list):
        raise TypeError(value)
    return value


def _id(value: Any) -> int:
    if not str(value).removesuffix(".0").isdecimal():
        raise InputError(f"the id {value!r:.40} is not a whole number of 0 or more")
    return int(float(value))
