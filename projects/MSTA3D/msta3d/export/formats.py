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
        help: What its option does. Without any, it is always written.
        copies: If it is a copy of the scan's file: the suffixes that this works for.
        dispensable: Whether the other files are kept if its writer fails.
    """

    ending: str
    writer: str
    help: str = ""
    copies: tuple[str, ...] = ()
    dispensable: bool = False


FORMATS = {
    "arrays": Format(".npz", "lists:write_arrays"),
    "list": Format(".json", "lists:write_list"),
    "cloud": Format(".ply", "ply:write_cloud"),
    "viewer": Format(".html", "pictures:write_page", dispensable=True),
    "objects": Format("_objects", "ply:write_objects", "Also write a PLY file for each object."),
    "png": Format(".png", "pictures:write_picture", "Also draw a picture."),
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
        if (not row.help or options.get(name)) and (not row.copies or suffix in row.copies)
    }
