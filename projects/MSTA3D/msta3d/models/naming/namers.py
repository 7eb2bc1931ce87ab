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
from msta3d.rendering.photo_shots import photo_shots
from msta3d.rendering.rendered_shots import rendered_shots
from msta3d.rendering.splatting import fit_surfels, thin_objects
from msta3d.rendering.viewpoints import AZIMUTHS
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set
from msta3d.structures.naming import Naming
from msta3d.structures.views import Shot, View

BATCH = 6
# No name fits if the best one's logit lies so far below that of an everyday word.
LEAD = 5.0


@MODELS.register_module()
class CropNamer:
    """Names an object by the mean of its image vectors, each pooled over its own patches.

    Args:
        encoder: The name or folder of an `ImageTextEncoder`, or one that is built.
        views: The most pictures of an object.
    """

    def __init__(self, encoder: str | ImageTextEncoder | None = None, views: int = 3) -> None:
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
        count: int,
        names: Sequence[str],
        photos: Sequence[View] = (),
        advance: Callable[[int], Any] = int,
    ) -> Naming:
        """Name the objects of a scan.

        Args:
            xyz: Finite positions in metres with z up, near the origin, (N, 3).
            rgb: Colours from 0 to 255, (N, 3), or None.
            instance: Each point's object, (N,), in [0, I), or -1 for none.
            count: I.
            names: K names.
            photos: Views posed in the frame of `xyz`. Without any, views are rendered.
            advance: Is told the number of pictures after each batch of them.
        """
        text, size = self.encoder.encode_names(names), self.encoder.image_size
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

        naming = self._look(batches(), instance, count, names, text)
        if naming.point_label is None:
            return naming
        return replace(naming, point_label=naming.point_label[rows])

    @torch.no_grad()
    def rename(self, naming: Naming, names: Sequence[str]) -> Naming:
        """Give other names by the vectors alone, at the cost of one text pass."""
        self.check(naming)
        text = self.encoder.encode_names(names)
        vectors, rival = (text.new_tensor(values) for values in (naming.vectors, naming.rival))
        return replace(naming, **self._decide(vectors, rival, text), point_label=None)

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
        count: int,
        names: Sequence[str],
        text: Tensor,
    ) -> Naming:
        sums = text.new_zeros(count, text.shape[1])
        for batch in batches:
            owners, images, masks = self._tensors(batch)
            sums.index_add_(0, owners, self.encoder.encode_images(images, masks))
        return self._naming(sums, text)

    def _tensors(self, batch: list[Shot]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        return (
            torch.tensor([shot.instance for shot in batch], device=self.encoder.mean.device),
            [torch.from_numpy(shot.image).permute(2, 0, 1) for shot in batch],
            [torch.from_numpy(shot.mask) for shot in batch],
        )

    def _naming(self, sums: Tensor, text: Tensor, logits: Tensor | None = None) -> Naming:
        vectors = functional.normalize(sums)
        everyday = ("wall", "floor", *label_set("scannet200").groups["head"])
        rival = (vectors @ self.encoder.encode_names(everyday).T).amax(1)
        return Naming(
            **self._decide(vectors, rival, text, logits),
            vectors=vectors.cpu().numpy(),
            rival=rival.cpu().numpy(),
            encoder=self.encoder.name,
            fingerprint=self.encoder.fingerprint,
        )

    def _decide(
        self, vectors: Tensor, rival: Tensor, text: Tensor, logits: Tensor | None = None
    ) -> dict[str, Any]:
        """Return `label` and `probs`, from `logits` (I, K) or else from the vectors."""
        seen, own = vectors.any(1), self.encoder.scale * vectors @ text.T
        fits = seen & (own.amax(1) > self.encoder.scale * rival - LEAD)
        probs = (own if logits is None else logits).softmax(1) * seen[:, None]
        label = torch.where(fits, probs.argmax(1), -1)
        return dict(label=label.cpu().numpy(), probs=probs.cpu().numpy())


@MODELS.register_module()
class DenseNamer(CropNamer):
    """Names an object by the mean of `CATSeg`'s logits at its visible points, in all its views.

    Every visible point also gets a name of its own, from the view that is surest of one. The
    vectors, and whether any name fits, are `CropNamer`'s.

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
        count: int,
        names: Sequence[str],
        text: Tensor,
    ) -> Naming:
        encoder = self.catseg.encoder
        own_text = encoder.encode_names(names)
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
                maps = self.catseg.logits(features, index, own_text)[None]
                places = text.new_tensor(shot.pixels)[None, None]
                at = functional.grid_sample(maps, places, "bilinear", "border", False)[0, :, 0]
                own = at[:, torch.from_numpy(instance[shot.rows] == shot.instance)]
                logits[shot.instance] += own.sum(1)
                samples[shot.instance] += own.shape[1]
                peak, label = (values.cpu().numpy() for values in at.max(0))
                surer = peak > best[shot.rows]
                best[shot.rows[surer]], point_label[shot.rows[surer]] = peak[surer], label[surer]
        naming = self._naming(sums, text, logits / samples.clamp(min=1))
        return replace(naming, point_label=point_label)
