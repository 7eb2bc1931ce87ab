"""A copy of a LAS or LAZ file with each point's object added."""

from copy import deepcopy
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from msta3d.export.export import Export
from msta3d.fileio.results import LAS_PREFIX, point_fields
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

_CHUNK = 500_000


def write_las(path: Path, export: Export) -> None:
    """Copy the scan with `point_fields` as extra bytes. Those of an earlier run are filled anew."""
    try:
        # The parallel codec's threads would not survive in a forked worker.
        with laspy.open(export.source, laz_backend=laspy.LazBackend.Lazrs) as reader:
            _copy(path, reader, export.result)
    except (laspy.LaspyException, ValueError, OverflowError, MemoryError) as error:
        raise InputError(f"{export.source}: cannot copy it with ids: {error}") from error


def _copy(path: Path, reader: laspy.LasReader, segmentation: Segmentation) -> None:
    if reader.header.point_count != len(segmentation.instance):
        raise ValueError("it no longer has the points that were segmented")
    if reader.header.global_encoding.waveform_data_packets_internal:
        raise ValueError("the waveforms inside it would be lost")
    header = _extend(reader.header, point_fields(segmentation, slice(0)))
    with laspy.open(
        path,
        "w",
        header=header,
        do_compress=reader.header.are_points_compressed,
        laz_backend=laspy.LazBackend.Lazrs,
        encoding_errors="ignore",  # Text that is not ASCII then passes unchanged.
    ) as writer:
        for index, points in enumerate(reader.chunk_iterator(_CHUNK)):
            array = np.zeros(len(points), header.point_format.dtype())
            old = points.array.view(np.uint8).reshape(len(points), -1)
            array.view(np.uint8).reshape(len(points), -1)[:, : old.shape[1]] = old
            rows = slice(index * _CHUNK, (index + 1) * _CHUNK)
            for name, values in point_fields(segmentation, rows).items():
                array[LAS_PREFIX + name] = values
            writer.write_points(laspy.PackedPointRecord(array, header.point_format))
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def _extend(original: laspy.LasHeader, ours: dict[str, np.ndarray]) -> laspy.LasHeader:
    header = deepcopy(original)
    known = {
        field.name: field
        for record in original.vlrs.get("ExtraBytesVlr")
        for field in record.extra_bytes_structs
    }
    present = list(header.point_format.extra_dimensions)
    added = [(LAS_PREFIX + name, values.dtype.str) for name, values in ours.items()]
    # Bytes without a description need one, to place ours. laspy misreads a run of eight or more.
    if len(present) > len(known):
        header.remove_extra_dim(present[-1].name)
        added[:0] = [(f"extra_byte_{index}", "u1") for index in range(present[-1].num_elements)]
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, kind) for name, kind in added if name.encode() not in known]
    )

    # laspy describes all extra fields anew, without their no-data values and with wrong ranges.
    # In a plain record, it leaves the descriptions alone.
    (record,) = header.vlrs.extract("ExtraBytesVlr")
    for field in record.extra_bytes_structs:
        field.options &= ~(ExtraBytesStruct.MIN_BIT_MASK | ExtraBytesStruct.MAX_BIT_MASK)
    fields = b"".join(bytes(known.get(field.name, field)) for field in record.extra_bytes_structs)
    header.vlrs.append(laspy.VLR(record.user_id, record.record_id, record.description, fields))

    # A COPC index holds places in the file, which the longer points move.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    return header
