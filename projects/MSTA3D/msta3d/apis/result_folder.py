"""Names for results that replace no input, and nothing but the same scan's earlier results."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from msta3d.export.outputs import output_paths, write_outputs
from msta3d.fileio.atomic import atomic_path
from msta3d.preparation.own_scans import is_scan
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

RECORDS = ".sources"  # A file for each stem: whose results it names, and which files those are.
_STEM_BYTES = 200


def find_scans(path: Path) -> list[Path]:
    """Return the scans below a folder in order of name, without hidden files and our results."""
    scans: list[Path] = []
    for top, folders, names in os.walk(path, onerror=_raise):
        here = Path(top)
        ours = {name for file in here.glob(f"{RECORDS}/*") for name in _record(file)["files"]}
        folders[:] = sorted(f for f in set(folders) - ours if not f.startswith((".", "__MACOSX")))
        files = (here / name for name in sorted(set(names) - ours) if not name.startswith("."))
        scans += filter(is_scan, files)
    if not scans:
        raise InputError(f"{path}: the folder holds no scan in a supported format")
    return scans


class ResultFolder:
    """Writes results to `folder`, where they replace none of the files `inputs`."""

    def __init__(self, folder: str | os.PathLike, inputs: Iterable[Path]) -> None:
        self.folder = Path(folder).expanduser()
        self.inputs = {_fold(os.path.realpath(path)) for path in inputs}
        nearest = next(p for p in (self.folder, *self.folder.absolute().parents) if p.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{self.folder}: {nearest} is not a folder that can be written to")

    def write(
        self, scan: Scan, segmentation: Segmentation, source: Path | None, **options: bool
    ) -> list[Path]:
        """Choose a stem, and call `write_outputs` with `options`. An array has no `source`."""
        identity = os.fsencode(source.resolve()) if source else scan.xyz.tobytes()
        owner = hashlib.sha256(identity).hexdigest()
        present = {_fold(p.name) for p in self.folder.iterdir()} if self.folder.exists() else set()
        for stem in _stems(source or Path("scan"), owner):
            file = self.folder / RECORDS / f"{_fold(stem)}.json"
            record = _record(file)
            own = record["files"] if record["source"] == owner else []
            paths = output_paths(self.folder, stem, source=source, **options)
            if not any(
                _fold(os.path.realpath(path)) in self.inputs
                or (_fold(path.name) in present and path.name not in own)
                for path in paths
            ):
                break
        write_outputs(self.folder, stem, scan, segmentation, source=source, **options)
        with atomic_path(file) as partial:
            names = sorted({*own, *(path.name for path in paths)})
            partial.write_text(json.dumps(dict(source=owner, files=names)))
        return paths


def _stems(source: Path, owner: str) -> Iterator[str]:
    """Yield names for a scan's results, the plainest first."""
    stem = os.fsencode(source.stem)[:_STEM_BYTES].decode(errors="ignore").lstrip(".") or "scan"
    yield stem
    stem += source.suffix.replace(".", "_")
    yield stem
    yield f"{stem}_{owner[:6]}"
    yield from (f"{stem}_{owner[:6]}_{number}" for number in count(2))


def _fold(name: str) -> str:
    """Return a name as the least discerning file system sees it."""
    return unicodedata.normalize("NFC", name).casefold()


def _record(file: Path) -> dict:
    try:
        record = json.loads(file.read_bytes())
        return dict(source=record["source"], files=list(map(str, record["files"])))
    except (OSError, ValueError, LookupError, TypeError):  # Then nothing counts as ours.
        return dict(source=None, files=[])


def _raise(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")
