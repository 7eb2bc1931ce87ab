from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmdet.models.task_modules import FocalLossCost
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.fileio.tensor_cache import cached_rows
from msta3d.kernels.pooling import group_bounds, mean_rows
from msta3d.models.msta3d import MSTA3D, HungarianMatcher
from msta3d.models.prompted.answers import best_object
from msta3d.models.prompted.digest import digest
from msta3d.models.prompted.mask_traits import MaskTraits
from msta3d.models.prompted.retrieval_head import Retrieved
from msta3d.models.prompted.tasks import answer_tasks
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import KINDS, EncodedScan, Prompt
from msta3d.structures.trust import trusted

MAX_SUPERPOINTS, MAX_NAMES = 20_000, 1000
_SCALES = ("fine", "coarse")
_OWN = (
    "all_objects",
    "text_encoder",
    "annotation_encoder",
    "fusion",
    "retrieval",
    "embedding_head",
)


@dataclass(frozen=True, eq=False)
class Decoded:
    """One scan under one prompt of K requests.

    Attributes:
        outputs: The decoder's predictions, as batches of one scene. All, if it is in training.
        scene: The last, without the batch axis.
        traits: What its Q masks are like.
        scores: What retrieval makes of them.
    """

    outputs: list[DecoderOutput]
    scene: DecoderOutput
    traits: MaskTraits
    scores: Retrieved

    @property
    def logits(self) -> Tensor:
        """Whether each query is what each request asks for, (Q, K)."""
        return self.scores.logits


