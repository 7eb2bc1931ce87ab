"""A result's objects as arrays and as JSON."""

import json
from pathlib import Path

from msta3d.export.export import Export
from msta3d.export.formats import file_names
from msta3d.export.parts import object_names
from msta3d.fileio.results import describe_objects, describe_storeys, format_version, write_result


def write_arrays(path: Path, export: Export) -> None:
    write_result(path, export.result)


def write_list(path: Path, export: Export) -> None:
    """Write the objects with the scan's file name, and with each one's own file if there is any."""
    result, objects = export.result, describe_objects(export.result)
    if folder := file_names(path.stem, export.source, export.options).get("objects"):
        for entry, name in zip(objects, object_names(result), strict=True):
            entry["file"] = f"{folder}/{name}.ply"
    summary = dict(
        format_version=format_version(result),
        source=export.source and export.source.name,
        points=len(result.instance),
        unit=export.frame.unit,
        up=export.frame.up,
        classes=result.classes,
        storeys=describe_storeys(result),
        objects=objects,
    )
    path.write_text(json.dumps(summary, indent=2) + "\n", "ascii")
