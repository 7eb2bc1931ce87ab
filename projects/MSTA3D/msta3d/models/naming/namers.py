"""Two ways from pictures of objects to their names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import MODELS
from torch import Tensor
from torch.nn import functional

from msta3d.models.catseg.encoder import DEFAULT_ENCODER, ImageTextEncoder
from msta3d.models.catseg.loading import load_catseg
from msta3d.models.naming.name_odds import give_names
from msta3d.rendering.photo_shots import photo_shots
from msta3d.rendering.rendered_shots import rendered_shots
from msta3d.rendering.splatting import fit_surfels, thin_objects
from msta3d.rendering.viewpoints import AZIMUTHS
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.views import Shot, View

BATCH = 16


@MODELS.register_module()
class CropNamer:
    """Pictures an object by the mean of its image vectors, each pooled over its own patches.

    Args:
        encoder: The name or folder of an `ImageTextEncoder`, or one that is built.
        views: The most pictures of an object.
    """

    def __init__(self, encoder: str | ImageTextEncoder | None = None, views: int = 1) -> None:
        if not 1 <= views <= AZIMUTHS:
            raise InputError(f"--views {views}: give a number from 1 to {AZIMUTHS}")
        if not isinstance(encoder, ImageTextEncoder):
            encoder = ImageTextEncoder(encoder or DEFAULT_ENCODER)
        self.encoder, self.views = encoder, views

    def to(self, device: Any) -> "CropNamer":
        """Move to a device. A namer is no module, so that no checkpoint holds it."""
        self.encoder.to(device)
        return self

    @torch.no_grad()
    def __call__(
        self,
        xyz: np.ndarray,
        rgb: np.ndarray | None,
        instance: np.ndarray,
        known: Naming,
        names: Sequence[str],
        photos: Sequence[View] = (),
        advance: Callable[[int], Any] = int,
    ) -> Naming:
        """Name the objects of a scan.

        Args:
            xyz: Finite positions in metres with z up, near the origin, (N, 3).
            rgb: Colours from 0 to 255, (N, 3), or None.
            instance: Each point's object, (N,), in [0, I), or -1 for none.
            known: Their sizes, and their shapes if those are to count.
            names: K names, or none if only the vectors are wanted.
            photos: Views posed in the frame of `xyz`. Without any, views are rendered.
            advance: Is told the number of pictures after each batch of them.
        """
        size = self.encoder.image_size
        xyz, rgb, instance, rows = thin_objects(xyz, rgb, instance)
        surfels = fit_surfels(xyz, rgb, instance)
        shots = (
            photo_shots(surfels, photos, self.views, size)
            if photos
            else rendered_shots(surfels, self.views, size)
        )

        def batches() -> Iterator[list[Shot]]:
            while batch := list(islice(shots, BATCH)):
                yield batch
                advance(len(batch))

        naming = self._look(batches(), instance, known, names)
        if naming.point_label is None:
            return naming
        return replace(naming, point_label=naming.point_label[rows])

    def check(self, naming: Naming) -> None:
        """Refuse vectors that another model made."""
        if naming.fingerprint != self.encoder.fingerprint:
            raise InputError(
                f"{self.encoder.name} has other weights than the {naming.encoder} that made the "
                "vectors; name the scan again"
            )

    def _look(
        self,
        batches: Iterator[list[Shot]],
        instance: np.ndarray,
        known: Naming,
        names: Sequence[str],
    ) -> Naming:
        sums = self.encoder.mean.new_zeros(len(known.label), self.encoder.out_channels)
        for batch in batches:
            owners, images, masks = self._tensors(batch)
            sums.index_add_(0, owners, self.encoder.encode_images(images, masks))
        return self._naming(known, sums, names)

    def _tensors(self, batch: list[Shot]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        return (
            torch.tensor([shot.instance for shot in batch], device=self.encoder.mean.device),
            [torch.from_numpy(shot.image).permute(2, 0, 1) for shot in batch],
            [torch.from_numpy(shot.mask) for shot in batch],
        )

    def _naming(self, known: Naming, sums: Tensor, names: Sequence[str]) -> Naming:
        vectors, encoder = functional.normalize(sums).cpu().numpy(), self.encoder
        known = replace(
            known, vectors=vectors, encoder=encoder.name, fingerprint=encoder.fingerprint
        )
        return give_names(known, names, encoder) if names else known


@MODELS.register_module()
class DenseNamer(CropNamer):
    """Names an object by the mean of `CATSeg`'s logits at its visible points, in all its views.

    Every visible point also gets a name of its own, from the view that is surest of one. The
    vectors, and the probability that any name fits, are `CropNamer`'s.

    Args:
        checkpoint: A trained `CATSeg`. Without one, the logits are the raw cosines.
        encoder: As for `load_catseg`.
        views: The most pictures of an object.
    """

    def __init__(
        self, checkpoint: str | None = None, encoder: str | None = None, views: int = 3
    ) -> None:
        self.catseg = load_catseg(checkpoint, encoder)
        own = self.catseg.encoder
        # Stored vectors have to be the published model's, whose text tower will search them.
        super().__init__(own.name if own.finetune else own, views)

    def to(self, device: Any) -> "CropNamer":
        self.catseg.to(device)
        return super().to(device)

    def _look(
        self,
        batches: Iterator[list[Shot]],
        instance: np.ndarray,
        known: Naming,
        names: Sequence[str],
    ) -> Naming:
        if not names:
            return super()._look(batches, instance, known, names)
        encoder, count = self.catseg.encoder, len(known.label)
        text = encoder.encode_names(names)
        sums, logits = text.new_zeros(count, text.shape[1]), text.new_zeros(count, len(names))
        samples = text.new_zeros(count, 1)
        best, point_label = np.full(len(instance), -np.inf), np.full(len(instance), -1, np.int32)
        for batch in batches:
            owners, images, masks = self._tensors(batch)
            features = encoder(images, masks)
            same = encoder is self.encoder
            vectors = features.vectors if same else self.encoder.encode_images(images, masks)
            sums.index_add_(0, owners, vectors)
            for index, shot in enumerate(batch):
                maps = self.catseg.logits(features, index, text)[None]
                places = text.new_tensor(shot.pixels)[None, None]
                at = functional.grid_sample(maps, places, "bilinear", "border", False)[0, :, 0]
                own = at[:, torch.from_numpy(instance[shot.rows] == shot.instance)]
                logits[shot.instance] += own.sum(1)
                samples[shot.instance] += own.shape[1]
                peak, label = (values.cpu().numpy() for values in at.max(0))
                surer = peak > best[shot.rows]
                best[shot.rows[surer]], point_label[shot.rows[surer]] = peak[surer], label[surer]
        naming = self._naming(known, sums, names)
        fits, shares = naming.probs.max(1), (logits / samples.clamp(min=1)).softmax(1).cpu().numpy()
        label = np.where(naming.label >= 0, shares.argmax(1), -1)
        return replace(
            naming,
            label=np.where(naming.seen, label, naming.label),
            probs=np.where(naming.seen[:, None], fits[:, None] * shares, naming.probs),
            point_label=point_label,
        )
