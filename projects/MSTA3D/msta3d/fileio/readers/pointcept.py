"""Pointcept's scenes: a folder with a .npy file for each array."""

import os
from pathlib import Path

from msta3d.fileio.readers.arrays import read_npy, scan_from_arrays
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_bytes
from msta3d.structures.scan import Scan

CLASS_ARRAYS = ("segment", "segment20", "segment200")
_LABEL_ARRAYS = (*CLASS_ARRAYS, "instance")


def is_scene(path: Path) -> bool:
    return os.path.isfile(path / "coord.npy")


def is_part(path: Path) -> bool:
    """Tell whether a file is one of a scene's arrays."""
    return path.suffix == ".npy" and is_scene(path.parent)


def files_of(scan: Path) -> list[Path]:
    """Return the files that a scan is read from: a scene's arrays, or else itself."""
    return sorted(scan.glob("[!.]*.npy")) if is_scene(scan) else [scan]


def read(path: Path, options: ReadOptions) -> Scan:
    files = files_of(path)
    check_bytes(sum(file.stat().st_size for file in files))
    arrays = {file.stem: array for file in files if (array := read_npy(file)) is not None}
    if "coord" not in arrays:
        raise InputError("coord.npy holds pickled objects, which could run code; save plain arrays")
    for name in arrays.keys() & _LABEL_ARRAYS:
        if arrays[name].shape[:1] != arrays["coord"].shape[:1]:
            raise InputError(f"{name}.npy has not one row for each of those in coord.npy")
        # Of ScanNet++'s labels for a point, the first is that of its smallest instance.
        arrays[name] = arrays[name][:, 0] if arrays[name].ndim == 2 else arrays[name]
    return scan_from_arrays(path, arrays, options)
