"""The files of one segmented scan: their names, and writing all of them or none."""

import os
import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from msta3d.export import las as result_las
from msta3d.export.ply import is_result_ply, write_ply
from msta3d.export.staging import staged
from msta3d.fileio.results import is_result, write_object_list, write_result
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.visualization.colours import instance_colours
from msta3d.visualization.picture import save_picture
from msta3d.visualization.viewer import shown_rows, write_viewer

_OBJECTS = "_objects"
_PICTURE_POINTS = 1_000_000


def output_paths(
    out_dir: str | os.PathLike,
    stem: str,
    *,
    source: Path | None = None,
    objects: bool = False,
    png: bool = False,
    las: bool = False,
) -> list[Path]:
    """List what `write_outputs` writes with the same arguments, without touching the disk.

    The files of single objects are listed as their folder, `<stem>_objects`.
    """
    endings = [".npz", ".json", ".ply", ".html"] + [_OBJECTS] * objects + [".png"] * png
    if las and source and (suffix := Path(source).suffix.lower()) in result_las.SUFFIXES:
        endings.append(suffix)
    return [Path(out_dir, stem + ending) for ending in endings]


def write_outputs(
    out_dir: str | os.PathLike,
    stem: str,
    scan: Scan,
    segmentation: Segmentation,
    *,
    source: Path | None = None,
    objects: bool = False,
    png: bool = False,
    las: bool = False,
) -> list[Path]:
    """Write `<stem>.npz`, `.json`, `.ply` and `.html`. All outputs appear, or none does.

    Args:
        out_dir: The folder, which is made if needed. Earlier outputs of this stem are replaced.
        stem: The start of each file's name.
        scan: The points.
        segmentation: Their objects.
        source: The file that the scan came from. It is never replaced.
        objects: Also write each object as a PLY file in `<stem>_objects`, and remove the object
            files of an earlier run from there.
        png: Also write a picture.
        las: Also write a copy of `source` with the ids added, if it is LAS or LAZ.

    Returns:
        The paths, as `output_paths` lists them.
    """
    out_dir, source = Path(out_dir), Path(source) if source else None
    paths = output_paths(out_dir, stem, source=source, objects=objects, png=png, las=las)
    if paths[0].name != f"{stem}.npz":
        raise InputError(f"{stem}: the name of the outputs must not include a folder")
    if len(segmentation.instance) != len(scan):
        raise InputError(f"{stem}: {len(segmentation.instance)} ids for {len(scan)} points")
    folder = stem + _OBJECTS
    files = [f"{folder}/{name}" for name in _object_names(segmentation)] if objects else []
    try:
        stale = _object_files(out_dir / folder) if objects else []
        if source:
            _protect(source, [*paths, *stale, *(out_dir / file for file in files)])
        with staged(out_dir, stale) as new:
            palette = instance_colours(np.append(segmentation.shades, -1))
            write_result(new / f"{stem}.npz", segmentation)
            name = source.name if source else None
            write_object_list(new / f"{stem}.json", segmentation, name, files)
            write_ply(new / f"{stem}.ply", scan, segmentation, palette)
            write_viewer(new / f"{stem}.html", stem, scan, segmentation)
            if objects:
                (new / folder).mkdir()
                _write_objects([new / file for file in files], scan, segmentation)
            if png:
                _write_picture(new / f"{stem}.png", scan, segmentation, palette)
            if source and paths[-1].suffix in result_las.SUFFIXES:
                result_las.write_las(new / paths[-1].name, source, segmentation)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{out_dir / stem}: cannot write the outputs: {cause}") from error
    return paths


def result_arrays(path: Path) -> Path | None:
    """Return the .npz file of the result whose .npz, .json, .html or .ply file this is, if any."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".html") or (
        suffix == ".ply" and path.is_file() and is_result_ply(path)
    ):
        path = path.with_suffix(".npz")
    return path if is_result(path) else None


def _protect(source: Path, replaced: list[Path]) -> None:
    for path in replaced:
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path}: an output would replace this input; choose another folder")


def _object_names(segmentation: Segmentation) -> list[str]:
    """Name files by id and class. With the id in front, no name is reserved, hidden or alike."""
    ids, labels = segmentation.object_ids, segmentation.label
    digits = max(3, len(str(ids.max(initial=0))))
    names = [re.sub(r"\W+", "_", name)[:50].strip("_") or "object" for name in segmentation.classes]
    names.append("unnamed")  # For the label -1.
    return [f"{i:0{digits}}_{names[label]}.ply" for i, label in zip(ids, labels, strict=True)]


def _object_files(folder: Path) -> list[Path]:
    """Find an earlier run's files. What a user put there, or renamed, is not among them."""
    named = (path for path in folder.glob("*.ply") if re.fullmatch(r"\d{3,}_\w+", path.stem))
    return [path for path in named if path.is_file() and is_result_ply(path)]


def _write_objects(paths: list[Path], scan: Scan, segmentation: Segmentation) -> None:
    order = np.argsort(segmentation.instance, kind="stable")
    ids = np.arange(len(paths) + 1, dtype=segmentation.instance.dtype)
    starts = np.searchsorted(segmentation.instance, ids, sorter=order)
    for index, path in enumerate(paths):
        write_ply(path, scan, segmentation, None, order[starts[index] : starts[index + 1]])


def _write_picture(path: Path, scan: Scan, segmentation: Segmentation, palette: np.ndarray) -> None:
    rows, _ = shown_rows(scan.xyz, _PICTURE_POINTS)
    panels = {} if scan.rgb is None else {"Scan": scan.rgb[rows]}
    panels["Objects"] = palette[segmentation.instance[rows]]
    upright = Rotation.align_vectors([(0, 0, 1)], [segmentation.up])[0]
    save_picture(path, upright.apply(scan.xyz[rows]), panels)
