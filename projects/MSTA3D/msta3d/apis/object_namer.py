"""Naming a scan's objects, and searching them, from Python."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from msta3d import __version__
from msta3d.apis.earlier_results import encoder_of
from msta3d.apis.load_model import load_model
from msta3d.apis.scans import blaming, open_scan
from msta3d.apis.shapes import read_shapes
from msta3d.fileio.names import read_names
from msta3d.fileio.posed_photos import read_views
from msta3d.geometry.conditioning import Conditioned
from msta3d.geometry.given_objects import carry_objects, objects_from_ids
from msta3d.geometry.sizes import measure_objects
from msta3d.kernels.devices import usable_device
from msta3d.language.parsing import parse
from msta3d.models.naming.evidence import measure_extents
from msta3d.models.naming.name_odds import give_names, name_probabilities, needs_pictures
from msta3d.models.naming.namers import CropNamer, DenseNamer
from msta3d.structures.errors import InputError, some
from msta3d.structures.kinds import kind_of
from msta3d.structures.label_sets import semantic_classes
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.views import View

MAX_OBJECTS = 10_000
Names = str | os.PathLike | Sequence[str]


class ObjectNamer:
    """Names objects with any words, by their shape, their size and pictures of them.

    Args:
        encoder: A SigLIP or CLIP model, by name or folder.
        namer: "crops" or "dense". By default the first, unless there is a `catseg`.
        catseg: A checkpoint of `CATSeg`, for the dense namer.
        views: The most pictures of an object: by default 1, and 3 for the dense namer. With 0, no
            encoder is loaded, and only the names of known kinds are given.
        device: By default a CUDA device if there is one.
        show_progress: Whether to show a progress bar.
    """

    def __init__(
        self,
        encoder: str | None = None,
        namer: str | None = None,
        catseg: str | None = None,
        views: int | None = None,
        device: str | None = None,
        show_progress: bool = False,
    ) -> None:
        namer = namer or ("dense" if catseg else "crops")
        if namer != "dense" and (namer != "crops" or catseg):
            raise InputError(f"--namer {namer}: give crops or dense; only dense takes --catseg")
        self.dense, self.show_progress = namer == "dense", show_progress
        self.device, self.namer = usable_device(device), None
        views = (3 if self.dense else 1) if views is None else views
        if views or self.dense:
            built = DenseNamer(catseg, encoder, views) if self.dense else CropNamer(encoder, views)
            self.namer = built.to(self.device)
        self.encoder = self.namer.encoder if self.namer else None

    @cached_property
    def model(self) -> Any:
        """What judges shapes: the starter, unless you set another with a `SemanticHead`."""
        return load_model(device=self.device)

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
        names = read_names(names)
        if self.encoder:
            self.encoder.encode_names(names)  # A name that it cannot read is refused at once.
        points, objects = self._open(scan, objects, unit, up, title)
        views = self._views(photos)
        key = self._key(points, objects, views)
        for naming in earlier:
            if naming.key == key and not self.dense:
                return self.rename(replace(objects, naming=_scored(naming, objects)), names)
        instance = carry_objects(objects, points)
        known = replace(
            Naming.of_extents(np.zeros((len(objects), 4))),
            **self._forms(points, instance, len(objects)),
        )
        naming = self.picture(points, instance, _scored(known, objects), names, views)
        return _named(objects, replace(naming, key=key), names)

    def rename(self, named: Segmentation, names: Names, scan: Scan | None = None) -> Segmentation:
        """Give named objects other names without looking again, at the cost of one text pass.

        Given their `scan`, sizes and shapes are found anew if they are missing or were edited.
        """
        if not (naming := named.naming):
            raise InputError("these objects have no vectors yet; name them first")
        if scan is not None and (naming.extent is None or named.confirmed is not None):
            points, named = self._open(scan, named)
            naming = replace(
                naming, **self._forms(points, carry_objects(named, points), len(named))
            )
        names = read_names(names)
        self._check_nameable(naming, names)
        return _named(named, give_names(self._checked(naming), names, self.encoder), names)

    def search(self, naming: Naming, text: str) -> np.ndarray:
        """Return the probability that each object is what a description names, (I,)."""
        targets = [parse(part).target for part in text.split(" or ")]
        said = {" ".join([*target.colours, target.phrase]).strip() for target in targets}
        self._check_nameable(naming, phrases := sorted(phrase or "thing" for phrase in said))
        return name_probabilities(self._checked(naming), phrases, self.encoder).max(1)

    def _forms(self, points: Conditioned, instance: np.ndarray, count: int) -> dict:
        """Return what a `Naming` has of the sizes and shapes of the objects of M points, (M,)."""
        with blaming(points.name):
            return dict(
                extent=measure_extents(points.xyz, points.height, instance, count),
                shape=read_shapes(self.model, points, instance, count),
                shape_classes=np.array(semantic_classes(self.model.dataset_meta["classes"])),
            )

    @staticmethod
    def _check_nameable(naming: Naming, names: Sequence[str]) -> None:
        """Without pictures, warn of the names that can never be given."""
        lost = [name for name in names if kind_of(name)[0] < 0 and needs_pictures(name, naming)]
        if lost and not naming.vectors.shape[1]:
            message = f"only pictures can tell {some(lost)}; name the objects without --views 0"
            warnings.warn(message, stacklevel=1)

    def _checked(self, naming: Naming) -> Naming:
        if self.namer and naming.vectors.shape[1]:
            self.namer.check(naming)
        return naming

    def _views(self, photos: str | os.PathLike | None) -> list[View]:
        if photos and not self.namer:
            raise InputError("--photos does not go with --views 0")
        return read_views(photos) if photos else []

    def _open(
        self,
        scan: Scan | Conditioned,
        objects: Segmentation | np.ndarray,
        unit: str | float | None = None,
        up: str | Sequence[float] | None = None,
        title: str = "the scan",
    ) -> tuple[Conditioned, Segmentation]:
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
        return points, measure_objects(replace(objects, frame=points.frame), given, points.frame)

    def picture(
        self,
        points: Conditioned,
        instance: np.ndarray,
        known: Naming,
        names: Sequence[str] = (),
        views: Sequence[View] = (),
    ) -> Naming:
        """Add pictures and any names to what is `known` of the objects of M points, (M,)."""
        count = len(known.label)
        if not self.namer:
            self._check_nameable(known, names)
            return give_names(known, names) if names else known
        rgb = points.shown_colours(bool(views))
        if rgb is None and not views:
            message = "it has no colours, so the pictures show only shapes"
            warnings.warn(f"{points.name}: {message}", stacklevel=1)
        views = [view.moved(points.frame.pose_to_model) for view in views]
        bar = Progress(console=Console(stderr=True), disable=not self.show_progress)
        with blaming(points.name), bar:
            total = count * self.namer.views
            task = bar.add_task(f"Naming {count} objects", total=total)
            cloud = points.xyz, rgb, instance, known
            naming = self.namer(*cloud, names, views, lambda done: bar.advance(task, done))
            bar.update(task, completed=total)
        if naming.point_label is None:
            return naming
        return replace(naming, point_label=points.to_file(naming.point_label))

    def _key(self, points: Conditioned, objects: Segmentation, views: list[View]) -> str:
        encoder, namer = self.encoder, self.namer
        settings = encoder and namer and (encoder.fingerprint, encoder.image_size, namer.views)
        scan, frame = points.scan, np.round([points.frame.unit, *points.frame.up], 9).tolist()
        digest = hashlib.sha256(repr([__version__, settings, frame]).encode())
        cameras = (np.append(view.camera.pose, view.camera.intrinsics) for view in views)
        for array in (scan.xyz, scan.appearance(), scan.faces, objects.instance, *cameras):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        for file in (file for view in views for file in view.files):
            digest.update(repr([file.stat().st_size, file.stat().st_mtime_ns]).encode())
        return digest.hexdigest()


def namer_of(naming: Naming, encoder: str | None, device: str | None) -> ObjectNamer:
    """Return a namer for stored objects, with the encoder that pictured them, if any did."""
    if not naming.vectors.shape[1]:
        return ObjectNamer(views=0, device=device)
    return ObjectNamer(encoder or encoder_of(naming), device=device)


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
