"""Finding the scan of a result, which holds ids but neither its scan's colours nor its path."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.places import recall, remember
from msta3d.fileio.readers.pointcept import is_scene
from msta3d.fileio.results import is_output, source_name
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation


def scan_of(
    path: Path,
    result: Segmentation,
    columns: Sequence[str] | None,
    advice: str,
    near: Iterable[Path] = (),
    given: str | os.PathLike | None = None,
    stated: str = "",
) -> tuple[Path, Scan]:
    """Find the scan of the result at `path`, and read it.

    Unless it is `given`, it is looked for where it was named or edited, and then by its name: in
    the current folder, in those `near`, and above and in the result's folder. That name is
    `stated`, or else the result's files tell it. `advice` ends the message.
    """
    stated = stated or (result.naming.scan if result.naming else source_name(path))
    name, here = Path(stated).name, path.absolute().parent
    folders = [Path(), *near, here.parent, here]
    known = [*recall(result.naming.key), Path(stated)] if result.naming else []
    places = [*known, *recall(_key(path)), *(folder / name for folder in folders)]
    files = [f for f in places if (f.is_file() or is_scene(f)) and not is_output(f)]
    for file in [Path(os.path.expanduser(given))] if given else dict.fromkeys(files):
        scan = read_scan(file, columns=columns)  # Rescans often share their file's name.
        if _fits(scan, result):
            return file, scan
    if given:
        raise InputError(f"{given}: it is not the scan of {path}")
    fault = f"{files[0]} has changed" if files else f"'{name}' is not found"
    raise InputError(f"{path}: its scan {fault}; {advice}")


def remember_scan(path: Path, scan: Path) -> None:
    """Note on this machine where the scan of the result at `path` is."""
    remember(_key(path), scan)


def _key(path: Path) -> str:
    return f"the scan of {path.resolve()}"


def _fits(scan: Scan, result: Segmentation) -> bool:
    """Tell whether a scan's points give the result's boxes."""
    if len(scan) != len(result.instance):
        return False
    return np.allclose(scan.boxes(result.instance, len(result)), result.box, 0, 1e-6)
