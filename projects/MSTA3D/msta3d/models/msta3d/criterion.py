import warnings
from typing import Any

import torch
from mmdet3d.registry import MODELS, TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.kernels.transfer import to_device
from msta3d.models.msta3d.host_masks import host_masks
from msta3d.models.msta3d.matching import object_fields, query_fields
from msta3d.models.msta3d.shared_names import build_part, find_part
from msta3d.structures.decoder_io import DecoderOutput

Pairs = dict[str, tuple[Any, Any]]  # By a term's `inputs`: what is predicted, and the truth.

# What each of our own terms compares. Any other term says so in its `inputs`.
TERMS = dict(
    loss_mask="mask",
    loss_dice="mask",
    loss_mask_score="mask_score",
    loss_box="box",
    loss_box_score="box_score",
    loss_seed_cls="seed_cls",
    loss_seed_center="seed_center",
)
INPUTS = sorted({*TERMS.values(), "instances"})


def mask_iou(logits: Tensor, masks: Tensor) -> Tensor:
    """Return the IoU (...) of paired logits and masks (..., S), counted in superpoints."""
    predicted = logits >= 0
    return (predicted & masks).sum(-1) / ((predicted | masks).sum(-1) + 1e-6)


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU (...) of paired boxes (..., 6), given by minimum and maximum corners.

    mmdet3d's `axis_aligned_bbox_overlaps_3d` copies its epsilon to the device, and waits for that.
    """

    def volume(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    (a_low, a_high), (b_low, b_high) = a.chunk(2, -1), b.chunk(2, -1)
    shared = volume(a_low.maximum(b_low), a_high.minimum(b_high))
    return shared / (volume(a_low, a_high) + volume(b_low, b_high) - shared + 1e-6)


@MODELS.parent.register_module()  # See `shared_names`.
class InstanceCriterion(nn.Module):
    """MSTA3D's loss: match queries to objects, then sum its terms over all predictions.

    Each loss is called as mmdet's are, `loss(pred, target)`, and returns its weighted mean. A
    loss that is None, or whose head the decoder lacks, is left out.

    Args:
        matcher: Pairs one scene's queries with its objects, or with `match_batch` all scenes'.
        loss_cls: On all queries' class logits. It also gets `weight` and `avg_factor`.
        loss_mask: On the matched mask logits.
        loss_dice: On the same.
        loss_mask_score: On the matched mask scores, against the masks' IoU.
        loss_box: On the matched boxes' corners.
        loss_box_score: On the matched box scores, against the boxes' IoU.
        loss_seed_cls: On the class logits of all fine superpoints, where a seeder predicts them.
        loss_seed_center: On the centres that the objects' superpoints predict, against the boxes'.
        no_object_weight: The weight of an unmatched query in `loss_cls`.
        **terms: The optional losses above, and any further `loss_*`. The config of such a one has
            `inputs`: "mask" to get what `loss_mask` gets, and so on, or "instances" to get the
            `query_fields` of the matched queries and the `object_fields` of their objects.
    """

    def __init__(
        self, matcher: dict, loss_cls: dict, no_object_weight: float = 0.1, **terms: dict | None
    ) -> None:
        super().__init__()
        self.matcher = build_part(TASK_UTILS, matcher)
        self.loss_cls = MODELS.build(loss_cls)
        self.pair_losses, self.inputs = nn.ModuleDict(), {}
        for name in dict.fromkeys([*TERMS, *terms]):
            if not name.startswith("loss_"):
                raise ValueError(
                    f"criterion.{name} is no argument; a term's name starts with loss_"
                )
            if config := dict(terms.get(name) or {}):
                self.inputs[name] = config.pop("inputs", TERMS.get(name))
                if self.inputs[name] not in INPUTS:
                    raise ValueError(f"criterion.{name} needs `inputs`, one of {', '.join(INPUTS)}")
                self.pair_losses[name] = MODELS.build(config)
            elif name not in TERMS:
                warnings.warn(f"criterion.{name}=None drops none of {[*TERMS]}", stacklevel=1)
        self.no_object_weight = no_object_weight

    def forward(
        self, outputs: list[DecoderOutput], targets: list[InstanceData], matches: list | None = None
    ) -> dict:
        """Return each weighted term, summed over the predictions and averaged over the scenes.

        Args:
            outputs: The decoder's T predictions.
            targets: Per scene, `labels_3d` (I,), `superpoint_masks` (I, S) bool and `corners`
                (I, 6). I may be 0. `WeighSuperpoints` adds `mask_columns`. Superpoints that are
                `unchecked`, (S,), belong to none of the I, but are not taught as background.
            matches: In place of what `match` would return.
        """
        with torch.autocast("cuda" if outputs[0].cls_logits.is_cuda else "cpu", enabled=False):
            scenes = DecoderOutput.by_scene(outputs, [t.superpoint_masks.shape[1] for t in targets])
            matches = matches or self.match(scenes, targets)
            losses = dict(loss_cls=self._class_loss(scenes, targets, matches))
            for scene, target, (queries, objects) in zip(scenes, targets, matches, strict=True):
                for name, term in self._scene_losses(scene, target, queries, objects).items():
                    losses[name] = losses.get(name, 0) + term / len(targets)
        # All predictions of a scene have equally many pairs, so one mean over all of them,
        # times T, is the sum of their means.
        return {name: len(outputs) * term for name, term in losses.items()}

    def match(
        self, scenes: list[DecoderOutput], targets: list[InstanceData]
    ) -> list[tuple[Tensor, Tensor]]:
        """Return each scene's matched queries and their objects, each (T, P)."""
        if hasattr(self.matcher, "match_batch"):
            return self.matcher.match_batch(scenes, targets)
        return list(map(self.matcher, scenes, targets))

    def _class_loss(
        self, scenes: list[DecoderOutput], targets: list[InstanceData], matches: list
    ) -> Tensor:
        """Return one weighted mean over the queries of all scenes. The unmatched are no object."""
        no_object, wanted, weights = scenes[0].cls_logits.shape[-1] - 1, [], []
        for scene, target, (queries, objects) in zip(scenes, targets, matches, strict=True):
            labels = queries.new_full(scene.mask_scores.shape, no_object)
            wanted.append(labels.scatter_(1, queries, target.labels_3d[objects]).flatten())
            unmatched: Any = self.no_object_weight
            if "unchecked" in target:
                unmatched = unmatched * ~_on_unchecked(scene, target)
            weights.append(torch.where(labels == no_object, unmatched, 1.0).flatten())
        logits, labels = torch.cat([s.cls_logits.flatten(0, 1) for s in scenes]), torch.cat(wanted)
        weight = torch.cat(weights)
        return self.loss_cls(logits, labels, weight=weight, avg_factor=weight.sum())

    def _scene_losses(
        self, scene: DecoderOutput, target: InstanceData, queries: Tensor, objects: Tensor
    ) -> dict[str, Tensor]:
        """Return one scene's other terms, for its matched `queries` and `objects`, (T, P)."""
        matched = torch.arange(len(queries), device=queries.device)[:, None], queries
        pairs = _mask_pairs(scene, target, matched, objects)
        pairs |= _box_pairs(scene, target, matched, objects) | _seed_pairs(scene, target)
        if "instances" in self.inputs.values():
            truth = object_fields(target)[objects.flatten()]
            pairs["instances"] = query_fields(scene, matched), truth
        return {
            name: _term(self.pair_losses[name], *pairs[inputs])
            for name, inputs in self.inputs.items()
            if inputs in pairs
        }


