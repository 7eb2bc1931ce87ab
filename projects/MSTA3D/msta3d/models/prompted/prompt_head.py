from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from mmdet.models.task_modules import FocalLossCost
from mmdet3d.registry import MODELS, TASK_UTILS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.geometry.floors import find_floors
from msta3d.kernels.pooling import group_bounds, mean_rows
from msta3d.models.msta3d import MSTA3D, Head, HungarianMatcher
from msta3d.models.msta3d.msta3d import with_head
from msta3d.models.msta3d.semantic_head import semantic_probs
from msta3d.models.msta3d.tile_features import SCALES, extract, tile_features
from msta3d.models.prompted.answers import best_object
from msta3d.models.prompted.mask_traits import MaskTraits
from msta3d.models.prompted.named_objects import NamedObjects
from msta3d.models.prompted.parts import answer_by_part, joined_features
from msta3d.models.prompted.retrieval_head import Retrieved
from msta3d.structures.class_weights import carry_rows
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.prompts import KINDS, EncodedPart, EncodedScan, Prompt
from msta3d.structures.trust import trusted

MAX_NAMES = 1000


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
@trusted()
class PromptHead(Head):
    """Finds objects by prompt and embeds them, after UNINEXT (Yan et al., 2023).

    `encode` runs the backbone once, and `answer` runs the rest for each prompt. The decoder keeps
    its class layer, which labels objects where no names are given.

    Args:
        model: As for `Head`.
        text_encoder: Turns names and sentences into tokens.
        annotation_encoder: Turns clicks, boxes and masks into tokens.
        fusion: Lets the prompt and the scan attend to each other, or None.
        retrieval: Scores the queries against the prompt.
        embedding_head: Embeds the queries for tracking.
        prompt_dims: The width of the prompt tokens.
        score_thr: For each kind of prompt, the score below which an object is no answer.
        tracker: The arguments of `RescanTracker`.
        prompt_post_processor: Trims and selects the answers to prompts. By default the model's
            post-processor, which labels them in any case.
        by_names: Whether names and sentences are answered from `NamedObjects`, and not by
            retrieval. That takes a `SemanticHead`, and suits heads that have seen no real scan.
    """

    trains_decoder = True

    def __init__(
        self,
        model: MSTA3D,
        text_encoder: dict,
        annotation_encoder: dict,
        fusion: dict | None,
        retrieval: dict,
        embedding_head: dict,
        prompt_dims: int = 256,
        score_thr: dict[str, float] | None = None,
        tracker: dict | None = None,
        prompt_post_processor: dict | None = None,
        by_names: bool = False,
    ) -> None:
        dims, channels = model.decoder.out_norm.normalized_shape[0], model.pooling.out_channels

        def build(config: dict | None, **defaults: Any) -> Any:
            return MODELS.build(config, default_args=defaults) if config else None

        width, classes = dict(embed_dims=prompt_dims), model.decoder.num_classes
        super().__init__(
            model,
            all_objects=nn.Parameter(torch.randn(1, 1, prompt_dims)),
            text_encoder=build(text_encoder, cache=model.feature_cache, **width),
            annotation_encoder=build(annotation_encoder, in_channels=channels, **width),
            fusion=build(fusion, visual_dims=dims, **width),
            retrieval=build(retrieval, query_dims=dims, num_classes=classes, **width),
            embedding_head=build(embedding_head, query_dims=dims, in_channels=channels),
        )
        self.score_thr = dict.fromkeys(KINDS, 0.3) | dict(score_thr or {})
        self.tracker, self.by_names = dict(tracker or {}), by_names
        self._post_processor = prompt_post_processor and TASK_UTILS.build(prompt_post_processor)

    @property
    def post_processor(self) -> Any:
        """What trims and selects the answers to prompts."""
        return self._post_processor or self.model.post_processor

    def adapt_weights(
        self, weights: dict[str, Tensor], saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Return the layer by which text names the decoder's classes."""
        if (key := "retrieval.named") not in weights:
            return {}
        return {key: carry_rows(self.model.retrieval.named.data, weights[key], saved, classes)}

    def encode(self, points: Tensor, sample: Det3DDataSample) -> EncodedScan:
        """Run the backbone on one scene of `PackSuperpointInputs`, with points (N, 6 + C)."""
        tiling, parts = self.model.tiling, []
        if not ((storeys := tiling.storeys(points)) or tiling.too_wide(points)):
            ids = {scale: sample.superpoints[scale].cpu().numpy() for scale in SCALES}
            pooled = extract(self.model, points, ids, sample)
            return self._scan(points, sample.superpoints.fine, pooled)
        for tile, part, pooled in tile_features(self.model, points, sample, tiling, storeys):
            fine = torch.from_numpy(part.ids["fine"]).to(points.device)
            numbers = {s: torch.from_numpy(used).to(points.device) for s, used in part.used.items()}
            sight = {s: points.new_tensor(np.bincount(part.ids[s], tile.weights)) for s in SCALES}
            scan = self._scan(part.points, fine, pooled)
            parts.append(EncodedPart(scan, numbers, part.shift, sight))
        if not parts:
            raise InputError(f"{sample.get('lidar_path', 'a scene')}: its points are too sparse")
        pooled = joined_features(parts, sample.num_superpoints)
        return replace(self._scan(points, sample.superpoints.fine, pooled), parts=tuple(parts))

    @staticmethod
    def _scan(
        points: Tensor, fine: Tensor, batch: dict[str, Padded], index: int = 0
    ) -> EncodedScan:
        """Describe a scene whose pooled features lie at `index` in a `batch`."""
        size = batch["fine"].sizes[index]
        pooled = {scale: rows.scene(index) for scale, rows in batch.items()}
        xyz, values = points[:, :3].contiguous(), points[:, :6]
        values = nn.functional.pad(values, (0, 6 - values.shape[1]))  # A model may take no colour.
        means = mean_rows(torch.cat([values, values**2, xyz[:, :1] * xyz[:, 1:2]], 1), fine, size)
        floors = torch.from_numpy(find_floors(xyz.cpu().numpy()).z).to(xyz.device)
        floor = mean_rows(floors[:, None], fine, size)[:, 0]
        sizes, bounds = torch.bincount(fine).float(), group_bounds(xyz, fine, size)
        return EncodedScan(pooled, xyz, fine, sizes, bounds, means, floor)

    @torch.no_grad()
    def semantic_probs(self, scan: EncodedScan) -> Tensor | None:
        """Return what the model's `SemanticHead` makes of the superpoints, if it has one."""
        return semantic_probs(self.model, scan.feats)

    def on_structure(self, scan: EncodedScan) -> np.ndarray:
        """Tell which superpoints that head takes for wall, floor or ceiling, (S,); else all."""
        if (probs := self.semantic_probs(scan)) is None:
            return np.ones(len(scan.sizes), bool)
        return probs[:, -len(STRUCTURE) :].sum(1).cpu().numpy() > 0.5

    def decode(self, scan: EncodedScan, prompt: Prompt) -> Decoded:
        """Run the prompt encoder, fusion, the decoder and retrieval."""
        model, seeds = self.model, None
        tokens, visual = self._tokens(scan, prompt), model.decoder.project(scan.pooled)
        if model.fusion:
            visual, tokens = model.fusion(scan, visual, prompt, tokens)
        if prompt.marks_scan:
            assert prompt.marks is not None and prompt.boxes is not None
            # One more query starts in the middle of what is marked, so none goes without.
            offsets = scan.means[:, :3] - prompt.boxes.view(-1, 2, 3).mean(1, keepdim=True)
            seeds = (prompt.marks**2 / (1 + offsets.norm(dim=2))).argmax(1)[None]
        last_only = not model.decoder.training
        outputs = model.decoder(scan.pooled, visual, last_only, seeds)
        scene = outputs[-1].scene(0, len(scan.sizes))
        with torch.autocast("cuda" if scan.xyz.is_cuda else "cpu", enabled=False):
            traits = MaskTraits.of(scan, scene.mask_logits)
            scores = model.retrieval(scan, scene, traits, prompt, tokens)
        return Decoded(outputs, scene, traits, scores)

    def _tokens(self, scan: EncodedScan, prompt: Prompt) -> Padded:
        if prompt.marks is not None:
            return self.model.annotation_encoder(prompt.reference or scan, prompt)
        if prompt.kind == "all":
            return Padded(self.model.all_objects, [1])
        if prompt.kind == "text":
            return self.model.text_encoder.encode_sentences(prompt.texts)
        return self.model.text_encoder.encode_names(prompt.texts)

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
        if len(prompt.texts) > MAX_NAMES:
            raise InputError(f"{len(prompt.texts):,} names are over the limit of {MAX_NAMES:,}")
        if prompt.texts and (named := self._named_objects(scan)):
            self.model.text_encoder.check(prompt.texts)
            return named.answer(prompt, one)
        if scan.parts:
            objects = answer_by_part(partial(self.answer, one=one), scan, prompt)
            return objects[:1] if one and not prompt.many else objects
        decoded = self.decode(scan, prompt)
        scene, post_processor = decoded.scene, self.post_processor
        if not prompt.marks_scan:  # Marks say better what is no background.
            scene = post_processor.trimmed(scene)
        table = (decoded.logits.sigmoid() * scene.mask_scores.clamp(1e-3, 1)[:, None]).sqrt()
        if one and not prompt.many:
            objects = best_object(scan, prompt, scene, table[:, 0])
        else:
            table = table * (table == table.amax(1, keepdim=True)) if one else table
            objects = post_processor.select(scene, scan.superpoints, table)
        queries = objects.queries
        if prompt.kind != "names":
            objects.labels_3d = self.model.post_processor.name(scene.cls_logits[queries])
        objects.embeddings = self.model.embedding_head(scene.queries, decoded.traits)[queries]
        return objects

    def _named_objects(self, scan: EncodedScan) -> NamedObjects | None:
        if self.by_names and scan.classes and not scan.memo:
            probs = self.semantic_probs(scan)
            if probs is not None:
                scan.memo["named"] = NamedObjects(scan, self.answer(scan, Prompt()), probs)
        return scan.memo.get("named")

    def find_classes(
        self, scan: EncodedScan, sample: Any, names: dict[int, str], one: bool
    ) -> InstanceData:
        """Return the `answer` to some classes' `names`, with their labels and with boxes."""
        objects = self.answer(scan, Prompt("names", tuple(names.values())), one)
        objects.labels_3d = objects.labels_3d.new_tensor(list(names))[objects.labels_3d]
        return self.model.add_boxes(objects, scan.xyz, sample)

    def predict(self, points: Tensor, sample: Det3DDataSample, feats: Tensor) -> None:
        """Find a `PromptDataset`'s classes by name, and let `PromptMetric` ask the rest."""
        if "tasks" in sample:
            scan = replace(self.encode(points, sample), classes=sample.tasks["classes"])
            sample.pred_instances_3d = self.find_classes(scan, sample, sample.tasks["names"], False)
            sample.encoded, sample.prompt_head = scan, self

    def loss(
        self, points: list[Tensor], samples: list[Det3DDataSample], pooled: dict[str, Padded]
    ) -> dict[str, Tensor]:
        """Return its own terms and the decoder's, under each sample's `prompt`."""
        if not all("prompt" in sample for sample in samples):
            raise InputError("prompts are trained on a PromptDataset; start from their configs")
        scans = [
            self._scan(points[i], s.superpoints.fine, pooled, i) for i, s in enumerate(samples)
        ]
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
            embeddings = self.model.embedding_head(decoded.scene.queries, decoded.traits)[best]
            embedded.append((embeddings, target.tracks[found]))
            if sample.visit:
                (first, ours), (second, theirs) = embedded[-2:]
                losses |= self.model.embedding_head.loss(first, second, ours[:, None] == theirs)
            for name, value in losses.items():
                terms[name].append(value)
        return {name: torch.stack(values).mean() for name, values in terms.items()}

    def _prompt_loss(
        self, decoded: Decoded, prompt: Prompt, target: InstanceData
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return one scan's losses, and 1 for each query and object that are matched, (Q, I)."""
        assert self.model.criterion is not None and prompt.targets is not None
        matcher, size = self.model.criterion.matcher, target.superpoint_masks.shape[1]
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
        losses = self.model.retrieval.loss(decoded.scores, prompt, owns)
        if layers.mask_logits.requires_grad:  # Not with a frozen decoder and no fusion.
            losses |= self.model.criterion(decoded.outputs, [target], [(queries, objects)])
        return losses, owns


@MODELS.register_module()
@trusted("feature_cache")
class PromptedMSTA3D(MSTA3D):
    """`MSTA3D` with a `PromptHead` as "prompts", whose arguments stand among the model's own."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**with_head("prompts", "PromptHead", settings))
