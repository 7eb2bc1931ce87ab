"""Finding the scan of a result, which holds ids but neither its scan's colours nor its path."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.places import recall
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
) -> tuple[Path, Scan]:
    """Find the scan of the result at `path`, and read it.

    Unless it is `given`, it is looked for where it was named, and then by its name: in the current
    folder, in those `near`, and above and in the result's folder. `advice` ends the message.
    """
    stated = result.naming.scan if result.naming else source_name(path)
    name, here = Path(stated).name, path.absolute().parent
    folders = [Path(), *near, here.parent, here]
    known = [*recall(result.naming.key), Path(stated)] if result.naming else []
    places = [*known, *(folder / name for folder in folders)]
    files = [f for f in places if (f.is_file() or is_scene(f)) and not is_output(f)]
    for file in [Path(os.path.expanduser(given))] if given else dict.fromkeys(files):
        scan = read_scan(file, columns=columns)  # Rescans often share their file's name.
        if _fits(scan, result):
            return file, scan
    if given:
        raise InputError(f"{given}: it is not the scan of {path}")
    fault = f"{files[0]} has changed" if files else f"'{name}' is not found"
    raise InputError(f"{path}: its scan {fault}; {advice}")


def _fits(scan: Scan, result: Segmentation) -> bool:
    """Tell whether a scan's points give the result's boxes. Zeros stand for no finite point."""
    if len(scan) != len(result.instance):
        return False
    placed = np.where(np.isfinite(scan.xyz).all(1), result.instance, -1)
    low, high = np.full((3, len(result) + 1), np.inf), np.full((3, len(result) + 1), -np.inf)
    for axis, values in enumerate(scan.xyz.T):
        np.fmin.at(low[axis], placed, values)
        np.fmax.at(high[axis], placed, values)
    boxes = np.nan_to_num(np.r_[low, high].T[:-1], posinf=0, neginf=0)
    return np.allclose(boxes, result.box, 0, 1e-6)
