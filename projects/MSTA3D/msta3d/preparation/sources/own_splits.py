"""Splitting users' scenes, with all scans of a room on one side."""

import re
from fnmatch import fnmatchcase

from msta3d.preparation.folder import digest
from msta3d.preparation.sources.own_scans import Origin
from msta3d.structures.errors import InputError, some

DEFAULT_FRACTION = 0.2
_FOLDERS = {"val": "val", "valid": "val", "validation": "val", "test": "test"}


def group_rooms(scenes: dict[str, Origin], pattern: str | None) -> dict[str, str]:
    """Return each scene's room: what `pattern`, or its first group, matches in the scene's path."""
    try:
        regex = re.compile(pattern or r"(scene\d+)_\d+")
    except re.error as error:
        raise InputError(f"--group {pattern}: {error}") from error
    rooms = {}
    for name, origin in scenes.items():
        match = regex.search(origin.stem)
        if pattern and not match:
            raise InputError(f"--group {pattern} does not match {origin.stem}")
        rooms[name] = (match[min(regex.groups, 1)] or "") if match else origin.stem
    return rooms


def given_splits(
    scenes: dict[str, Origin], rooms: dict[str, str], val: list[str], by_folder: bool
) -> dict[str, str]:
    """Return the splits that the user chose, through `val` patterns or the names of folders."""
    splits = {}
    for name, origin in scenes.items():
        top = origin.path.parts[0].lower() if len(origin.path.parts) > 1 else ""
        if top in _FOLDERS and (by_folder or top == "test"):
            splits[name] = _FOLDERS[top]
    for pattern in val:
        chosen = {
            rooms[name]
            for name, origin in scenes.items()
            for text in (name, rooms[name], origin.stem, origin.path.as_posix(), *origin.path.parts)
            if text == pattern or fnmatchcase(text, pattern)
        }
        if not chosen:
            raise InputError(f"--val {pattern} matches none of the scenes {some(scenes)}")
        splits |= {name: "val" for name, room in rooms.items() if room in chosen}
    return splits


def draw_validation(rooms: set[str], fraction: float) -> set[str]:
    """Choose validation rooms by a hash of their names. One room is always left for training."""
    count = min(max(round(fraction * len(rooms)), fraction > 0), len(rooms) - 1)
    return set(sorted(rooms, key=lambda room: digest(ascii(room).encode()))[:count])
