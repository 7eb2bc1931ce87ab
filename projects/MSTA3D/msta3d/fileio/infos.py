"""mmdet3d's info files: pickles of `{"metainfo": {...}, "data_list": [...]}`."""

import codecs
import os
import pickle
from typing import Any

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1
VERSION_KEY = "msta3d_format_version"

# mmdet3d's converters leave NumPy scalars and arrays among the plain data.
_ALLOWED = {
    ("_codecs", "encode"): codecs.encode,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "scalar"): np.int64().__reduce__()[0],
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy.core.numeric", "_frombuffer"): np.empty(0).__reduce_ex__(5)[0],
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.replace("numpy._core", "numpy.core"), name)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not plain data")
        return _ALLOWED[key]


def read_infos(path: str | os.PathLike) -> dict:
    """Read an info file of ours, mmdet3d's or OneFormer3D's, without running code from it."""
    with open(path, "rb") as file:
        try:
            infos = _DataUnpickler(file).load()
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise InputError(f"{path}: not a readable info file: {error}") from error
    if not (
        isinstance(infos, dict)
        and isinstance(infos.get("metainfo"), dict)
        and isinstance(infos.get("data_list"), list)
    ):
        raise InputError(
            f"{path}: no 'metainfo' and 'data_list'; mmdet3d's update_infos_to_v2.py converts "
            "info files from before its version 1.1"
        )
    version = infos["metainfo"].get(VERSION_KEY, FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version}, but this msta3d reads {FORMAT_VERSION}; "
            "upgrade msta3d or prepare the data again"
        )
    return infos


def write_infos(path: str | os.PathLike, infos: dict) -> None:
    """Write `infos`, which holds plain Python data, with the format version in its metainfo."""
    stamped = {**infos, "metainfo": {**infos["metainfo"], VERSION_KEY: FORMAT_VERSION}}
    with atomic_path(path) as partial:
        partial.write_bytes(pickle.dumps(stamped, protocol=4))
