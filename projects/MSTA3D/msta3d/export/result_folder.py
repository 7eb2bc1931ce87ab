"""Names for results that replace no input, and nothing but the same scan's earlier results."""

import hashlib
import json
import os
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from msta3d.export.outputs import output_paths, write_outputs
from msta3d.fileio.atomic import atomic_path
from msta3d.preparation.sources.own_scans import is_scan
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

RECORDS = ".sources"  # A file for each stem: whose results it names, and their names and sizes.
_STEM_BYTES = 200


def find_scans(path: Path) -> list[Path]:
    """Return the scans below a folder in order of name, without hidden files and our results."""
    scans: list[Path] = []
    seen = set()
    for top, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        here = Path(top)
        if here.resolve() in seen:  # A link that leads back.
            folders.clear()
            continue
        seen.add(here.resolve())
        ours = {name for file in here.glob(f"{RECORDS}/*") for name in _record(file)["files"]}
        folders[:] = sorted(f for f in set(folders) - ours if not f.startswith((".", "__MACOSX")))
        files = (here / name for name in sorted(set(names) - ours) if not name.startswith("."))
        scans += filter(is_scan, files)
    if not scans:
        raise InputError(f"{path}: the folder holds no scan in a supported format")
    return scans


class ResultFolder:
    """Writes results to `folder`, where they replace none of the files `inputs`.

    Results with a `tag` replace only those with that tag, and else take it into their name.
    """

    def __init__(self, folder: str | os.PathLike, inputs: Iterable[Path], tag: str = "") -> None:
        self.folder, self.tag = Path(os.path.expanduser(folder)), tag
        self.inputs = {_fold(os.path.realpath(path)) for path in inputs}
        nearest = next(p for p in (self.folder, *self.folder.absolute().parents) if p.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{self.folder}: {nearest} is not a folder that can be written to")

    def write(
        self, scan: Scan, segmentation: Segmentation, source: Path | None, **options: bool
    ) -> list[Path]:
        """Choose a stem, and call `write_outputs` with `options`. An array has no `source`."""
        values = (array.tobytes() for array in (scan.xyz, scan.rgb) if array is not None)
        identity = os.fsencode(source.resolve()) if source else b"".join(values)

        def outputs(stem: str) -> list[Path]:
            return output_paths(self.folder, stem, source=source, **options)

        with self.claim(source or Path("scan"), identity, outputs) as stem:
            return write_outputs(self.folder, stem, scan, segmentation, source=source, **options)

    @contextmanager
    def claim(
        self, source: Path, identity: bytes, outputs: Callable[[str], list[Path]]
    ) -> Iterator[str]:
        """Yield a stem whose `outputs` are free or `identity`'s own, and then record them as so."""
        owner = hashlib.sha256(identity + self.tag.encode()).hexdigest()
        present = {_fold(p.name) for p in self.folder.iterdir()} if self.folder.exists() else set()
        for stem in _stems(source, owner, self.tag):
            paths = outputs(stem)
            file = self.folder / RECORDS / f"{_fold(paths[0].stem)}.json"
            record = _record(file)
            own = record["files"] if record["source"] == owner else []
            if not any(
                _fold(os.path.realpath(path)) in self.inputs
                or (_fold(path.name) in present and path.name not in own)
                for path in paths
            ):
                break
        yield stem
        with atomic_path(file) as new:
            names = sorted({*own, *(path.name for path in paths)})
            sizes = {name: _size(self.folder / name) for name in names}
            new.write_text(json.dumps(dict(source=owner, files=sizes)))
        if stale := sorted(set(own) - {path.name for path in paths}):
            message = f"left from an earlier run, whose ids may differ: {', '.join(stale)}"
            warnings.warn(f"{self.folder}: {message}", stacklevel=1)


def _stems(source: Path, owner: str, tag: str) -> Iterator[str]:
    """Yield names for a scan's results, the plainest first."""
    stem = os.fsencode(source.stem)[:_STEM_BYTES].decode(errors="ignore").lstrip(".") or "scan"
    yield stem
    stem += f"_{tag}" if tag else source.suffix.replace(".", "_")
    yield stem
    yield f"{stem}_{owner[:6]}"
    yield from (f"{stem}_{owner[:6]}_{number}" for number in count(2))


def _fold(name: str) -> str:
    """Return a name as the least discerning file system sees it."""
    return unicodedata.normalize("NFC", name).casefold()


def _size(path: Path) -> int | None:
    """Return a file's bytes, which unlike its date survive a copy; -1 for a folder."""
    return -1 if path.is_dir() else path.stat().st_size if path.exists() else None


def _record(file: Path) -> dict:
    """Read a record, without the files that were deleted, edited or replaced since."""
    try:
        record, folder = json.loads(file.read_bytes()), file.parents[1]
        sizes = dict(record["files"])
        files = [name for name in sizes if _size(folder / name) == sizes[name]]
        return dict(source=record["source"], files=files)
    except (OSError, ValueError, LookupError, TypeError):  # Then nothing counts as ours.
        return dict(source=None, files=[])


def _raise(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")
