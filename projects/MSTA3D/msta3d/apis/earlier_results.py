"""Going on from a result on disk, which holds ids but neither its scan's colours nor its path."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.places import recall
from msta3d.fileio.results import is_output, read_segmentation, result_arrays, source_name
from msta3d.fileio.scans import read_scan
from msta3d.geometry.given_objects import finite_boxes
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation


def open_result(file: str | os.PathLike) -> tuple[Path, Segmentation]:
    """Return the .npz file of the result that has this file, and its objects."""
    path = Path(os.path.expanduser(file))
    path = result_arrays(path) or path
    return path, read_segmentation(path)


def scan_of(
    path: Path,
    result: Segmentation,
    columns: Sequence[str] | None,
    advice: str,
    beside: Path | None = None,
    given: str | os.PathLike | None = None,
) -> tuple[Path, Scan]:
    """Find the scan of the result at `path`, and read it.

    Unless it is `given`, it is looked for where it was named, and then by its name: in the current
    folder, `beside` another file, and above and in the result's folder. `advice` ends the message.
    """
    stated = result.naming.scan if result.naming else source_name(path)
    name, here = Path(stated).name, path.absolute().parent
    folders = [Path(), *([beside.parent] if beside else []), here.parent, here]
    known = [*recall(result.naming.key), Path(stated)] if result.naming else []
    files = [f for f in (*known, *(f / name for f in folders)) if f.is_file() and not is_output(f)]
    for file in [Path(os.path.expanduser(given))] if given else dict.fromkeys(files):
        scan = read_scan(file, columns=columns)  # Rescans often share their file's name.
        if len(scan) == len(result.instance) and np.allclose(
            finite_boxes(scan, result.instance, len(result)), result.box, 0, 1e-6
        ):
            return file, scan
    if given:
        raise InputError(f"{given}: it is not the scan of {path}")
    fault = f"{files[0]} has changed" if files else f"'{name}' is not found"
    raise InputError(f"{path}: its scan {fault}; {advice}")


def encoder_of(naming: Naming) -> str:
    """Return the name or folder of the model that made a stored naming."""
    known = recall(naming.fingerprint) if naming.encoder.startswith("./") else []
    return next((str(folder) for folder in known if folder.is_dir()), naming.encoder)
