"""Searching folders."""

import os
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from msta3d.fileio.readers.pointcept import is_part, is_scene
from msta3d.fileio.results import is_inventory, is_output
from msta3d.fileio.scans import SUFFIXES
from msta3d.structures.errors import InputError, some

# Formats that scanners and their programs write, and that we cannot read.
UNREAD = (".3mf", ".dae", ".fbx", ".fls", ".ptx", ".rcp", ".rcs", ".splat", ".spz", ".stl", ".usdz")
_HIDDEN = (".", "__MACOSX")
_PROSE = re.compile(r"(readme|licen[cs]e|notes|classes|class_names|labels)\.txt")


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    """Return what matches in a folder, sorted and without hidden names such as macOS's `._*`."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith(_HIDDEN))


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[Path]]]:
    """As `os.walk`, by order of name, without hidden names, and through each link once.

    Yields:
        A folder, the names of its folders, which the caller may cut down, and its files.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    seen = set()
    for name, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        here = Path(name)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(folder for folder in folders if not folder.startswith(_HIDDEN))
        yield here, folders, [here / file for file in sorted(files) if not file.startswith(_HIDDEN)]


def is_scan(path: Path) -> bool:
    """Tell by its name whether a file may be a scan. No inventory is, nor a .gltf file's part."""
    if (suffix := path.suffix.lower()) == ".bin":
        return path.name not in _buffers(path.parent.resolve(), path.parent.stat().st_mtime_ns)
    if suffix == ".csv":
        return not (path.is_file() and is_inventory(path))
    return suffix in SUFFIXES and not _PROSE.fullmatch(path.name.lower())


@lru_cache(1)
def _buffers(folder: Path, changed: int) -> set[str]:
    """Return the .bin files that a folder's .gltf files name, once for each time it has changed."""
    texts = (file.read_bytes() for file in visible(folder, "*.[gG][lL][tT][fF]"))
    names = (name for text in texts for name in re.findall(rb'(?i)"([^"]{1,255}\.bin)"', text))
    return {Path(unquote(name)).name for name in names}


def find_scans(folder: Path) -> list[Path]:
    """Return the scans at any depth below a folder, without the results of our commands.

    A Pointcept scene is one scan, which its folder stands for.
    """
    if is_scene(folder):
        return [folder]
    files = [file for _, _, files in walk(folder) for file in files]
    scans = [file for file in files if is_scan(file) and not is_output(file)]
    scans = list(dict.fromkeys(file.parent if is_part(file) else file for file in scans))
    unread = [file.relative_to(folder) for file in files if file.suffix.lower() in UNREAD]
    skipped = f"skipped {some(unread)}, whose format is not supported; export as PLY, GLB or E57"
    if not scans:
        cause = skipped if unread else "earlier results do not count"
        raise InputError(f"{folder}: the folder holds no scan in a supported format ({cause})")
    if unread:
        warnings.warn(f"{folder}: {skipped}", stacklevel=1)
    return scans
