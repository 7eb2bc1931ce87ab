"""Which result a file stands for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msta3d.editor.history import has_history
from msta3d.fileio.result_scans import scan_of
from msta3d.fileio.results import read_segmentation, result_arrays, source_name
from msta3d.structures.errors import InputError


def result_at(path: Path) -> Path | None:
    """Return the .npz file of the result that has this file, also if a killed save has lost it."""
    return result_arrays(path) or (path if has_history(path) else None)


def result_of(scan: Path, folder: Path, columns: Sequence[str] | None) -> Path | None:
    """Return a result of a scan in a folder: an edited one, or else one with the plainest name."""
    results = [p for p in folder.glob("*.npz") if result_arrays(p) and source_name(p) == scan.name]
    for path in sorted(results, key=lambda p: (not has_history(p), len(p.name), p.name)):
        with suppress(InputError):
            scan_of(path, read_segmentation(path), columns, "", given=scan)
            return path
    return None
