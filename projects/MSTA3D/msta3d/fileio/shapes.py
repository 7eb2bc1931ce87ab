"""Folders of single objects, laid out as ModelNet40 and ShapeNetPart are."""

import io
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from trimesh.exchange.off import load_off

from msta3d.fileio.folders import visible
from msta3d.fileio.scans import SUFFIXES, read_scan
from msta3d.fileio.text import read_text, reading
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan

CATEGORY_FILE = "synsetoffset2category.txt"
_NO_SHAPE = re.compile(r"(read_?me|licen[cs]e|notes?|file_?list)$|~\$", re.IGNORECASE)


def part_list(root: Path, split: str) -> Path:
    """Return the file that lists a split's shapes in ShapeNetPart's layout."""
    return root / "train_test_split" / f"shuffled_{split}_file_list.json"


def find_shapes(root: Path, split: str) -> dict[str, list[Path]]:
    """Return the files of a split by class. Classes are sorted, and the same for every split.

    The files are in `CLASS/SPLIT/`, or else in `CLASS/` and named in a list `*_SPLIT.txt`.
    """
    folders = [path for path in _children(root) if path.is_dir()]
    splits = {"train", "val", "test", split.lower()}
    inner = (path for folder in folders for path in _children(folder))
    parts = {p: _shape_files(p) for p in inner if p.name.lower() in splits and p.is_dir()}
    found = {p.parent.name: files for p, files in parts.items() if p.name.lower() == split.lower()}
    classes = [part.parent.name for part, files in parts.items() if files]
    if not any(found.values()) and (listing := _split_list(root, split)):
        files, by_name = [path for f in folders for path in _shape_files(f)], defaultdict(list)
        for path in files:
            for name in (path.stem, path.name):
                by_name[name].append(path)
                by_name[f"{path.parent.name}/{name}"].append(path)
        for name in _lines(listing):
            if len(paths := by_name[name.replace("\\", "/")]) != 1:
                raise InputError(f"{listing}: {len(paths)} files have the name {name!r:.80}")
            found.setdefault(paths[0].parent.name, []).append(paths[0])
        names = listing.with_name(f"{listing.stem.rpartition('_')[0]}_shape_names.txt")
        classes = _lines(names) if names.is_file() else [path.parent.name for path in files]
    if not any(found.values()):
        raise InputError(
            f"{root}: no shapes in CLASS/{split}/ or in a list *_{split}.txt; "
            "`msta3d generate-shapes` writes such a folder"
        )
    for paths in found.values():
        for shape, count in Counter(path.with_suffix("") for path in paths).items():
            if count > 1:
                raise InputError(f"{shape}.*: this shape would count {count} times; keep one")
    return {name: found.get(name, []) for name in sorted({*classes, *found})}


def _split_list(root: Path, split: str) -> Path | None:
    """Of several lists take the one that names the folder: modelnet40_normal_resampled has two."""
    lists = [p for p in _children(root) if f"_{p.name}".lower().endswith(f"_{split}.txt".lower())]
    if len(lists) < 2:
        return next(iter(lists), None)
    for title in (root.name.lower(), root.resolve().name.lower()):  # It may be a link.
        own = [p for p in lists if title.startswith(p.stem.lower().rpartition("_")[0] or "/")]
        if len(own) == 1:
            return own[0]
    raise InputError(
        f"{root}: {' and '.join(p.name for p in lists)} each list '{split}'; "
        "keep one, or begin the folder's name as that one's begins"
    )


def find_parts(root: Path, split: str) -> dict[str, list[Path]]:
    """Return the files of a split by category, as `CATEGORY_FILE` names their folders."""
    categories = {}
    for line in _lines(root / CATEGORY_FILE):
        if not (cells := re.fullmatch(r'"?(.+?)"?[\s,;]+"?([^\s,;"]+)"?', line)):
            raise InputError(f"{root / CATEGORY_FILE}: {line!r:.80} is no category and its folder")
        categories[cells[2]] = cells[1]
    found: dict[str, list[Path]] = {}
    listing = part_list(root, split)
    text = _text(listing)
    try:
        entries = [re.split(r"[/\\]", entry)[-2:] for entry in json.loads(text)]
        for folder, name in entries:
            plain, older = root / folder / f"{name}.txt", root / folder / "points" / f"{name}.pts"
            found.setdefault(categories[folder], []).append(older if older.is_file() else plain)
    except KeyError as error:
        raise InputError(f"{listing}: {CATEGORY_FILE} lacks the folder {error}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{listing}: not a JSON list of 'shape_data/FOLDER/NAME'") from error
    if not entries:
        raise InputError(f"{listing} lists no shape")
    if absent := [path for paths in found.values() for path in paths if not path.is_file()]:
        raise InputError(f"{listing}: {len(absent)} of its shapes are missing, such as {absent[0]}")
    return found


def read_shape(path: Path) -> Scan:
    """Read an OFF file, or any file that `read_scan` reads."""
    if path.suffix.lower() != ".off":
        return read_scan(path)
    text = re.sub("#.*", "", _text(path))
    try:
        counts, *rows = filter(str.strip, text.partition("OFF")[2].splitlines())
        if len(rows) < sum(map(int, counts.split()[:2])):  # trimesh takes the faces that it finds.
            raise ValueError("it has fewer faces than its header says")
        mesh = load_off(io.StringIO(text))
        if not len(mesh["vertices"]):
            raise ValueError("it holds no points")
        return Scan(mesh["vertices"], faces=mesh["faces"] if len(mesh["faces"]) else None)
    except Exception as error:  # trimesh fails on a damaged file in ways of its own.
        raise InputError(f"{path}: damaged, cut short or not OFF ({error})") from error


def read_parts(path: Path, first: int, count: int) -> tuple[Scan, np.ndarray]:
    """Read a shape whose category owns the `count` parts from `first`, and its labels, (N,).

    A `.txt` file has them in its last column. For a `.pts` file they are in
    `../points_label/NAME.seg`, counted from 1 within the category.
    """
    scan, source = read_scan(path), path
    if path.suffix == ".pts":
        source = path.parents[1] / "points_label" / f"{path.stem}.seg"
        labels = np.array([int(n) + first - 1 if n.isdecimal() else -1 for n in _lines(source)])
    else:
        labels = list(scan.fields.values())[-1] if scan.fields else np.empty(0)
    if len(labels) != len(scan) or labels.dtype.kind not in "iu":
        raise InputError(f"{source}: no whole-numbered part label for each of {len(scan)} points")
    if not first <= labels.min() <= labels.max() < first + count:
        raise InputError(
            f"{source}: its labels are not among the {count} parts of its category, which begin "
            f"at {1 if source != path else first}; check the dataset's `parts`"
        )
    return scan, labels.astype(np.int64)


def _children(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; `msta3d generate-shapes` writes example data")
    return visible(folder)


def _shape_files(folder: Path) -> list[Path]:
    files = (path for path in _children(folder) if path.suffix.lower() in (".off", *SUFFIXES))
    return [path for path in files if not _NO_SHAPE.match(path.stem)]


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `msta3d generate-shapes` writes example data")
    with reading(path):
        return read_text(path)


def _lines(path: Path) -> list[str]:
    lines = (line.strip(" \t,;\x1a") for line in _text(path).splitlines())
    return [line for line in lines if line]
