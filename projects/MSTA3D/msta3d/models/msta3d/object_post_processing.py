from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from mmdet3d.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.models.msta3d.post_processing import TopKPostProcessor
from msta3d.structures.decoder_io import DecoderOutput
from msta3d.structures.errors import InputError
from msta3d.structures.trust import trusted


@TASK_UTILS.register_module()
@trusted()
class ObjectPostProcessor(TopKPostProcessor):
    """Scores a query by how surely it is any object, for a model whose last class is "object".

    Doubt about the class costs no score. It costs the name: the label is then the last class.

    Args:
        named: The labels that may be given at all.
        name_thr: The least share of the classes' probability at which one is given, for all of
            them or for each.
        background_thr: A superpoint that the seeder takes for no object with a greater
            probability joins no mask. Prompts use this; unprompted, a `SemanticHead` does better.
        taught: Further labels, which fine-tuning has taught. They are given at over half.
        **kwargs: As for `TopKPostProcessor`.
    """

    def __init__(
        self,
        named: Sequence[int] = (),
        name_thr: float | Sequence[float] = 0.9,
        background_thr: float = 1.0,
        taught: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(name_thr, Sequence) and len(name_thr) != len(named):
            raise ValueError(f"name_thr has {len(name_thr)} values for {len(named)} named labels")
        self.named, self.name_thr, self.background_thr = list(named), name_thr, background_thr
        self.taught = list(taught)

    def trimmed(self, scene: DecoderOutput) -> DecoderOutput:
        """Return a prediction whose masks leave out the likely background."""
        if scene.seeds is None or scene.seeds.cls_logits is None:
            return scene
        background = scene.seeds.cls_logits.softmax(1)[:, -1] > self.background_thr
        return replace(scene, mask_logits=scene.mask_logits.masked_fill(background, -torch.inf))

    def name(self, cls_logits: Tensor) -> Tensor:
        """Return each query's class, (Q,), where it is sure and may be given; else the last."""
        if (label := max(self.named, default=0)) >= (count := cls_logits.shape[1] - 1):
            raise InputError(
                f"post_processor.named has the label {label}, and the model has {count} classes"
            )
        shares, labels = cls_logits[:, :-1].softmax(1).max(1)
        least = shares.new_full(cls_logits.shape[1:], torch.inf)
        least[self.named] = shares.new_tensor(self.name_thr)
        least[self.taught] = 0.501  # An untrained class shares its part equally with "object".
        return labels.where(shares >= least[labels], cls_logits.shape[1] - 2)

    def __call__(self, scene: DecoderOutput, superpoints: Tensor) -> InstanceData:
        """As `TopKPostProcessor`, with at most one object for each query."""
        classes, nothing = scene.cls_logits[:, :-1], scene.cls_logits[:, -1:]
        merged = torch.full_like(classes, -torch.inf).scatter_(
            1, self.name(scene.cls_logits)[:, None], classes.logsumexp(1, keepdim=True)
        )
        scene = replace(
            self.trimmed(scene),
            cls_logits=torch.cat([merged, nothing], 1),
            mask_scores=scene.mask_scores.clamp(0, 1),
        )
        return super().__call__(scene, superpoints)
