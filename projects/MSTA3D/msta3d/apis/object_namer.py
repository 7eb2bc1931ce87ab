"""Naming a scan's objects, and searching them, from Python."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from rich.console import Console
from rich.progress import Progress

from msta3d import __version__
from msta3d.apis.scans import blaming, open_scan
from msta3d.fileio.names import read_names
from msta3d.fileio.posed_photos import read_views
from msta3d.geometry.conditioning import Conditioned
from msta3d.geometry.given_objects import carry_objects, objects_from_ids
from msta3d.geometry.sizes import measure_objects
from msta3d.kernels.devices import usable_device
from msta3d.models.naming.namers import CropNamer, DenseNamer
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.views import View

MAX_OBJECTS = 10_000
Names = str | os.PathLike | Sequence[str]


class ObjectNamer:
    """Names objects with any words.

    Args:
        encoder: A SigLIP or CLIP model, by name or folder.
        namer: "crops" or "dense". By default the first, unless there is a `catseg`.
        catseg: A checkpoint of `CATSeg`, for the dense namer.
        views: The most pictures of an object.
        device: By default a CUDA device if there is one.
        show_progress: Whether to show a progress bar.
    """

    def __init__(
        self,
        encoder: str | None = None,
        namer: str | None = None,
        catseg: str | None = None,
        views: int = 3,
        device: str | None = None,
        show_progress: bool = False,
    ) -> None:
        namer = namer or ("dense" if catseg else "crops")
        if namer != "dense" and (namer != "crops" or catseg):
            raise InputError(f"--namer {namer}: give crops or dense; only dense takes --catseg")
        self.dense, self.show_progress = namer == "dense", show_progress
        chosen = usable_device(device)
        self.namer = DenseNamer(catseg, encoder, views) if self.dense else CropNamer(encoder, views)
        self.namer.to(chosen)

    def __call__(
        self,
        scan: Scan | Conditioned,
        objects: Segmentation | np.ndarray,
        names: Names,
        *,
        photos: str | os.PathLike | None = None,
        unit: str | float | None = None,
        up: str | Sequence[float] | None = None,
        earlier: Iterable[Naming] = (),
        title: str = "the scan",
    ) -> Segmentation:
        """Name the objects of a scan of N points.

        Args:
            scan: The points, as `read_scan` gives them.
            objects: What `MSTA3DInferencer` found, or each point's id, (N,); negative for none.
            names: As `read_names` takes them.
            photos: Posed photos, as `read_views` takes them. Without any, views are rendered.
            unit: As for `MSTA3DInferencer`. By default, the one in which it found the objects.
            up: Likewise.
            earlier: Namings whose vectors are used if they came from the very same input.
            title: What messages call the scan.

        Returns:
            The objects with `label` indexing the names, a new `score`, and `naming`.
        """
        names, views = read_names(names), read_views(photos) if photos else []
        self.namer.encoder.encode_names(names)  # A name that it cannot read is refused at once.
        given = scan.scan if isinstance(scan, Conditioned) else scan
        if not isinstance(objects, Segmentation):
            objects = objects_from_ids(given, objects)
        if len(objects) > MAX_OBJECTS:
            raise InputError(
                f"{title}: {len(objects):,} objects, over the limit of {MAX_OBJECTS:,}"
            )
        frame = objects.frame.options(given) if objects.frame else {}
        frame.update({k: value for k, value in dict(unit=unit, up=up).items() if value is not None})
        points = open_scan(scan, title, **frame)
        objects = measure_objects(replace(objects, frame=points.frame), given, points.frame)
        key = self._key(points, objects, views)
        for naming in earlier:
            if naming.key == key and not self.dense:
                return self.rename(replace(objects, naming=_scored(naming, objects)), names)
        with blaming(title):
            naming = self._look(points, objects, names, views)
        return _named(objects, replace(_scored(naming, objects), key=key), names)

    def rename(self, named: Segmentation, names: Names) -> Segmentation:
        """Give named objects other names by their stored vectors, at the cost of one text pass."""
        if not named.naming:
            raise InputError("these objects have no vectors yet; name them first")
        names = read_names(names)
        return _named(named, self.namer.rename(named.naming, names), names)

    def search(self, naming: Naming, text: str) -> np.ndarray:
        """Return each object's cosine with a description, (I,); NaN if no view sees it."""
        self.namer.check(naming)
        (vector,) = self.namer.encoder.encode_names([text], "a photo of {}").cpu().numpy()
        return np.where(naming.seen, naming.vectors @ vector, np.nan)

    def _look(
        self, points: Conditioned, objects: Segmentation, names: Sequence[str], views: list[View]
    ) -> Naming:
        rgb, count = points.shown_colours(bool(views)), len(objects)
        if rgb is None and not views:
            message = "it has no colours, so objects are named by shape alone, and less well"
            warnings.warn(f"{points.name}: {message}", stacklevel=1)
        views = [view.moved(points.frame.pose_to_model) for view in views]
        with Progress(console=Console(stderr=True), disable=not self.show_progress) as bar:
            total = count * self.namer.views
            task = bar.add_task(f"Naming {count} objects", total=total)
            cloud = points.xyz, rgb, carry_objects(objects, points), count
            naming = self.namer(*cloud, names, views, lambda done: bar.advance(task, done))
            bar.update(task, completed=total)
        if naming.point_label is None:
            return naming
        return replace(naming, point_label=points.to_file(naming.point_label))

    def _key(self, points: Conditioned, objects: Segmentation, views: list[View]) -> str:
        settings = __version__, self.namer.encoder.fingerprint, self.namer.encoder.image_size
        scan, frame = points.scan, np.round([points.frame.unit, *points.frame.up], 9).tolist()
        digest = hashlib.sha256(repr([settings, self.namer.views, frame]).encode())
        cameras = (np.append(view.camera.pose, view.camera.intrinsics) for view in views)
        for array in (scan.xyz, scan.appearance(), scan.faces, objects.instance, *cameras):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        for file in (file for view in views for file in view.files):
            digest.update(repr([file.stat().st_size, file.stat().st_mtime_ns]).encode())
        return digest.hexdigest()


def _scored(naming: Naming, objects: Segmentation) -> Naming:
    """Keep the scores that the objects had before any naming."""
    return replace(
        naming, mask_score=objects.naming.mask_score if objects.naming else objects.score
    )


def _named(objects: Segmentation, naming: Naming, names: tuple[str, ...]) -> Segmentation:
    score = naming.confidence * (1 if naming.mask_score is None else naming.mask_score)
    if objects.confirmed is not None:  # The user has not seen these names.
        objects = replace(objects, confirmed=np.zeros(len(objects), bool))
    return replace(objects, label=naming.label, score=score, classes=names, naming=naming)
