"""Splitting users' scenes, with all scans of a room on one side."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from msta3d.preparation.folder import digest
from msta3d.preparation.index import entries_by_name
from msta3d.preparation.sources.own_scans import Origin
from msta3d.structures.errors import InputError, some

DEFAULT_FRACTION = 0.2
_FOLDERS = {"val": "val", "valid": "val", "validation": "val", "test": "test"}


def choose_splits(
    scenes: dict[str, Origin],
    usable: dict[str, set[str]],
    out: Path,
    group: str | None,
    val: list[str],
    fraction: float | None,
) -> dict[str, str]:
    """Return the splits of the scenes that do not train. Rooms are drawn from the `usable` ones.

    Each of those comes with its new names, which training should not lose to validation.
    The options are those of `apis.prepare.prepare_custom`.
    """
    rooms = _group_rooms(scenes, group)
    splits = _given_splits(scenes, rooms, val, by_folder=not val and fraction is None)
    if "val" in splits.values():
        return splits
    free: dict[str, set[str]] = {}
    for name in usable.keys() - splits.keys():
        free.setdefault(rooms[name], set()).update(usable[name])
    earlier = {rooms[name]: split for name, split in _earlier_splits(out).items() if name in rooms}
    drawn = _draw_validation(free, DEFAULT_FRACTION if fraction is None else fraction, earlier)
    return {name: "val" for name in rooms if rooms[name] in drawn} | splits


def _group_rooms(scenes: dict[str, Origin], pattern: str | None) -> dict[str, str]:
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


def _given_splits(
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


def _earlier_splits(out: Path) -> dict[str, str]:
    """Return the splits that the scenes in a prepared folder have."""
    files = {split: out / f"custom_infos_{split}.pkl" for split in ("train", "val")}
    return {name: s for s, file in files.items() if file.exists() for name in entries_by_name(file)}


def _draw_validation(
    rooms: dict[str, set[str]], fraction: float, earlier: dict[str, str]
) -> set[str]:
    """Choose validation rooms by a hash of their names. One room is always left for training.

    Rooms keep their `earlier` split as far as they can: a model may have been trained on it. Next,
    those go last that alone have some new names.
    """
    seen = Counter(name for names in rooms.values() for name in names)
    rank = {
        room: (("val", "", "train").index(earlier.get(room, "")), sum(seen[n] == 1 for n in names))
        for room, names in rooms.items()
    }
    count = min(max(round(fraction * len(rooms)), fraction > 0), len(rooms) - 1)
    return set(sorted(rooms, key=lambda room: (rank[room], digest(ascii(room).encode())))[:count])