def untrained_inputs(config: dict | None) -> set[str]:
    """Return the `INPUTS` on which a criterion's config has no loss, or only one of weight 0.

    Of another class than `InstanceCriterion` that is not known, and there are none.
    """
    if not config or find_part(MODELS, config) is not InstanceCriterion:
        return set()
    terms = {name: term for name, term in config.items() if name.startswith("loss_") and term}
    return set(INPUTS) - {
        term.get("inputs", TERMS.get(name))
        for name, term in terms.items()
        if term.get("loss_weight") != 0
    }


def _on_unchecked(scene: DecoderOutput, target: InstanceData) -> Tensor:
    """Tell which queries, (T, Q) or (Q,), start on unchecked ground, or else lie on it."""
    unchecked = to_device(target.unchecked, scene.mask_logits.device)
    if scene.seeds is not None:
        return unchecked[scene.seeds.superpoints]
    members = scene.mask_logits > 0
    return 2 * (members & unchecked).sum(-1) > members.sum(-1)


def _term(loss: nn.Module, pred: Any, truth: Any) -> Tensor:
    """Return a loss, or without objects a zero that still reaches the weights behind `pred`."""
    tensors = pred.values() if isinstance(pred, InstanceData) else [pred]
    return (
        loss(pred, truth) if tensors[0].numel() else torch.stack([t.sum() for t in tensors]).sum()
    )


def _mask_pairs(
    scene: DecoderOutput, target: InstanceData, matched: tuple, objects: Tensor
) -> Pairs:
    """Compare the masks of the `matched` queries with their objects', and scores with the IoU."""
    logits, masks = scene.mask_logits[matched], target.superpoint_masks[objects]
    if "mask_columns" in target:
        columns = to_device(target.mask_columns, logits.device)
        logits, masks = logits.index_select(2, columns), masks.index_select(2, columns)
    pair = logits.flatten(0, 1), masks.flatten(0, 1).float()
    scores = scene.mask_scores[matched], mask_iou(logits, masks)
    return dict(mask=pair, mask_score=scores)


def _box_pairs(
    scene: DecoderOutput, target: InstanceData, matched: tuple, objects: Tensor
) -> Pairs:
    """The same for boxes, as far as the decoder predicts them."""
    if scene.boxes is None:
        return {}
    boxes, corners = scene.boxes[matched], target.corners[objects]
    pairs = dict(box=(boxes.flatten(0, 1), corners.flatten(0, 1)))
    if scene.box_scores is not None:
        pairs["box_score"] = scene.box_scores[matched], box_iou(boxes.detach(), corners)
    return pairs


def _seed_pairs(scene: DecoderOutput, target: InstanceData) -> Pairs:
    """Compare each superpoint's class and centre with its object's, if a seeder predicts them."""
    if scene.seeds is None or scene.seeds.cls_logits is None:
        return {}
    logits = scene.seeds.cls_logits
    owners, rows = to_device(host_masks(target).nonzero(), logits.device).T
    labels = rows.new_full((len(logits),), logits.shape[1] - 1)
    labels.scatter_(0, rows, target.labels_3d[owners])
    if "unchecked" in target:
        known = to_device((~target.unchecked).nonzero()[:, 0], logits.device)
        logits, labels = logits[known], labels[known]
    centers = target.corners.view(-1, 2, 3).mean(1)
    return dict(
        seed_cls=(logits, labels),
        seed_center=(scene.seeds.centers[rows], centers[owners]),
    )