@MODELS.register_module()
@trusted("feature_cache")
class PromptedMSTA3D(MSTA3D):
    """MSTA3D or MSTA3D+ that finds objects by prompt and embeds them, after UNINEXT (Yan, 2023).

    `encode` runs the backbone once, and `answer` runs the rest for each prompt. The decoder keeps
    its class layer, which labels objects where no names are given.

    Args:
        text_encoder: Turns names and sentences into tokens.
        annotation_encoder: Turns clicks, boxes and masks into tokens.
        fusion: Lets the prompt and the scan attend to each other, or None.
        retrieval: Scores the queries against the prompt.
        embedding_head: Embeds the queries for tracking.
        prompt_dims: The width of the prompt tokens.
        score_thr: For each kind of prompt, the score below which an object is no answer.
        tracker: The arguments of `RescanTracker`.
        frozen: The parts that training leaves alone, such as "backbone".
        feature_cache: A folder for the features of a frozen backbone and pooling. It suits only
            pipelines without random steps: each distinct input takes a file.
        **kwargs: As for `MSTA3D`.
    """

    def __init__(
        self,
        text_encoder: dict,
        annotation_encoder: dict,
        fusion: dict | None,
        retrieval: dict,
        embedding_head: dict,
        prompt_dims: int = 256,
        score_thr: dict[str, float] | None = None,
        tracker: dict | None = None,
        frozen: Sequence[str] = (),
        feature_cache: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        dims, channels = self.decoder.out_norm.normalized_shape[0], self.pooling.out_channels

        def build(config: dict, **defaults: Any) -> Any:
            return MODELS.build(config, default_args=defaults)

        self.all_objects = nn.Parameter(torch.randn(1, 1, prompt_dims))
        self.text_encoder = build(text_encoder, embed_dims=prompt_dims, cache=feature_cache)
        self.annotation_encoder = build(
            annotation_encoder, in_channels=channels, embed_dims=prompt_dims
        )
        self.fusion = build(fusion, visual_dims=dims, embed_dims=prompt_dims) if fusion else None
        self.retrieval = build(
            retrieval, query_dims=dims, embed_dims=prompt_dims, num_classes=self.decoder.num_classes
        )
        self.embedding_head = build(embedding_head, query_dims=dims, in_channels=channels)
        self.score_thr = dict.fromkeys(KINDS, 0.3) | dict(score_thr or {})
        self.tracker, self.frozen = dict(tracker or {}), tuple(frozen)
        for name in self.frozen:
            self.get_submodule(name).requires_grad_(False)
        if feature_cache and not {"backbone", "pooling"} <= set(frozen):
            raise ValueError("feature_cache needs 'backbone' and 'pooling' among the frozen parts")
        self.feature_cache, self._settings = feature_cache, str(kwargs["backbone"])
        self._weights = b""
        self.train()

    def train(self, mode: bool = True) -> "PromptedMSTA3D":
        """Set the mode. Frozen parts keep their statistics."""
        super().train(mode)
        for name in self.frozen:
            self.get_submodule(name).eval()
        self._weights = b""  # Weights may have been loaded since.
        return self

    def adapt_classes(
        self, weights: dict[str, Tensor], prefix: str, saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Return what `weights` lack to start from: the parts that their model did not have."""
        own = self.state_dict(prefix=prefix)
        new = {
            key: value
            for key, value in own.items()
            if key not in weights and key.removeprefix(prefix).startswith(_OWN)
        }
        if (key := f"{prefix}retrieval.named") in weights:
            rows = {k: saved.index(name) for k, name in enumerate(classes) if name in saved}
            new[key] = own[key].cpu().clone()
            new[key][[*rows, -1]] = weights[key][[*rows.values(), -1]]
        return new

    def encode(self, points: Tensor, sample: Det3DDataSample) -> EncodedScan:
        """Run the backbone on one scene of `PackSuperpointInputs`, with points (N, 6 + C)."""
        size, fine = sample.num_superpoints["fine"], sample.superpoints.fine
        if size > MAX_SUPERPOINTS:
            raise InputError(
                f"{sample.get('lidar_path', 'a scene')}: it has {size:,} superpoints, and prompts "
                f"take up to {MAX_SUPERPOINTS:,}; crop it to the rooms of interest"
            )

        def features() -> dict[str, Padded]:
            if self.training or len(points) <= self.tiling.max_points:
                return self.extract_feat(dict(points=[points]), [sample])
            ids = fine.cpu().numpy(), sample.superpoints.coarse.cpu().numpy()
            return self.extract_feat(*self.thinned(points, *ids, sample))

        pooled = self._cached(points, sample, features) if self.feature_cache else features()
        xyz, values = points[:, :3].contiguous(), points[:, :6]
        values = nn.functional.pad(values, (0, 6 - values.shape[1]))  # A model may take no colour.
        means = mean_rows(torch.cat([values, values**2, xyz[:, :1] * xyz[:, 1:2]], 1), fine, size)
        floor = np.percentile(xyz[:: 1 + len(xyz) // 10_000, 2].cpu().numpy(), 1)
        sizes, bounds = torch.bincount(fine).float(), group_bounds(xyz, fine, size)
        return EncodedScan(pooled, xyz, fine, sizes, bounds, means, float(floor))

    def _cached(self, points: Tensor, sample: Det3DDataSample, compute: Callable) -> dict:
        """Return what `compute` would, from a file that is named by the weights and the input."""
        if not self._weights:
            frozen = [*self.backbone.state_dict().values(), *self.pooling.parameters()]
            self._weights = self._settings.encode() + digest(frozen)
        ids = (sample.superpoints[scale].int() for scale in _SCALES)
        key = self._weights + digest([points, *ids, sample.get("grid_xyz", points[:0])])

        def packed(_: list[int]) -> list[Tensor]:
            return [torch.cat([torch.cat([p.xyz, p.values], 2) for p in compute().values()], 1)]

        sizes = [sample.num_superpoints[scale] for scale in _SCALES]
        parts = (
            cached_rows(str(self.feature_cache), [key], packed)[0].to(points.device).split(sizes, 1)
        )
        return {
            scale: Padded(part[..., 3:].contiguous(), [part.shape[1]], part[..., :3].contiguous())
            for scale, part in zip(_SCALES, parts, strict=True)
        }

    def decode(self, scan: EncodedScan, prompt: Prompt) -> Decoded:
        """Run the prompt encoder, fusion, the decoder and retrieval."""
        tokens, visual, seeds = self._tokens(scan, prompt), self.decoder.project(scan.pooled), None
        if self.fusion:
            visual, tokens = self.fusion(scan, visual, prompt, tokens)
        if prompt.marks is not None and prompt.boxes is not None and prompt.kind != "like":
            # One more query starts in the middle of what is marked, so none goes without.
            offsets = scan.means[:, :3] - prompt.boxes.view(-1, 2, 3).mean(1, keepdim=True)
            seeds = (prompt.marks**2 / (1 + offsets.norm(dim=2))).argmax(1)[None]
        last_only = not self.training or "decoder" in self.frozen
        outputs = self.decoder(scan.pooled, visual, last_only, seeds)
        scene = outputs[-1].scene(0, len(scan.sizes))
        with torch.autocast("cuda" if scan.xyz.is_cuda else "cpu", enabled=False):
            traits = MaskTraits.of(scan, scene.mask_logits)
            scores = self.retrieval(scan, scene, traits, prompt, tokens)
        return Decoded(outputs, scene, traits, scores)

    def _tokens(self, scan: EncodedScan, prompt: Prompt) -> Padded:
        if prompt.kind == "all":
            return Padded(self.all_objects, [1])
        if prompt.kind == "text":
            return self.text_encoder.encode_sentences(prompt.texts)
        if prompt.kind != "names":
            return self.annotation_encoder(prompt.reference or scan, prompt)
        if len(prompt.texts) > MAX_NAMES:
            raise InputError(f"{len(prompt.texts):,} names are over the limit of {MAX_NAMES:,}")
        return self.text_encoder.encode_names(prompt.texts)

    @torch.no_grad()
    def answer(self, scan: EncodedScan, prompt: Prompt, one: bool = True) -> InstanceData:
        """Return the objects that match a prompt, by descending score and with no threshold.

        Args:
            scan: What `encode` returned.
            prompt: Names, or one request of another kind.
            one: Whether a sentence or annotation gets only its best object, and an object only
                its best name.

        Returns:
            `masks`, `scores_3d`, `embeddings`, and `labels_3d`, which index the names if there
            are any, and else the model's classes.
        """
        decoded = self.decode(scan, prompt)
        scene = decoded.scene
        if prompt.kind not in ("click", "box", "mask"):  # Marks say better what is no background.
            scene = self.post_processor.trimmed(scene)
        table = (decoded.logits.sigmoid() * scene.mask_scores.clamp(1e-3, 1)[:, None]).sqrt()
        if one and prompt.kind not in ("all", "names"):
            objects = best_object(scan, prompt, scene, table[:, 0])
        else:
            table = table * (table == table.amax(1, keepdim=True)) if one else table
            objects = self.post_processor.select(scene, scan.superpoints, table)
        queries = objects.queries
        if prompt.kind != "names":
            objects.labels_3d = self.post_processor.name(scene.cls_logits[queries])
        objects.embeddings = self.embedding_head(scene.queries, decoded.traits)[queries]
        return objects

    def loss(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Tensor]:
        """Return the weighted loss terms, for the samples of a `PromptDataset`."""
        if not all("prompt" in sample for sample in samples):
            raise InputError("PromptedMSTA3D trains on a PromptDataset; start from its configs")
        scans = [self.encode(*scene) for scene in zip(inputs["points"], samples, strict=True)]
        terms, embedded = defaultdict(list), []
        for index, (scan, sample) in enumerate(zip(scans, samples, strict=True)):
            prompt, target = sample.prompt, sample.gt_instances_3d
            if prompt.kind == "like":
                prompt = replace(prompt, reference=scans[index - 1 if sample.visit else index + 1])
            decoded = self.decode(scan, prompt)
            losses, owns = self._prompt_loss(decoded, prompt, target)
            # Of an object's queries, the one with the best mask is the one that gets tracked.
            found = owns.any(0)
            best = (owns * decoded.scene.mask_scores.detach().exp()[:, None]).argmax(0)[found]
            embeddings = self.embedding_head(decoded.scene.queries, decoded.traits)[best]
            embedded.append((embeddings, target.tracks[found]))
            if sample.visit:
                (first, ours), (second, theirs) = embedded[-2:]
                losses |= self.embedding_head.loss(first, second, ours[:, None] == theirs)
            for name, value in losses.items():
                terms[name].append(value)
        return {name: torch.stack(values).mean() for name, values in terms.items()}

    def _prompt_loss(
        self, decoded: Decoded, prompt: Prompt, target: InstanceData
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return one scan's losses, and 1 for each query and object that are matched, (Q, I)."""
        assert self.criterion is not None and prompt.targets is not None
        matcher, size = self.criterion.matcher, target.superpoint_masks.shape[1]
        layers = DecoderOutput.stack([output.scene(0, size) for output in decoded.outputs])
        if prompt.kind == "names" and isinstance(matcher, HungarianMatcher):
            names = InstanceData(labels=prompt.targets.byte().argmax(0))
            cost = FocalLossCost(weight=2.0)(InstanceData(scores=decoded.logits.detach()), names)
            extra = cost * prompt.targets.any(0)
            ((queries, objects),) = matcher.match_batch([layers], [target], extra)
        else:
            queries, objects = matcher(layers, target)
        owns = decoded.logits.new_zeros(len(decoded.logits), len(target))
        owns[queries[-1], objects[-1]] = 1
        losses = self.retrieval.loss(decoded.scores, prompt, owns)
        if layers.mask_logits.requires_grad:  # Not with a frozen decoder and no fusion.
            losses |= self.criterion(decoded.outputs, [target], [(queries, objects)])
        return losses, owns

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `answers` to the samples of a `PromptDataset`. Treat others as `MSTA3D` does."""
        if "tasks" not in samples[0]:
            return super().predict(inputs, samples)
        scans = [self.encode(*scene) for scene in zip(inputs["points"], samples, strict=True)]
        starts = [index for index, sample in enumerate(samples) if not sample.visit]
        for start, end in zip(starts, [*starts[1:], len(samples)], strict=True):
            answer_tasks(self, scans[start:end], samples[start:end])
        return samples
