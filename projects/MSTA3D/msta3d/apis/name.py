"""What `msta3d name` does with a scan, a photo or an earlier result."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.load_model import usable_device
from msta3d.apis.object_namer import Names, ObjectNamer
from msta3d.apis.object_table import print_named, print_shares
from msta3d.export.outputs import result_arrays
from msta3d.export.photo_outputs import write_photo_outputs
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.images import PHOTO_SUFFIXES, read_photo
from msta3d.fileio.instances import read_instances
from msta3d.fileio.names import read_names
from msta3d.fileio.results import read_result
from msta3d.fileio.scans import read_scan
from msta3d.geometry.given_objects import objects_from_ids
from msta3d.models.catseg.loading import load_catseg
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

PHOTO_SIDE = 1280  # Labels are found at up to this size, which is far finer than the patches.
_FOR_PHOTOS = {"encoder", "catseg", "device"}
_FOR_RESULTS = {"encoder", "device", "columns"}
_FOR_SEGMENTING = {"checkpoint", "config", "score_thr", "masks"}


def name_file(
    source: str | os.PathLike, names: Names, out: str | os.PathLike = ".", **options: Any
) -> list[Path]:
    """Do what `msta3d name` does, and return the files that it wrote.

    Args:
        source: A scan, a photo, or a file of an earlier result.
        names: As `read_names` takes them.
        out: The folder to write to.
        **options: The command's other options. One that does not apply to `source` is refused.
    """
    path, names = Path(os.path.expanduser(source)), read_names(names)
    given = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    if path.suffix.lower() in PHOTO_SUFFIXES:
        _refuse(set(given) - _FOR_PHOTOS, "a photo")
        return _name_photo(path, names, ResultFolder(out, [path]), **given)
    files = {key: given.pop(key, False) for key in ("object_files", "png", "las")}
    if result := result_arrays(path):
        _refuse(set(given) - _FOR_RESULTS, "a result, which is named by its stored vectors")
        folder = ResultFolder(out, [result])
        path, scan, named = _rename_result(result, names, **given)
    else:
        _refuse(set(given) & _FOR_SEGMENTING if "objects" in given else set(), "--objects")
        folder = ResultFolder(out, [path, Path(os.path.expanduser(given.get("objects", path)))])
        scan, named = _name_scan(path, names, folder.folder, **given)
    assert named.naming
    named = replace(named, naming=replace(named.naming, scan=str(path.resolve())))
    written = folder.write(scan, named, path, objects=files.pop("object_files"), **files)
    print_named(path, named, next(file for file in written if file.suffix == ".html"))
    return written


def _name_scan(
    path: Path,
    names: Names,
    out: Path,
    objects: str | None = None,
    photos: str | None = None,
    checkpoint: str | None = None,
    config: str | None = None,
    score_thr: float | None = None,
    masks: bool = False,
    columns: str | None = None,
    unit: Any = None,
    up: Any = None,
    **settings: Any,
) -> tuple[Scan, Segmentation]:
    namer = ObjectNamer(**settings, show_progress=True)
    if objects:
        scan = read_scan(path, columns=columns)
        found = _read_objects(Path(os.path.expanduser(objects)), scan)
    else:
        inferencer = MSTA3DInferencer(config, checkpoint, settings.get("device"))
        (item,) = inferencer.preprocess([path], columns=columns, unit=unit, up=up)
        least = {} if score_thr is None else dict(score_thr=score_thr)
        scan, found = item.scan, inferencer.forward(item, masks=masks, **least)
    earlier = _earlier(found, out, path.stem)
    frame = dict(unit=unit, up=up)
    return scan, namer(scan, found, names, photos=photos, earlier=earlier, title=str(path), **frame)


def _rename_result(
    result: Path, names: Names, encoder: str | None = None, columns: Any = None, **settings: Any
) -> tuple[Path, Scan, Segmentation]:
    stored = read_result(result)
    advice = f"run `msta3d name SCAN --objects {result}`"
    if not (naming := stored["naming"]):
        raise InputError(f"{result}: its objects have no vectors yet; {advice}")
    if not (path := Path(naming.scan)).is_file():
        raise InputError(f"{result}: its scan {naming.scan} is not there; {advice}")
    scan = read_scan(path, columns=columns)
    found = _read_objects(result, scan)
    if not np.array_equal(found.box, stored["box"][stored["ids"]]):
        raise InputError(f"{result}: its scan {path} has changed; {advice}")
    return path, scan, ObjectNamer(encoder or naming.encoder, **settings).rename(found, names)


def _read_objects(path: Path, scan: Scan) -> Segmentation:
    """Read ids from any tool; from a result of ours, also their scores, masks and vectors."""
    stored = read_instances(path, len(scan))
    found = objects_from_ids(scan, stored["instance"])
    ids = found.object_ids
    if "score" not in stored or not np.array_equal(
        stored.get("ids", range(len(stored["score"]))), ids
    ):
        return found
    kept = {key: stored[key] for key in ("masks", "naming", "unit", "up", "track") if key in stored}
    return replace(found, score=stored["score"][ids], **kept)


def _earlier(found: Segmentation, out: Path, stem: str) -> Iterator[Naming]:
    """Yield the namings that may be of the same objects: their own, and those in `out`."""
    if found.naming:
        yield found.naming
    for path in out.glob("*.npz"):
        with suppress(InputError):
            if path.name.startswith(stem) and (naming := read_result(path)["naming"]):
                yield naming


def _name_photo(
    path: Path,
    names: Sequence[str],
    out: ResultFolder,
    catseg: str | None = None,
    encoder: str | None = None,
    device: str | None = None,
) -> list[Path]:
    photo, model = read_photo(path, upright=True), load_catseg(catseg, encoder)
    model.to(usable_device(device))
    small = Image.fromarray(photo)
    small.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    image = torch.from_numpy(np.array(small)).permute(2, 0, 1).to(model.calibration.device)
    found = Image.fromarray(model.label_image(image, names).int().cpu().numpy())
    labels = np.array(found.resize(photo.shape[1::-1], Image.Resampling.NEAREST))
    written = write_photo_outputs(out, path, photo, labels, names)
    print_shares(path, labels, names, written[0])
    return written


def _refuse(options: set[str], what: str) -> None:
    if options:
        raise InputError(f"--{min(options).replace('_', '-')} does not go with {what}")
