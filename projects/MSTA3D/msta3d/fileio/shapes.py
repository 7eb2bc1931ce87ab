"""Folders of single objects, laid out as ModelNet40 and ShapeNetPart are."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import trimesh

from msta3d.fileio.scans import SUFFIXES, read_scan
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan

CATEGORY_FILE = "synsetoffset2category.txt"


def part_list(root: Path, split: str) -> Path:
    """Return the file that lists a split's shapes in ShapeNetPart's layout."""
    return root / "train_test_split" / f"shuffled_{split}_file_list.json"


def find_shapes(root: Path, split: str) -> dict[str, list[Path]]:
    """Return the files of a split by class. Classes are sorted, and the same for every split.

    The files are in `CLASS/SPLIT/`, or in `CLASS/` and named in a list `*_SPLIT.txt`. Of several
    such lists the one that names the folder is taken: modelnet40_normal_resampled has two.
    """
    folders = [path for path in _children(root) if path.is_dir()]
    lists = [p for p in _children(root) if p.name.lower().endswith(f"_{split}.txt".lower())]
    if len(lists) > 1:
        own = [p for p in lists if root.resolve().name.startswith(p.stem.rpartition("_")[0])]
        if len(own) != 1:
            raise InputError(f"{root}: {' and '.join(p.name for p in lists)} both list '{split}'")
        lists = own
    found: dict[str, list[Path]] = {}
    if lists:
        files, by_name = [path for f in folders for path in _shape_files(f)], defaultdict(list)
        for path in files:
            by_name[path.stem].append(path)
        for name in _lines(lists[0]):
            if len(paths := by_name[name]) != 1:
                raise InputError(f"{lists[0]}: {len(paths)} files have the name {name!r:.80}")
            found.setdefault(paths[0].parent.name, []).append(paths[0])
        names = lists[0].with_name(f"{lists[0].stem.rpartition('_')[0]}_shape_names.txt")
        classes = _lines(names) if names.is_file() else [path.parent.name for path in files]
    else:
        parts = [part for folder in folders for part in _children(folder) if part.is_dir()]
        found = {p.parent.name: _shape_files(p) for p in parts if p.name.lower() == split.lower()}
        classes = [part.parent.name for part in parts if _shape_files(part)]
    if not any(found.values()):
        raise InputError(
            f"{root}: no shapes in CLASS/{split}/ or in a list *_{split}.txt; "
            "`msta3d generate-shapes` writes such a folder"
        )
    return {name: found.get(name, []) for name in sorted({*classes, *found})}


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
    return found


def read_shape(path: Path) -> Scan:
    """Read an OFF mesh, or any file that `read_scan` reads."""
    if path.suffix.lower() != ".off":
        return read_scan(path)
    try:
        mesh = trimesh.load_mesh(path, "off", process=False)
        if not len(mesh.faces):
            raise ValueError("it has no faces")
        return Scan(np.asarray(mesh.vertices), faces=np.asarray(mesh.faces))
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
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def _shape_files(folder: Path) -> list[Path]:
    return [path for path in _children(folder) if path.suffix.lower() in (".off", *SUFFIXES)]


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `msta3d generate-shapes` writes example data")
    return path.read_text("utf-8-sig", errors="replace")


def _lines(path: Path) -> list[str]:
    lines = (line.strip(" \t,;\x1a") for line in _text(path).splitlines())
    return [line for line in lines if line]
