"""LAS and LAZ, through laspy."""

import struct
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from msta3d.fileio.readers.fields import scan_from_fields
from msta3d.fileio.readers.las_unit import stated_unit
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.limits import check_count, check_points, check_promise
from msta3d.structures.scan import Scan

_CHUNK = 1_000_000
_RECORD_HEADER_BYTES = 54


def read(path: Path, options: ReadOptions) -> Scan:
    size = path.stat().st_size
    with path.open("rb") as stream:
        _check_tables(stream, size)
    # The parallel decoder's threads would not survive in a forked worker.
    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
        header = reader.header
        if not header.are_points_compressed:
            end = min(header.start_of_first_evlr or size, size)
            check = check_promise if header.point_format.has_waveform_packet else check_count
            check(
                header.point_count, (end - header.offset_to_point_data) // header.point_format.size
            )
        else:
            _check_chunks(path, header)
        check_points(header.point_count, 2 * header.point_format.size)  # Its bits become bytes.
        # In chunks, so that memory follows the points that are there, not those promised.
        chunks = [points.array for points in reader.chunk_iterator(_CHUNK)]
    if not chunks:
        return Scan(np.empty((0, 3)))
    points = laspy.ScaleAwarePointRecord(
        np.concatenate(chunks), header.point_format, header.scales, header.offsets
    )
    names = [n.lower() if n in ("X", "Y", "Z") else n for n in header.point_format.dimension_names]
    scan = scan_from_fields({name: np.asarray(points[name]) for name in names})
    if scan.rgb is not None and not scan.rgb.any():  # The point format has room for colour, unused.
        scan.rgb = None
    scan.unit, scan.up = stated_unit(path, header), (0, 0, 1)
    return scan


def _check_chunks(path: Path, header: laspy.LasHeader) -> None:
    """Compare the count with the table of compressed chunks, of which the last may be short."""
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        try:
            settings = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
            counts = [count for count, _ in lazrs.read_chunk_table(stream, settings)]
        except lazrs.LazrsError:  # The oldest files have none.
            return
    check_promise(header.point_count, sum(counts))
    if header.point_count < sum(counts[:-1]):
        check_count(header.point_count, sum(counts))


def _check_tables(stream: BinaryIO, size: int) -> None:
    """Check the counts that laspy and lazrs act on unseen. lazrs would abort the process."""
    signature, offset, records, point_format = struct.unpack("<4s92xIIB", stream.read(105))
    if signature != b"LASF":
        return
    check_promise(offset, size, "bytes before the points")
    check_promise(records, offset // _RECORD_HEADER_BYTES, "variable-length records")
    if point_format & 0x80:  # Compressed points start with the place of their chunk table.
        stream.seek(offset)
        if (table := int.from_bytes(stream.read(8), "little", signed=True)) > offset:
            check_promise(table + 8, size, "bytes")
            stream.seek(table + 4)
            check_promise(int.from_bytes(stream.read(4), "little"), size, "chunks")
