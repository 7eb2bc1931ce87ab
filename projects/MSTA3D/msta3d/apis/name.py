"""Naming what is in a file: a scan, an earlier result or a photo."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from msta3d.apis.earlier_results import open_result
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.object_namer import ObjectNamer, namer_of
from msta3d.apis.scans import open_scan
from msta3d.export.export import Export
from msta3d.export.photo_outputs import write_photo_outputs
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.images import read_photo
from msta3d.fileio.instances import read_instances
from msta3d.fileio.places import remember
from msta3d.fileio.result_scans import scan_of
from msta3d.fileio.results import read_segmentation
from msta3d.fileio.scans import read_scan
from msta3d.geometry.given_objects import objects_from_ids
from msta3d.kernels.devices import usable_device
from msta3d.models.catseg.loading import load_catseg
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

PHOTO_SIDE = 1280  # Labels are found at up to this size, which is far finer than the patches.


def name_scan(
    path: Path,
    names: Sequence[str],
    folder: ResultFolder,
    outputs: dict[str, bool],
    objects: str | None = None,
    photos: str | None = None,
    checkpoint: str | None = None,
    config: str | None = None,
    score_thr: float | None = None,
    masks: bool = False,
    columns: Any = None,
    unit: Any = None,
    up: Any = None,
    **settings: Any,
) -> Segmentation:
    """Name a scan's objects and write them. The options are those of `msta3d name`."""
    namer, points = ObjectNamer(**settings, show_progress=True), None
    if objects:
        folder.spare([file := Path(os.path.expanduser(objects))])
        scan = read_scan(path, columns=columns)
        found = _read_objects(file, scan)
    else:
        inferencer = MSTA3DInferencer(config, checkpoint, settings.get("device"))
        points = open_scan(path, columns=columns, unit=unit, up=up)
        (found,) = inferencer(points, score_thr=score_thr, masks=masks)["predictions"]
        scan = points.scan
        if "object" in inferencer.classes and found.structure is not None:  # One like the starter.
            namer.model = inferencer.model
    earlier = _earlier(found, folder.folder, path.stem)
    options = dict(photos=photos, earlier=earlier, title=str(path), unit=unit, up=up)
    return _write(folder, scan, namer(points or scan, found, names, **options), path, outputs)


def rename_result(
    file: Path,
    names: Sequence[str],
    folder: ResultFolder,
    outputs: dict[str, bool],
    encoder: str | None = None,
    columns: Any = None,
    device: str | None = None,
) -> Segmentation:
    """Give a named result new names by its stored vectors, and write it."""
    path, found = open_result(file)
    advice = f"run `msta3d name SCAN --objects {path}`"
    if not found.naming:
        raise InputError(f"{path}: its objects have no vectors yet; {advice}")
    source, scan = scan_of(path, found, columns, advice)
    folder.spare([path, source])
    namer = namer_of(found.naming, encoder, device)
    return _write(folder, scan, namer.rename(found, names, scan), source, outputs)


def name_photo(
    path: Path,
    names: Sequence[str],
    folder: ResultFolder,
    catseg: str | None = None,
    encoder: str | None = None,
    device: str | None = None,
) -> np.ndarray:
    """Name a photo's pixels and write them. Returns indices into `names`, (H, W)."""
    photo, model = read_photo(path, upright=True), load_catseg(catseg, encoder)
    model.to(usable_device(device))
    small = Image.fromarray(photo)
    small.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    image = torch.from_numpy(np.array(small)).permute(2, 0, 1).to(model.calibration.device)
    found = Image.fromarray(model.label_image(image, names).int().cpu().numpy())
    labels = np.array(found.resize(photo.shape[1::-1], Image.Resampling.NEAREST))
    write_photo_outputs(folder, path, photo, labels, names)
    return labels


def _write(
    folder: ResultFolder, scan: Scan, named: Segmentation, source: Path, outputs: dict[str, bool]
) -> Segmentation:
    assert named.naming
    remember(named.naming.key, source)
    named = replace(named, naming=replace(named.naming, scan=source.name))
    export = Export(scan, named, source, outputs)
    with folder.run():
        folder.write(export)
    return export.result


def _read_objects(path: Path, scan: Scan) -> Segmentation:
    """Read ids from any tool. A result of ours that still has the same objects brings all else."""
    found = objects_from_ids(scan, read_instances(path, len(scan)))
    with suppress(InputError):
        if np.array_equal((stored := read_segmentation(path)).object_ids, found.object_ids):
            return replace(stored, box=found.box)
    return found


def _earlier(found: Segmentation, out: Path, stem: str) -> Iterator[Naming]:
    """Yield the namings that may be of the same objects: their own, and those in `out`."""
    if found.naming:
        yield found.naming
    for path in out.glob("*.npz"):
        with suppress(InputError):
            if path.name.startswith(stem) and (naming := read_segmentation(path).naming):
                yield naming
