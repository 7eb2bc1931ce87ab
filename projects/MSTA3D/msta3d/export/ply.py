"""Segmented points and faces as binary PLY."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from msta3d.export.export import Export
from msta3d.export.parts import Part, object_names, split_scan
from msta3d.fileio.results import PLY_START, format_version, point_fields
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation
from msta3d.visualization.colours import palette_rows, result_palette

_CHUNK = 2**14
_TYPES = {"<f4": "float", "<f8": "double", "|u1": "uchar", "<i4": "int"}
_RGB = ("red", "green", "blue")
Rows = slice | np.ndarray
Columns = dict[str, np.ndarray]


def write_cloud(path: Path, export: Export) -> None:
    """Write every point and face, coloured by its object, or as wall, floor or ceiling."""
    _write(path, export)


def write_objects(folder: Path, export: Export) -> None:
    """Write a file for each object."""
    names = object_names(export.result)
    parts = split_scan(export, lambda own: own.instance, len(names))
    folder.mkdir()
    for name, part in zip(names, parts, strict=True):
        _write(folder / f"{name}.ply", export, part)


def write_empty_room(path: Path, export: Export) -> None:
    """Write the walls, floors and ceilings, with their doors and windows."""
    _write(path, export, *split_scan(export, lambda own: _is_furniture(own) * -1, 1))


def write_furniture(path: Path, export: Export) -> None:
    """Write all that the empty room leaves out."""
    _write(path, export, *split_scan(export, lambda own: _is_furniture(own) - 1, 1))


def _is_furniture(result: Segmentation) -> np.ndarray:
    if (parts := result.building) is None:
        raise InputError("--empty-room and --furniture need a model that knows walls and floors")
    return parts < 0


def _write(path: Path, export: Export, part: Part | None = None) -> None:
    """Write a part in the scan's own colours, or else the whole scan in those of its result."""
    scan, result, on_faces = export.scan, export.result, export.on_faces
    palette = None if part else result_palette(result)
    points = list(_chunks(len(part.rows) if part else len(scan), part and part.rows))
    # Positions are written as float32 only if that changes none of them.
    kind = "<f4" if all(_fits(scan.xyz[rows]) for rows in points) else "<f8"

    def vertex_columns(rows: Rows) -> Columns:
        columns = dict(zip("xyz", scan.xyz[rows].astype(kind).T, strict=True))
        own = {} if scan.rgb is None else dict(zip(_RGB, scan.rgb[rows].T, strict=True))
        if palette is None:
            return columns | own | _labels(result, rows, None)
        return columns | _labels(result, rows, palette) | {f"scalar_scan_{k}": own[k] for k in own}

    corners = part.corners if part else np.zeros((0, 3)) if scan.faces is None else scan.faces

    def face_columns(rows: Rows) -> Columns:
        assert on_faces is not None
        triangles = corners[rows].astype("<i4")
        columns = dict(count=np.full(len(triangles), 3, np.uint8))
        columns |= dict(zip("abc", triangles.T, strict=True))
        return columns | _labels(on_faces, part.faces[rows] if part else rows, palette)

    header = [f"{PLY_START}{format_version(result)}"]
    header += [f"element vertex {len(part.rows) if part else len(scan)}"]
    header += _properties(vertex_columns(slice(0)))
    if len(corners):
        header += [f"element face {len(corners)}", "property list uchar int vertex_indices"]
        header += _properties(face_columns(slice(0)))[4:]
    # plyfile would hold all rows in memory twice.
    with path.open("wb") as stream:
        stream.write("\n".join([*header, "end_header\n"]).encode())
        for rows in points:
            _write_rows(stream, vertex_columns(rows))
        for rows in _chunks(len(corners)):
            _write_rows(stream, face_columns(rows))


def _labels(result: Segmentation, rows: Rows, palette: np.ndarray | None) -> Columns:
    """Return any colours from the `result_palette`, and then the `point_fields`."""
    columns = {}
    if palette is not None:
        columns = dict(zip(_RGB, palette.take(palette_rows(result, rows), 0).T, strict=True))
    for name, values in point_fields(result, rows).items():
        # CloudCompare skips a property without this prefix, and shows the name without it.
        columns[f"scalar_{name}"] = values.astype("<f4" if name == "score" else "<i4", copy=False)
    return columns


def _chunks(count: int, rows: np.ndarray | None = None) -> Iterator[Rows]:
    for start in range(0, count, _CHUNK):
        yield slice(start, start + _CHUNK) if rows is None else rows[start : start + _CHUNK]


def _properties(columns: Columns) -> list[str]:
    return [f"property {_TYPES[values.dtype.str]} {name}" for name, values in columns.items()]


def _write_rows(stream: BinaryIO, columns: Columns) -> None:
    stream.write(np.rec.fromarrays([*columns.values()]).data)


def _fits(xyz: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return bool(((xyz.astype(np.float32) == xyz) | np.isnan(xyz)).all())
