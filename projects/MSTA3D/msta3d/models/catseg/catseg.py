from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import torch
from mmdet3d.registry import MODELS
from mmengine.model import BaseModel
from mmengine.structures import BaseDataElement
from torch import Tensor
from torch.nn import functional

from msta3d.models.catseg.encoder import ImageFeatures
from msta3d.models.strict_module import StrictModule
from msta3d.structures.trust import trusted

LEFT_OUT = -100.0  # The logit of a name that is not among the likeliest.


@MODELS.register_module()
@trusted("data_preprocessor")
class CATSeg(StrictModule, BaseModel):
    """Cost aggregation for open-vocabulary semantic segmentation (Cho et al., 2024).

    The logits are `scale * cosine + bias + correction`, so that an untrained model gives the
    labels of the raw cosines. `inputs` holds RGB images, each (3, H, W) uint8. Each data sample
    holds K `names` and, in training, `gt_labels`, (H, W), which index them; -1 is ignored.

    Args:
        encoder: An `ImageTextEncoder`.
        aggregator: A `CostAggregator`, or None for the raw cosines.
        max_names: Of more names, only so many with the highest peak cosine go on.
        test_cfg: For sliding windows, the `size` to which an image is resized, and the `window`
            and `stride` in that. None takes one pass over the whole image.
        data_preprocessor: As in mmengine.
        init_cfg: As in mmengine.
    """

    open_vocabulary = True

    def __init__(
        self,
        encoder: dict,
        aggregator: dict | None = None,
        max_names: int = 256,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.encoder = MODELS.build(encoder)
        widths = dict(
            in_channels=self.encoder.out_channels, inner_channels=self.encoder.inner_channels
        )
        self.aggregator = MODELS.build(aggregator, default_args=widths) if aggregator else None
        self.max_names, self.test_cfg = max_names, test_cfg
        # `CostCalibrationHook` fits these before training.
        scale_and_bias = torch.tensor([self.encoder.scale, self.encoder.bias])
        trains = bool(aggregator) or self.encoder.finetune
        self.register_buffer("calibration", scale_and_bias, persistent=trains)

    def forward(self, inputs: Sequence[Tensor], data_samples: Any, mode: str = "tensor") -> Any:
        """Return the loss, each image's logits, or the samples with `pred_labels`, (H, W)."""
        if mode == "predict":
            for image, sample in zip(inputs, data_samples, strict=True):
                sample.pred_labels = self.label_image(image, sample.names)
            return data_samples
        features, texts = self.encoder(inputs), self._texts(data_samples)
        logits = [self.logits(features, index, text) for index, text in enumerate(texts)]
        if mode == "tensor":
            return logits
        losses = [_loss(own, s.gt_labels) for own, s in zip(logits, data_samples, strict=True)]
        return dict(loss=torch.stack(losses).mean())

    def logits(self, features: ImageFeatures, index: int, text: Tensor) -> Tensor:
        """Return the logits (K, 4 G, 4 G) of one image of a batch, for text vectors (K, C)."""
        dense = features.dense[index]
        cost = self.calibration[0] * cosines(dense, text) + self.calibration[1]
        logits = resize(cost, (4 * cost.shape[1],) * 2)
        if self.aggregator is None:
            return logits
        if len(text) <= self.max_names:
            return logits + self.aggregator(cost, dense, features.inner[index], text)
        rows = cost.amax((1, 2)).topk(self.max_names).indices
        best = logits[rows] + self.aggregator(cost[rows], dense, features.inner[index], text[rows])
        return torch.full_like(logits, LEFT_OUT).index_copy(0, rows, best.to(logits))

    @torch.no_grad()
    def label_image(self, image: Tensor, names: Sequence[str]) -> Tensor:
        """Return the index of the best name at each pixel, (H, W), of an RGB image, (3, H, W)."""
        text = self.encoder.encode_names(names)
        scores = self.logits(self.encoder([image]), 0, text)
        if self.test_cfg:
            windows = self._slide(image, text, **self.test_cfg)
            scores = (windows + resize(scores, windows.shape[1:]).sigmoid()) / 2
        size = image.shape[1:]
        best = scores.new_full(size, -torch.inf)
        labels = torch.zeros_like(best, dtype=torch.long)
        for index, score in enumerate(scores):  # All names at full size may not fit in memory.
            score = resize(score[None], size)[0]
            labels.masked_fill_(score > best, index)
            best = torch.maximum(best, score)
        return labels

    def _slide(self, image: Tensor, text: Tensor, size: int, window: int, stride: int) -> Tensor:
        """Return the mean probabilities over overlapping windows, (K, S, S)."""
        image = resize(image.float(), (size, size), antialias=True)
        starts = [*range(0, size - window, stride), size - window]
        side = 4 * self.encoder.grid
        places = {start: round(start * side / window) for start in starts}
        total = text.new_zeros(len(text), *[places[starts[-1]] + side] * 2)
        count = torch.zeros_like(total[0])
        for y, x in product(starts, starts):
            features = self.encoder([image[:, y : y + window, x : x + window]])
            area = ..., slice(places[y], places[y] + side), slice(places[x], places[x] + side)
            total[area] += self.logits(features, 0, text).sigmoid()
            count[area] += 1
        return total / count

    def _texts(self, samples: list[BaseDataElement]) -> Iterator[Tensor]:
        """Yield each sample's text vectors. A name that several have is encoded once."""
        names = list(dict.fromkeys(name for sample in samples for name in sample.names))
        rows, text = {name: row for row, name in enumerate(names)}, self.encoder.encode_names(names)
        return (text[[rows[name] for name in sample.names]] for sample in samples)


def cosines(dense: Tensor, text: Tensor) -> Tensor:
    """Return the cost volume (K, G, G) of patch vectors (C, G, G) and unit text vectors (K, C)."""
    return torch.einsum("kc,cyx->kyx", text, functional.normalize(dense, dim=0))


def resize(maps: Tensor, size: Sequence[int], antialias: bool = False) -> Tensor:
    """Resize (K, H, W) bilinearly."""
    return functional.interpolate(maps[:, None], size, mode="bilinear", antialias=antialias)[:, 0]


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the binary cross-entropy, as a mean over names and the pixels that have a label."""
    logits, known = resize(logits, labels.shape), labels >= 0
    own = logits.gather(0, labels.clamp(min=0)[None])[0]
    losses = functional.softplus(logits).sum(0) - own
    return (losses * known).sum() / (known.sum().clamp(min=1) * len(logits))
