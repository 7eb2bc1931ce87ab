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
from msta3d.apis.load_model import usable_device
from msta3d.fileio.names import read_names
from msta3d.fileio.posed_photos import read_views
from msta3d.geometry.conditioning import Conditioned, condition
from msta3d.geometry.given_objects import carry_objects, objects_from_ids
from msta3d.geometry.upright import turn_up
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
        self.dense, self.show_progress, chosen = (
            namer == "dense",
            show_progress,
            usable_device(device),
        )
        self.namer = DenseNamer(catseg, encoder, views) if self.dense else CropNamer(encoder, views)
        self.namer.to(chosen)

    def __call__(
        self,
        scan: Scan,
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
        if not isinstance(objects, Segmentation):
            objects = objects_from_ids(scan, objects)
        elif objects.ids is None or objects.naming:  # These know the frame they were found in.
            stated = scan.unit and scan.unit[0] == objects.unit
            unit, up = unit or (None if stated else objects.unit), objects.up if up is None else up
        if len(objects) > MAX_OBJECTS:
            raise InputError(
                f"{title}: {len(objects):,} objects, over the limit of {MAX_OBJECTS:,}"
            )
        try:
            points = condition(scan, title, unit, up)
            objects = replace(objects, unit=points.unit, up=points.up)
            key = self._key(scan, objects, views)
            for naming in earlier:
                if naming.key == key and not self.dense:
                    return self.rename(replace(objects, naming=_scored(naming, objects)), names)
            if points.rgb is not None and (points.rgb == points.rgb[0]).all():
                points.rgb = None  # Scanners without a camera may write black or white.
            if points.rgb is None and not views:
                message = "it has no colours, so objects are named by shape alone, and less well"
                warnings.warn(f"{title}: {message}", stacklevel=1)
            scale = np.array(scan.unit if unit is None and scan.unit else points.unit)
            views = [_moved(view, points, scale) for view in views]
            instance = carry_objects(scan, objects, points, title)
            naming = self._look(points, instance, len(objects), names, views)
        except InputError as error:
            raise InputError(f"{title}: {error}") from error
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
        self,
        points: Conditioned,
        instance: np.ndarray,
        count: int,
        names: Sequence[str],
        views: list[View],
    ) -> Naming:
        with Progress(console=Console(stderr=True), disable=not self.show_progress) as bar:
            total = count * self.namer.views
            task = bar.add_task(f"Naming {count} objects", total=total)
            cloud = points.xyz, points.rgb, instance, count
            naming = self.namer(*cloud, names, views, lambda done: bar.advance(task, done))
            bar.update(task, completed=total)
        if naming.point_label is None:
            return naming
        return replace(naming, point_label=np.append(naming.point_label, np.int32(-1))[points.rows])

    def _key(self, scan: Scan, objects: Segmentation, views: list[View]) -> str:
        settings = __version__, self.namer.encoder.fingerprint, self.namer.encoder.image_size
        frame = np.round([objects.unit, *objects.up], 9).tolist()
        digest = hashlib.sha256(repr([settings, self.namer.views, frame]).encode())
        cameras = (np.append(view.camera.pose, view.camera.intrinsics) for view in views)
        for array in (scan.xyz, scan.rgb, scan.faces, objects.instance, *cameras):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        for file in (file for view in views for file in view.files):
            digest.update(repr([file.stat().st_size, file.stat().st_mtime_ns]).encode())
        return digest.hexdigest()


def _moved(view: View, points: Conditioned, scale: np.ndarray) -> View:
    """Carry a pose from the file's frame and unit to those of the conditioned points."""
    turn, pose = turn_up(np.array(points.up)), view.camera.pose.copy()
    pose[:3, 3] *= scale
    pose[:3] = turn @ pose[:3]
    pose[:3, 3] -= points.origin
    return replace(view, camera=replace(view.camera, pose=pose))


def _scored(naming: Naming, objects: Segmentation) -> Naming:
    """Keep the scores that the objects had before any naming."""
    return replace(
        naming, mask_score=objects.naming.mask_score if objects.naming else objects.score
    )


def _named(objects: Segmentation, naming: Naming, names: tuple[str, ...]) -> Segmentation:
    score = naming.confidence * (1 if naming.mask_score is None else naming.mask_score)
    return replace(objects, label=naming.label, score=score, classes=names, naming=naming)
