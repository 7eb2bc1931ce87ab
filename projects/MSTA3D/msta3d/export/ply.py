"""Segmented points as binary PLY."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np

from msta3d.export.export import Export
from msta3d.fileio.results import PLY_START, format_version, point_fields
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.visualization.colours import palette_rows, result_palette

_CHUNK = 2**14
_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1", "int": "<i4"}
_FIELDS = dict(instance="int", label="int", score="float", structure="int")


def write_cloud(path: Path, export: Export) -> None:
    """Write every point, coloured by its object, or as wall, floor or ceiling."""
    _write(path, export.scan, export.result, result_palette(export.result))


def write_objects(folder: Path, export: Export) -> None:
    """Write a file for each object, in the scan's own colours."""
    instance, names = export.result.instance, object_names(export.result)
    order = np.argsort(instance, kind="stable")
    starts = np.searchsorted(
        instance, np.arange(len(names) + 1, dtype=instance.dtype), sorter=order
    )
    folder.mkdir()
    for name, (start, end) in zip(names, pairwise(starts), strict=True):
        _write(folder / name, export.scan, export.result, None, order[start:end])


def object_names(segmentation: Segmentation) -> list[str]:
    """Name files by id and class. With the id in front, no name is reserved, hidden or alike."""
    ids, labels = segmentation.object_ids, segmentation.label
    digits = max(3, len(str(ids.max(initial=0))))
    names = [re.sub(r"\W+", "_", name)[:50].strip("_") or "object" for name in segmentation.classes]
    names.append("unnamed")  # For the label -1.
    return [f"{i:0{digits}}_{names[label]}.ply" for i, label in zip(ids, labels, strict=True)]


def _write(
    path: Path,
    scan: Scan,
    segmentation: Segmentation,
    palette: np.ndarray | None,
    rows: np.ndarray | None = None,
) -> None:
    """Write points with their `point_fields`.

    Args:
        path: The file to write.
        scan: The points. Positions are written as float32 only if that changes none of them.
        segmentation: Their objects.
        palette: Their `result_palette`. With None, the scan's own colours are written.
        rows: The points to write; by default all.
    """
    count = len(scan) if rows is None else len(rows)
    slices = [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]
    chunks: list = slices if rows is None else [rows[part] for part in slices]
    coloured = palette is not None or scan.rgb is not None
    properties = {
        **dict.fromkeys("xyz", "float" if all(_fits(scan.xyz[c]) for c in chunks) else "double"),
        **dict.fromkeys(("red", "green", "blue") if coloured else (), "uchar"),
        # CloudCompare skips a property without this prefix, and shows the name without it.
        **{f"scalar_{name}": _FIELDS[name] for name in point_fields(segmentation, slice(0))},
    }
    header = [f"{PLY_START}{format_version(segmentation)}", f"element vertex {count}"]
    header += [f"property {kind} {name}" for name, kind in properties.items()]
    dtype = np.dtype([(name, _TYPES[kind]) for name, kind in properties.items()])
    # plyfile would hold all rows in memory twice.
    with path.open("wb") as stream:
        stream.write("\n".join([*header, "end_header\n"]).encode())
        for chunk in chunks:
            fields = point_fields(segmentation, chunk)
            columns = [*scan.xyz[chunk].T]
            if palette is not None:
                columns += [*palette.take(palette_rows(segmentation, chunk), 0).T]
            elif scan.rgb is not None:
                columns += [*scan.rgb[chunk].T]
            stream.write(np.rec.fromarrays([*columns, *fields.values()], dtype).data)


def _fits(xyz: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return bool(((xyz.astype(np.float32) == xyz) | np.isnan(xyz)).all())
