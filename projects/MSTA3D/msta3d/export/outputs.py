"""A result's files under a name that the caller chooses."""

import os
from pathlib import Path

from msta3d.export.export import Export
from msta3d.export.formats import file_names
from msta3d.export.result_folder import ResultFolder
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation


def output_paths(
    out_dir: str | os.PathLike, stem: str, *, source: Path | None = None, **options: bool
) -> list[Path]:
    """List what `write_outputs` writes with the same arguments, without touching the disk."""
    names = file_names(stem, source and Path(source), options)
    return [Path(out_dir, name) for name in names.values()]


def write_outputs(
    out_dir: str | os.PathLike,
    stem: str,
    scan: Scan,
    segmentation: Segmentation,
    *,
    source: Path | None = None,
    **options: bool,
) -> list[Path]:
    """Write what `msta3d segment` writes: `<stem>.npz`, `.json`, `.ply` and `.html`.

    Args:
        out_dir: The folder, which is made if needed.
        stem: The start of each file's name.
        scan: The points.
        segmentation: Their objects.
        source: The file that the scan came from.
        **options: The command's further outputs, such as `png=True`.

    Returns:
        The paths, as `output_paths` lists them.

    Raises:
        InputError: A file is in the way, and nothing is written. Only the unchanged files of an
            earlier call or `segment` with this `source`, or else with these points, are replaced.
    """
    if Path(f"{stem}.npz").name != f"{stem}.npz" or not stem.strip("."):
        raise InputError(f"'{stem}': the outputs need a name, which must not include a folder")
    source = source and Path(source)
    folder = ResultFolder(out_dir, filter(None, [source]))
    return folder.write(Export(scan, segmentation, source, options), stem)
