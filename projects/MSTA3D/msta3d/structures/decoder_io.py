"""What the decoder reads and what it returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Borders(NamedTuple):
    """E pairs of a batch's superpoints, (2, E), and logits for each being one thing, (E,)."""

    pairs: Tensor
    logits: Tensor


@dataclass(frozen=True, eq=False)
class Padded:
    """Rows of scenes of unequal size, padded to the longest.

    Attributes:
        values: The rows, (B, S, C). Those past a scene's size mean nothing.
        sizes: The number of real rows in each scene.
        xyz: Where each row lies, in metres, (B, S, 3), or None.
        borders: What a pooling's own `loss` takes, if it has one and is in training.
    """

    values: Tensor
    sizes: list[int]
    xyz: Tensor | None = None
    borders: Borders | None = None

    @classmethod
    def pad(cls, scenes: list[Tensor], xyz: list[Tensor] | None = None) -> "Padded":
        """Stack scenes, each (S_b, C), and their positions, each (S_b, 3)."""
        sizes = [len(rows) for rows in scenes]
        positions = pad_sequence(xyz, batch_first=True) if xyz else None
        return cls(pad_sequence(scenes, batch_first=True), sizes, positions)

    def scene(self, index: int) -> "Padded":
        """Return a batch of one of the scenes, in float32 and without padding."""
        rows = slice(index, index + 1), slice(self.sizes[index])
        xyz = None if self.xyz is None else self.xyz[rows]
        return Padded(self.values[rows].float(), [self.sizes[index]], xyz)

    @cached_property
    def valid(self) -> Tensor:
        """Which rows are real, (B, S) bool."""
        valid = torch.arange(self.values.shape[1]) < torch.tensor(self.sizes)[:, None]
        # On MPS, a late copy may read freed memory.
        return valid.to(self.values.device, non_blocking=not self.values.is_mps)


@dataclass(frozen=True, eq=False)
class Seeds:
    """The fine superpoints that seeded queries start from, and what they were chosen by.

    Attributes:
        superpoints: Each query's superpoint, (B, Q).
        counts: The number of real queries in each scene.
        centers: The centre of each superpoint's object, as predicted, (B, S, 3).
        cls_logits: Each superpoint's class logits, (B, S, K + 1), or None.
        on_host: `superpoints` as they were chosen, to read without waiting for a GPU, or None.
    """

    superpoints: Tensor
    counts: list[int]
    centers: Tensor
    cls_logits: Tensor | None
    on_host: Tensor | None = None

    def pick(self, values: Tensor) -> Tensor:
        """Return the rows (B, Q, C) of `values` (B, S, C) at the queries' superpoints."""
        return values.gather(1, self.superpoints[..., None].expand(-1, -1, values.shape[-1]))

    def scene(self, index: int, num_superpoints: int) -> "Seeds":
        """Return one scene, without the leading axis and without padding."""
        count, rows = self.counts[index], (index, slice(num_superpoints))
        logits = None if self.cls_logits is None else self.cls_logits[rows].float()
        on_host = None if self.on_host is None else self.on_host[index, :count]
        return Seeds(self.superpoints[index, :count], [count], self.centers[rows], logits, on_host)


@dataclass(frozen=True, eq=False)
class Positions:
    """Where the inputs of a decoder layer lie, in metres in the frame of the model's input.

    Attributes:
        tokens: For each scale, its superpoints' means, (B, S, 3); None if the model gives none.
        seeds: The positions of the queries' seeds, (B, Q, 3); None without a seeder.
        boxes: The corners that the queries predict before this layer, (B, Q, 6), or None.
        queries: Each query's seed, or else the centre of its box, (B, Q, 3), or None.
    """

    tokens: list[Tensor | None]
    seeds: Tensor | None
    boxes: Tensor | None

    @property
    def queries(self) -> Tensor | None:
        """Each query's seed, or else the centre of its box, (B, Q, 3), without a gradient."""
        if self.seeds is not None or self.boxes is None:
            return self.seeds
        return self.boxes.detach().unflatten(-1, (2, 3)).mean(-2)


@dataclass(frozen=True, eq=False)
class DecoderOutput:
    """One prediction. The leading axis is the scenes B, unless a method says otherwise.

    Attributes:
        cls_logits: Class logits, (B, Q, K + 1). The last class is "no object".
        mask_logits: Logits over the fine superpoints, (B, Q, S).
        mask_scores: Predicted mask IoU, unbounded, (B, Q).
        boxes: Minimum and maximum corners in metres, (B, Q, 6), or None.
        box_scores: Predicted box IoU, unbounded, (B, Q), or None.
        seeds: Where the queries started, the same in all predictions; None for learned queries.
        queries: What the heads read, (B, Q, D), or None.
    """

    cls_logits: Tensor
    mask_logits: Tensor
    mask_scores: Tensor
    boxes: Tensor | None = None
    box_scores: Tensor | None = None
    seeds: Seeds | None = None
    queries: Tensor | None = None

    def _tensors(self) -> dict:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def scene(self, index: int, num_superpoints: int) -> "DecoderOutput":
        """Return one scene in float32, without the leading axis and without padding."""
        seeds = self.seeds and self.seeds.scene(index, num_superpoints)
        queries = slice(seeds.counts[0] if seeds else None)
        fields = {name: value[index, queries].float() for name, value in self._tensors().items()}
        fields["mask_logits"] = fields["mask_logits"][:, :num_superpoints]
        return DecoderOutput(**fields, seeds=seeds)

    @staticmethod
    def stack(outputs: list["DecoderOutput"]) -> "DecoderOutput":
        """Stack T predictions along a new leading axis."""
        first = outputs[0]
        fields: dict = {n: torch.stack([getattr(o, n) for o in outputs]) for n in first._tensors()}
        return replace(first, **fields)

    @staticmethod
    def by_scene(outputs: list["DecoderOutput"], sizes: list[int]) -> list["DecoderOutput"]:
        """Return the `stack` of each `scene`, of `sizes` superpoints, in far fewer calls."""
        first, scenes = outputs[0], []
        names = [name for name in first._tensors() if name != "mask_logits"]
        small = {n: torch.stack([getattr(o, n) for o in outputs], 1).unbind() for n in names}
        # The masks are large, so their padding goes before they are copied.
        masks = zip(*(output.mask_logits.unbind() for output in outputs), strict=True)
        for index, (size, layers) in enumerate(zip(sizes, masks, strict=True)):
            seeds = first.seeds and first.seeds.scene(index, size)
            queries = slice(seeds.counts[0] if seeds else None)
            fields = {name: values[index][:, queries].float() for name, values in small.items()}
            logits = torch.stack([layer[queries, :size] for layer in layers]).float()
            scenes.append(DecoderOutput(mask_logits=logits, seeds=seeds, **fields))
        return scenes
