"""A copy of a LAS or LAZ file with each point's object added."""

from copy import deepcopy
from pathlib import Path

import laspy
import numpy as np

from msta3d.fileio.results import point_fields
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

SUFFIXES = (".las", ".laz")
_CHUNK = 500_000
# With a prefix, so that a file's own `instance` or `label` stays.
_PREFIX = "msta3d_"
_FIELDS = dict(instance="i4", label="i4", score="f4")


def write_las(path: Path, source: Path, segmentation: Segmentation) -> None:
    """Copy `source` with three more extra-bytes fields. Those of an earlier run are filled anew."""
    # The parallel codec's threads would not survive in a forked worker.
    backend = laspy.LazBackend.Lazrs
    with laspy.open(source, laz_backend=backend) as reader:
        if reader.header.point_count != len(segmentation.instance):
            raise InputError(f"{source}: the file no longer has the points that were segmented")
        header = _extend(reader.header)
        compress = reader.header.are_points_compressed
        with laspy.open(path, "w", header=header, do_compress=compress, laz_backend=backend) as out:
            for index, points in enumerate(reader.chunk_iterator(_CHUNK)):
                array = np.zeros(len(points), header.point_format.dtype())
                array[list(points.array.dtype.names)] = points.array
                rows = slice(index * _CHUNK, (index + 1) * _CHUNK)
                for name, values in point_fields(segmentation, rows).items():
                    array[_PREFIX + name] = values
                out.write_points(laspy.PackedPointRecord(array, header.point_format))
            if header.evlrs:
                out.write_evlrs(header.evlrs)


def _extend(original: laspy.LasHeader) -> laspy.LasHeader:
    header = deepcopy(original)
    present = set(header.point_format.extra_dimension_names)
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams(_PREFIX + name, kind)
            for name, kind in _FIELDS.items()
            if _PREFIX + name not in present
        ]
    )
    return header
