"""PLY clouds, meshes and Gaussian splats, through plyfile."""

import io
import re
import warnings
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from plyfile import PlyData, PlyElement, PlyElementParseError, PlyListProperty

from msta3d.fileio.readers.fields import scan_from_fields, split_records
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_end, check_points, check_promise
from msta3d.structures.scan import Scan

_CORNERS = ("vertex_indices", "vertex_index")
# The lengths of a triangle's lists. Rows of one length are read at once, not value by value.
_TRIANGLE = {**dict.fromkeys(_CORNERS, 3), "texcoord": 6}
_MAX_HEADER = 2**20
_HEADER = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(ply.*?[\r\n]end_header)[ \t]*(?:\r\n|\n|\r)")


def read(path: Path, options: ReadOptions) -> Scan:
    # `PlyData.read` allocates whatever the header promises, so its two steps are taken apart.
    with path.open("rb") as stream:
        if not (header := _HEADER.match(stream.read(_MAX_HEADER))):
            raise InputError("cut short or not PLY: no header from 'ply' to 'end_header'")
        # plyfile takes one kind of line end, and only ASCII, even in comments.
        lines = b"".join(line.strip() + b"\n" for line in header[1].splitlines())
        ply = PlyData._parse_header(io.BytesIO(re.sub(rb"[\x80-\xff]", b"?", lines)))
        stream.seek(header.end())
        elements = {}
        for element in ply:
            least = sum(_least_bytes(prop, ply.text) for prop in element.properties)
            room = (path.stat().st_size - stream.tell() + ply.text) // max(least, 1)
            check_promise(element.count, room, f"'{element.name}' rows")
            check_points(element.count, least)
            if element.count:
                elements[element.name] = _read_element(stream, ply, element)
        check_end(stream.read(_MAX_HEADER))
    if "vertex" not in elements:
        return Scan(np.empty((0, 3)))
    fields = {k: v for k, v in split_records(elements["vertex"]).items() if v.dtype != object}
    if "packed_position" in fields:
        raise InputError("a compressed Gaussian splat; export it as an uncompressed PLY")
    face = split_records(elements["face"]) if "face" in elements else {}
    faces = next((_triangles(face[name]) for name in _CORNERS if name in face), None)
    if face and faces is None:
        warnings.warn(f"{path}: the faces have no {_CORNERS[0]}, and are left out", stacklevel=2)
    return scan_from_fields(fields, faces, options.keep_colours)


def _least_bytes(prop: PlyListProperty, text: bool) -> int:
    if text:
        return 2
    return np.dtype(prop.len_dtype if isinstance(prop, PlyListProperty) else prop.dtype()).itemsize


def _read_element(stream: BinaryIO, ply: PlyData, element: PlyElement) -> np.ndarray:
    start = stream.tell()
    try:
        if ply.text:
            return _read_text_at_once(stream, element)
        element._read(stream, False, ply.byte_order, "r", _TRIANGLE)
    except (PlyElementParseError, ValueError, KeyError):
        # Polygons or damage. Row by row, plyfile reads the first and names the row of the second.
        stream.seek(start)
        lines = b"".join(islice(stream, element.count)) if ply.text else None
        source = stream if lines is None else io.StringIO(lines.decode("ascii"))
        element._read(source, ply.text, ply.byte_order, False)
    return element.data


def _read_text_at_once(stream: BinaryIO, element: PlyElement) -> np.ndarray:
    dtype: list[tuple] = []
    lists = [prop for prop in element.properties if isinstance(prop, PlyListProperty)]
    for prop in element.properties:
        if prop in lists:
            dtype += [(f"{prop.name} length", "i4")]
        dtype += [(prop.name, prop.val_dtype, (_TRIANGLE[prop.name],) if prop in lists else ())]
    lines = islice((line for line in stream if line.strip()), element.count)
    rows = np.loadtxt(lines, dtype, ndmin=1)
    if len(rows) < element.count or any(
        (rows[f"{prop.name} length"] != _TRIANGLE[prop.name]).any() for prop in lists
    ):
        raise ValueError("not the rows that were expected")
    return rows


def _triangles(polygons: np.ndarray) -> np.ndarray:
    """Give (F, 3) triangles for (F, 3) triangles or for (P,) lists of corners, as fans."""
    if polygons.dtype != object:
        return np.array(polygons, np.int64)
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    return np.array(fans, np.int64).reshape(-1, 3)
