"""NumPy's .npy and .npz, and mmdet3d's headerless .bin."""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from msta3d.fileio.readers.columns import NAME_THEM, name_columns
from msta3d.fileio.readers.fields import (
    POSITIONS,
    find_names,
    join_scans,
    scan_from_fields,
    split_records,
)
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_bytes, check_end, check_points, check_promise
from msta3d.structures.scan import Scan

_POINTS = ("xyz", "points", "point", "coord", "coords", "positions", "pos", "vertices")
_COLOURS = ("rgb", "rgba", "color", "colors", "colour", "colours")
_FACES = ("faces", "triangles")
_MAX_COLUMNS = 64


def read(path: Path, options: ReadOptions) -> Scan:
    if path.suffix.lower() == ".bin":
        return _read_bin(path, options)
    arrays: dict[str, np.ndarray] = {}
    if path.suffix.lower() == ".npy":
        if (array := read_npy(path)) is None:
            raise InputError("holds pickled objects, which could run code; save plain arrays")
        arrays["points"] = array
    else:
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                with archive.open(member) as entry:
                    if (array := _read_array(entry, member.file_size)) is not None:
                        arrays[member.filename.removesuffix(".npy")] = array
    return scan_from_arrays(path, arrays, options)


def read_npy(path: Path) -> np.ndarray | None:
    """Read a .npy file; None if it is pickled."""
    with path.open("rb") as stream:
        return _read_array(stream, path.stat().st_size)


def _read_array(stream: IO[bytes], size: int) -> np.ndarray | None:
    """Read the .npy data of `size` bytes in `stream`; None if it is pickled."""
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        return None
    check_promise(math.prod(shape) * dtype.itemsize, size - stream.tell(), "bytes")
    if shape:
        rows = math.prod(shape[:-1]) if len(shape) > 1 else shape[0]
        check_points(rows, math.prod(shape) // max(rows, 1) * dtype.itemsize)
    stream.seek(0)
    array = npy.read_array(stream, allow_pickle=False)
    check_end(stream.read(2**20))
    return array


def scan_from_arrays(path: Path, arrays: dict[str, np.ndarray], options: ReadOptions) -> Scan:
    def take(names: Sequence[str]) -> np.ndarray | None:
        found = find_names(list(arrays), [[name] for name in names])
        return arrays.pop(found[0]) if found else None

    if len(arrays) == 1:
        (array,) = arrays.values()
        arrays = split_records(array.reshape(-1)) if array.dtype.names else {"points": array}
    if named := find_names(list(arrays), POSITIONS):
        grid, fields = arrays[named[0]].shape, {}
    elif (table := take(_POINTS)) is not None:
        if table.ndim not in (2, 3) or not 3 <= table.shape[-1] <= _MAX_COLUMNS:
            raise InputError(
                f"the points have shape {table.shape}, not a row each of 3-{_MAX_COLUMNS} values"
            )
        grid = table.shape[:-1]  # (N,), or (height, width) for an organised cloud
        fields = name_columns(path, list(table.reshape(-1, table.shape[-1]).T), options.columns)
    else:
        raise InputError(f"no array named xyz, points, or x, y and z among ({', '.join(arrays)})")
    if (faces := take(_FACES)) is not None:
        if faces.shape[1:] != (3,) or faces.dtype.kind not in "iu":
            raise InputError(f"faces are {faces.dtype} {faces.shape}, not integers (F, 3)")
        faces = faces.astype(np.int64)
    if (rgb := take(_COLOURS)) is not None:
        if rgb.shape not in ((*grid, 3), (*grid, 4)):
            raise InputError(f"colours have shape {rgb.shape}, not {(*grid, 3)}")
        fields.update(zip("rgb", rgb.reshape(-1, rgb.shape[-1]).T, strict=False))
    for name, array in arrays.items():
        if array.shape[: len(grid)] == grid:  # Other arrays, such as a pose, are not per point.
            fields[name] = array.reshape(math.prod(grid), *array.shape[len(grid) :])
    return scan_from_fields(fields, faces, options.keep_colours)


def _read_bin(path: Path, options: ReadOptions) -> Scan:
    columns = options.columns
    width = len(columns) if columns else 6
    if path.stat().st_size % (4 * width):
        raise InputError(f"not whole rows of {width} float32 values: cut short, or {NAME_THEM}")
    check_points(path.stat().st_size // (4 * width), 4 * width)
    table = np.fromfile(path, "<f4").reshape(-1, width)
    fields = name_columns(path, list(table.T), columns)
    # Nothing states the width, and rows of another width would be read as scrambled points.
    if not columns and any(name.startswith("column_") for name in fields):
        raise InputError(f"read as 6 float32 values a row, 4-6 are not colours; {NAME_THEM}")
    return scan_from_fields(fields, None, options.keep_colours)


def scan_from_memory(given: Any, columns: Sequence[str] | None = None) -> Scan:
    """Take a scan that is no file.

    Args:
        given: A `Scan`; an array or tensor, (N, 3 + C); arrays by name, as in an .npz file; or a
            cloud, mesh or scene of Open3D or trimesh.
        columns: Names for the columns of the points.
    """
    if isinstance(given, Scan):
        return given
    if hasattr(given, "graph") and hasattr(
        given, "dump"
    ):  # What trimesh loads from several meshes.
        return join_scans([scan_from_memory(part) for part in given.dump()])
    arrays = {name: _to_numpy(values) for name, values in _by_name(given).items()}
    if (points := arrays.get("points")) is not None and points.ndim != 2 and not points.dtype.names:
        advice = "give a batch as a list, and a depth image as (N, 3 + C)"
        raise InputError(advice if points.ndim == 3 else f"{given!r:.80} holds no table of points")
    # Open3D has empty arrays for what is missing.
    arrays = {name: values for name, values in arrays.items() if values.size or name == "points"}
    options = ReadOptions(columns, skip_bad_rows=False, keep_colours=False)
    return scan_from_arrays(Path("the array"), arrays, options)


def _by_name(given: Any) -> dict[str, Any]:
    """Take other libraries' objects apart by their attributes, without importing the libraries."""
    if hasattr(given, "items") and all(isinstance(name, str) for name, _ in given.items()):
        return {name: values for name, values in given.items() if values is not None}
    if hasattr(given, "visual"):  # trimesh
        visual = given.visual.to_color() if given.visual.kind == "texture" else given.visual
        rgb = visual.vertex_colors if visual.kind else ()
        rgb = rgb if np.ndim(rgb) == 2 else ()  # A material without a texture gives one colour.
        return dict(points=given.vertices, colors=rgb, faces=getattr(given, "faces", ()))
    if hasattr(given, "triangles"):  # Open3D
        return dict(points=given.vertices, colors=given.vertex_colors, faces=given.triangles)
    if hasattr(given, "points") and hasattr(given, "colors"):
        return dict(points=given.points, colors=given.colors)
    if hasattr(given, "triangle"):  # Open3D's tensor classes
        return dict(given.vertex.items(), faces=dict(given.triangle.items()).get("indices", ()))
    return dict(given.point.items()) if hasattr(given, "point") else dict(points=given)


def _to_numpy(values: Any) -> np.ndarray:
    values = values.detach() if hasattr(values, "detach") else values
    return values.cpu().numpy() if hasattr(values, "cpu") else np.asarray(values)
