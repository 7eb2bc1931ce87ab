"""PCL's point cloud files, through pypcd4."""

import io
import struct
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from msta3d.fileio.readers.fields import PACKED, find_names, scan_from_fields
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_count, check_end, check_points, check_promise
from msta3d.structures.scan import Scan

_MAX_HEADER_LINES, _MAX_VALUES = 1000, 100_000
_LZF_RATIO = 88  # At best, three bytes stand for 264.


def read(path: Path, options: ReadOptions) -> Scan:
    with path.open("rb") as stream:
        lines = []
        for line in islice(stream, _MAX_HEADER_LINES):
            if not line.lstrip().startswith(b"#"):  # A comment may be in any encoding.
                lines.append(line.decode().strip())
            if line.startswith(b"DATA"):
                break
        else:
            raise InputError("cut short or not PCD: the header has no DATA line")
        # Older versions hold their data alike, but pypcd4 takes only 0.7, and needs COUNT.
        ones = [f"COUNT{' 1' * (len(s.split()) - 1)}" for s in lines if s.startswith("FIELDS")]
        meta = MetaData.parse_header([*ones, *lines, "VERSION 0.7"])
        room = path.stat().st_size - stream.tell()
        if sum(meta.count) > _MAX_VALUES:
            raise InputError(
                f"the header promises {sum(meta.count):,} values a point; it is damaged"
            )
        dtype = meta.build_dtype()
        names = dtype.names or ()
        packed = find_names(meta.fields, PACKED)
        if not meta.points:
            return Scan(np.empty((0, 3)))
        text = meta.data == Encoding.ASCII
        if not text and meta.data != Encoding.BINARY:
            stored, size = struct.unpack("<II", stream.read(8))
            check_promise(stored, room - 8, "bytes")
            check_promise(size, stored * _LZF_RATIO, "unpacked bytes")
            check_count(meta.points, size // dtype.itemsize)
        else:
            check_promise(
                meta.points, (room + text) // (2 * len(names) if text else dtype.itemsize)
            )
        check_points(meta.points, dtype.itemsize)
        if text:
            # Whatever TYPE says, a colour may be written as the integer or as the float.
            wide = [(name, "f8" if name in packed else dtype[name]) for name in names]
            records = np.loadtxt(stream, wide, ndmin=1)
            check_count(meta.points, len(records))
        elif meta.data == Encoding.BINARY:
            records = np.frombuffer(stream.read(meta.points * dtype.itemsize), dtype)
            check_end(stream.read(2**20))
        else:
            stream.seek(-8, io.SEEK_CUR)
            plain: Any = io.BytesIO(meta.compose_header().encode() + stream.read())
            records = PointCloud.from_fileobj(plain).pc_data
    # Left out: padding, which pypcd4 names "#...", and descriptors of several values a point.
    fields = {name: records[name] for name in meta.fields if name in names and name[0] != "#"}
    return scan_from_fields(fields)
