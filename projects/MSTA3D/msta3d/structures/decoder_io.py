"""What the decoder reads and what it returns."""

from dataclasses import dataclass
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
    """

    values: Tensor
    sizes: list[int]

    @classmethod
    def pad(cls, scenes: list[Tensor]) -> "Padded":
        """Stack scenes, each (S_b, C)."""
        return cls(pad_sequence(scenes, batch_first=True), [len(rows) for rows in scenes])

    @cached_property
    def valid(self) -> Tensor:
        """Which rows are real, (B, S) bool."""
        valid = torch.arange(self.values.shape[1]) < torch.tensor(self.sizes)[:, None]
        return valid.to(self.values.device, non_blocking=True)


@dataclass(frozen=True, eq=False)
class DecoderOutput:
    """One prediction. The leading axis is the scenes B, unless a method says otherwise.

    Attributes:
        cls_logits: Class logits, (B, Q, K + 1). The last class is "no object".
        mask_logits: Logits over the fine superpoints, (B, Q, S).
        mask_scores: Predicted mask IoU, unbounded, (B, Q).
        boxes: Minimum and maximum corners in metres, (B, Q, 6), or None.
        box_scores: Predicted box IoU, unbounded, (B, Q), or None.
    """

    cls_logits: Tensor
    mask_logits: Tensor
    mask_scores: Tensor
    boxes: Tensor | None = None
    box_scores: Tensor | None = None

    def _present(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def float(self) -> "DecoderOutput":
        """Return the same in float32."""
        return DecoderOutput(**{name: value.float() for name, value in self._present().items()})

    def scene(self, index: int, num_superpoints: int) -> "DecoderOutput":
        """Return one scene, without the leading axis and without padding."""
        fields = {name: value[index] for name, value in self._present().items()}
        fields["mask_logits"] = fields["mask_logits"][:, :num_superpoints]
        return DecoderOutput(**fields)

    @classmethod
    def stack(cls, outputs: list["DecoderOutput"]) -> "DecoderOutput":
        """Stack T predictions along a new leading axis."""
        names = outputs[0]._present()
        return cls(**{name: torch.stack([getattr(o, name) for o in outputs]) for name in names})
