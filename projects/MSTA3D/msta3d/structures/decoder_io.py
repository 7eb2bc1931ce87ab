"""What the decoder reads and what it returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True, eq=False)
class Padded:
    """Rows of scenes of unequal size, padded to the longest.

    Attributes:
        values: The rows, (B, S, C). Those past a scene's size mean nothing.
        sizes: The number of real rows in each scene.
        xyz: Where each row lies, in metres, (B, S, 3), or None.
    """

    values: Tensor
    sizes: list[int]
    xyz: Tensor | None = None

    @classmethod
    def pad(cls, scenes: list[Tensor], xyz: list[Tensor] | None = None) -> "Padded":
        """Stack scenes, each (S_b, C), and their positions, each (S_b, 3)."""
        sizes = [len(rows) for rows in scenes]
        positions = pad_sequence(xyz, batch_first=True) if xyz else None
        return cls(pad_sequence(scenes, batch_first=True), sizes, positions)

    @cached_property
    def valid(self) -> Tensor:
        """Which rows are real, (B, S) bool."""
        valid = torch.arange(self.values.shape[1]) < torch.tensor(self.sizes)[:, None]
        return valid.to(self.values.device, non_blocking=True)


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
        fields = {name: value[index] for name, value in self._tensors().items()}
        return self._unpad(fields, 0, index, num_superpoints)

    def _unpad(self, fields: dict, axis: int, index: int, num_superpoints: int) -> "DecoderOutput":
        """Build scene `index` from its padded `fields`, whose queries run along `axis`."""
        seeds = self.seeds and self.seeds.scene(index, num_superpoints)
        queries = (*[slice(None)] * axis, slice(seeds.counts[0] if seeds else None))
        fields["mask_logits"] = fields["mask_logits"][..., :num_superpoints]
        return DecoderOutput(**{n: v[queries].float() for n, v in fields.items()}, seeds=seeds)

    @staticmethod
    def stack(outputs: list["DecoderOutput"], axis: int = 0) -> "DecoderOutput":
        """Stack T predictions along a new axis."""
        names = outputs[0]._tensors()
        fields: dict = {n: torch.stack([getattr(o, n) for o in outputs], axis) for n in names}
        return replace(outputs[0], **fields)

    @staticmethod
    def by_scene(outputs: list["DecoderOutput"], sizes: list[int]) -> list["DecoderOutput"]:
        """Return each scene as `scene` does, with its T predictions along the leading axis.

        `sizes` are the scenes' numbers of superpoints. The number of calls does not grow with T.
        """
        stacked = DecoderOutput.stack(outputs, 1)
        fields = {name: value.unbind() for name, value in stacked._tensors().items()}
        return [
            stacked._unpad({name: scenes[index] for name, scenes in fields.items()}, 1, index, size)
            for index, size in enumerate(sizes)
        ]
