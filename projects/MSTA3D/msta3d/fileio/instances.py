"""Objects that another tool found, or an earlier run."""

import os
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.lib.npyio import NpzFile

from msta3d.structures.errors import InputError

MAX_ID = 2_000_000  # A result has a row for every id up to the highest.


def read_instances(path: str | os.PathLike, points: int) -> np.ndarray:
    """Read the array `instance` of an .npz file.

    Args:
        path: The file.
        points: N, the number of points that it must have an id for.

    Returns:
        The ids, (N,) int32, with -1 for any negative one.
    """
    try:
        with open(path, "rb") as stream, NpzFile(stream) as arrays:
            keys = {key.lower(): key for key in arrays}
            if not (key := keys.get("instance") or keys.get("instances")):
                raise InputError(f"it has no array `instance`, only {', '.join(arrays):.200}")
            ids = arrays[key].ravel()
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    except (BadZipFile, EOFError, ValueError, AttributeError, ZlibError) as error:
        raise InputError(
            f"{path}: damaged, or not an .npz file of plain arrays ({error})"
        ) from error
    if len(ids) != points:
        raise InputError(f"{path}: {len(ids):,} ids, but the scan has {points:,} points")
    if ids.dtype.kind not in "iuf" or (ids.dtype.kind == "f" and (ids != ids.round()).any()):
        raise InputError(f"{path}: its ids are not whole numbers")
    if ids.max() > MAX_ID:
        raise InputError(f"{path}: the id {ids.max():,} is over {MAX_ID:,}; -1 marks no object")
    return np.maximum(ids, np.array([-1])).astype(np.int32)
