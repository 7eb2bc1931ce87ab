"""E57 through libE57Format: every scan of the file, placed by its pose."""

from pathlib import Path

import numpy as np
from pye57 import E57, ScanHeader, libe57
from pye57.utils import convert_spherical_to_cartesian

from msta3d.fileio.readers.columns import name_columns
from msta3d.fileio.readers.fields import join_scans, scan_from_fields
from msta3d.fileio.readers.options import ReadOptions
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_points, check_promise
from msta3d.structures.scan import Scan

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOUR = ("colorRed", "colorGreen", "colorBlue")
_NUMBERS = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)
_CHUNK = 250_000


def read(path: Path, options: ReadOptions) -> Scan:
    with E57(str(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        bits = sum(header.point_count * _least_bits(header) for header in headers)
        check_promise(bits // 8, path.stat().st_size, "bytes of points")
        width = max((len(header.point_fields) for header in headers), default=0)
        check_points(sum(header.point_count for header in headers), 8 * width)
        scan = join_scans([_read_scan(path, file, h) for h in headers if h.point_count])
    scan.unit, scan.up = (1, 1, 1), (0, 0, 1)
    return scan


def _read_scan(path: Path, file: E57, header: ScanHeader) -> Scan:
    fields = _read_records(file, header)
    system, axes = (
        ("cartesian", _CARTESIAN) if _CARTESIAN[0] in fields else ("spherical", _SPHERICAL)
    )
    if not set(axes) <= set(fields):
        raise InputError("a scan has neither Cartesian nor spherical coordinates")
    if (invalid := fields.pop(f"{system}InvalidState", None)) is not None:
        fields = {name: values[invalid == 0] for name, values in fields.items()}
    xyz = np.stack([fields.pop(name) for name in axes], axis=1)
    if axes == _SPHERICAL:
        xyz = convert_spherical_to_cartesian(xyz)
    # By name: pye57 takes the parts of a pose in the order that the file lists them.
    rotation = [_number(header, f"pose/rotation/{part}", part == "w") for part in "wxyz"]
    translation = np.array([_number(header, f"pose/translation/{axis}", 0) for axis in "xyz"])
    xyz = E57.to_global(xyz, rotation if any(rotation) else [1, 0, 0, 0], translation)
    fields.update(zip("xyz", xyz.T, strict=True))
    for name, short in zip(_COLOUR, "rgb", strict=True):
        if name in fields:
            values = fields.pop(name)
            low, high = (
                _number(header, f"colorLimits/{name}{e}", 0) for e in ("Minimum", "Maximum")
            )
            # Writers also store the range of the values there, which is no scale.
            is_scale = low == 0 and high in (1, 255, 1023, 4095, 65535)
            fields[short] = (values / high).clip(0, 1) if is_scale and high > 1 else values
    return scan_from_fields(name_columns(path, list(fields.values()), list(fields)))


def _numeric_fields(header: ScanHeader) -> dict[str, libe57.Node]:
    prototype = libe57.StructureNode(header.points.prototype())
    nodes = {name: prototype[name] for name in header.point_fields}
    return {name: node for name, node in nodes.items() if isinstance(node, _NUMBERS)}


def _least_bits(header: ScanHeader) -> int:
    """Return a record's least size: a whole number takes the bits that its range needs."""
    return sum(
        32 if isinstance(node, libe57.FloatNode) else (node.maximum() - node.minimum()).bit_length()
        for node in _numeric_fields(header).values()
    )


def _read_records(file: E57, header: ScanHeader) -> dict[str, np.ndarray]:
    """Read every numeric field as float64: pye57's own buffers cannot hold 16-bit colour."""
    names = list(_numeric_fields(header))
    chunk = np.empty((len(names), min(_CHUNK, header.point_count)))
    buffers = libe57.VectorSourceDestBuffer()
    for name, row in zip(names, chunk, strict=True):
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, row, len(row), True, True))
    reader = header.points.reader(buffers)
    try:
        chunks = [chunk[:, :count].copy() for count in iter(reader.read, 0)]
    finally:
        reader.close()
    check_promise(header.point_count, sum(part.shape[1] for part in chunks))
    return dict(zip(names, np.concatenate(chunks, axis=1), strict=True))


def _number(header: ScanHeader, name: str, default: float) -> float:
    if not header.node.isDefined(name):
        return float(default)
    node = header.node[name]
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()
