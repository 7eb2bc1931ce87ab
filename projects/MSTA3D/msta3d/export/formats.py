"""The table of a result's files. A row with `help` is an option of every command and call.

The commands read it to show their help, so it imports nothing heavy.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    """One file or folder of a result.

    Attributes:
        ending: What follows the stem in its name.
        writer: "module:function" within `msta3d.export`. It takes the path and an `Export`.
        help: What its option does. Without any, it is always written, or `comes_with` another.
        copies: If it is a copy of the scan's file: the suffixes that this works for.
        dispensable: Whether the other files are kept if its writer fails.
        comes_with: The row whose option asks for this one too.
    """

    ending: str
    writer: str
    help: str = ""
    copies: tuple[str, ...] = ()
    dispensable: bool = False
    comes_with: str = ""


FORMATS = {
    "arrays": Format(".npz", "lists:write_arrays"),
    "list": Format(".json", "lists:write_list"),
    "cloud": Format(".ply", "ply:write_cloud"),
    "viewer": Format(".html", "pictures:write_page", dispensable=True),
    "objects": Format("_objects", "ply:write_objects", "Also write a PLY file for each object."),
    "empty_room": Format(
        "_empty_room.ply", "ply:write_empty_room", "Also write the scan without its furniture."
    ),
    "furniture": Format("_furniture.ply", "ply:write_furniture", "Also write the furniture alone."),
    "glb": Format(".glb", "glb:write_glb", "Also write a GLB file with a node for each object."),
    "plans": Format("_plans", "pictures:write_plans", comes_with="png"),
    "png": Format(".png", "pictures:write_picture", "Also draw a picture, and each storey's plan."),
    "las": Format(
        "", "las:write_las", "Also copy a LAS or LAZ scan, with the ids added.", (".las", ".laz")
    ),
}
OPTIONAL = tuple(name for name, row in FORMATS.items() if row.help)


def file_names(stem: str, source: Path | None, options: Mapping[str, bool]) -> dict[str, str]:
    """Return the name of each format's file, given which of `OPTIONAL` are asked for."""
    if unknown := options.keys() - set(OPTIONAL):
        raise TypeError(f"there is no output '{min(unknown)}'; there are {', '.join(OPTIONAL)}")
    suffix = source.suffix.lower() if source else ""
    return {
        name: stem + (suffix if row.copies else row.ending)
        for name, row in FORMATS.items()
        if not (row.help or row.comes_with) or options.get(row.comes_with or name)
        if not row.copies or suffix in row.copies
    }
