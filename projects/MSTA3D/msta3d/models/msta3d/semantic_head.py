from typing import Any

import numpy as np
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.layers import mlp
from msta3d.ops.objects import SCORE_THR, claim_superpoints, take_objects
from msta3d.structures.class_weights import carry_rows
from msta3d.structures.decoder_io import Padded
from msta3d.structures.label_sets import STRUCTURE, semantic_classes
from msta3d.structures.sparse_masks import SparseMasks
from msta3d.structures.trust import trusted

LOSS = dict(type="mmdet.CrossEntropyLoss", loss_weight=0.5)
DOUBT = 2


@MODELS.register_module()
@trusted("loss_semantic")
class SemanticHead(Head):
    """Classes every fine superpoint, and joins that with the objects to a panoptic result.

    Its K + 4 labels are the decoder's K classes, void, and wall, floor and ceiling, which a dataset
    with `structure=True` teaches. It gives only labels that training has shown it. So an untrained
    head, as under a checkpoint that has none, adds nothing to a sample.

    The sample gains the head's own `superpoint_probs`, (S, K + 4), and its `pred_pts_seg` two
    arrays, each (N,), which together are the panoptic result:

    - `panoptic_ids`: The objects as `msta3d segment` numbers them, and -1 elsewhere.
    - `pts_semantic_mask`: The object's label, since that is right more often than a single
      superpoint's, and the likeliest label elsewhere. mmdet3d's `SegMetric` reads it.

    Args:
        model: As for `Head`.
        channels: The width of the hidden layer.
        score_thr: Objects that score less label no point.
        detach: Whether the loss trains this head alone, and not the features under it.
        loss_semantic: A softmax loss. By default the cross entropy, with a weight of 0.5.
        structure_thr: Under 1, this keeps masks off walls, floors and ceilings. A superpoint that
            is one of them with a greater probability leaves every mask, and an object's score is
            multiplied by the probability that a point of the rest is none, to the power `DOUBT`.
            A mask that is left with no more than the post-processor's `min_points` is dropped.
    """

    def __init__(
        self,
        model: Any,
        channels: int = 128,
        score_thr: float = SCORE_THR,
        detach: bool = False,
        loss_semantic: dict | None = None,
        structure_thr: float = 1.0,
    ) -> None:
        self.void, self.score_thr, self.detach = model.decoder.num_classes, score_thr, detach
        self.structure_thr = structure_thr
        count = self.void + 1 + len(STRUCTURE)
        with torch.random.fork_rng([]):  # What is drawn later is the same without this head.
            self.layers: Any = mlp(model.pooling.out_channels, channels, count)
        # Zeros pass no gradient back, so a fresh head does not disturb trained features.
        for values in self.layers[-1].parameters():
            nn.init.zeros_(values)
        self.layers.register_buffer("seen", torch.zeros(count))  # Above 0 once a label is shown.
        self.criterion = MODELS.build(loss_semantic or LOSS)
        super().__init__(model, semantic=self.layers)

    def loss(
        self, points: list[Tensor], samples: list[Det3DDataSample], pooled: dict[str, Padded]
    ) -> dict[str, Tensor]:
        """Return the mean loss over the superpoints that are not void.

        Where samples have `superpoint_guesses`, (S,), those stand in for void, and all count.
        """
        feats = pooled["fine"].values
        logits = self.layers(feats.detach() if self.detach else feats).flatten(0, 1)
        labels = pad_sequence([s.superpoint_labels for s in samples], True, self.void).flatten()
        known = (labels != self.void).float()
        if "superpoint_guesses" in samples[0]:
            guesses = pad_sequence([s.superpoint_guesses for s in samples], True).flatten()
            labels, known = labels.where(known > 0, guesses), pooled["fine"].valid.flatten().float()
        if self.layers.training:
            self.layers.seen.index_add_(0, labels, known).clamp_(max=1)
        loss = self.criterion(logits.float(), labels, known, avg_factor=known.sum().clamp(min=1))
        return dict(loss_semantic=loss)

    def predict(self, points: Tensor, sample: Det3DDataSample, feats: Tensor) -> None:
        """Add `superpoint_probs` and apply `structure_thr`, if the head has been trained."""
        if (probs := self.probs(feats)) is not None:
            sample.superpoint_probs = probs
            if self.structure_thr < 1:
                self._clear_structure(sample)
                self._doubt(sample)

    def probs(self, feats: Tensor) -> Tensor | None:
        """Return the labels' probabilities, (S, K + 4), for features (S, C); None if untrained."""
        if not (seen := self.layers.seen > 0).any():
            return None
        return self.layers(feats).float().masked_fill(~seen, -torch.inf).softmax(1)

    def merge(self, sample: Det3DDataSample, views: list[Det3DDataSample]) -> None:
        """Average the views' probabilities."""
        if "superpoint_probs" in views[0]:
            first, *others = views
            probs = first.superpoint_probs[first.parents]
            for view in others:
                probs += view.superpoint_probs[view.parents]
            probs /= len(views)
            sample.superpoint_probs = probs
            if self.structure_thr < 1:
                self._clear_structure(sample)

    def finish(self, sample: Det3DDataSample) -> None:
        """Add the semantic and the panoptic result."""
        if "superpoint_probs" not in sample:
            return
        fine, labels = sample.superpoints.fine, sample.superpoint_probs.argmax(1)
        objects, owner = claim_superpoints(
            sample.pred_instances_3d, np.arange(len(labels)), self.score_thr
        )
        ids = labels.new_tensor(owner)
        labels[ids >= 0] = objects.labels_3d.to(ids.device)[ids[ids >= 0]]
        sample.pred_pts_seg = PointData(pts_semantic_mask=labels[fine], panoptic_ids=ids[fine])

    def open_to_objects(self, sample: Det3DDataSample) -> np.ndarray:
        """Return the probability that each superpoint is no structure, (S,), as it bears on masks.

        It is 0 past `structure_thr`, and 1 everywhere if masks may lie on structure.
        """
        if self.structure_thr >= 1 or "superpoint_probs" not in sample:
            return np.ones(int(sample.superpoints.fine.max()) + 1, np.float32)
        structure, _ = self._structure(sample)
        return (1 - structure) * (structure <= self.structure_thr)

    def _structure(self, sample: Det3DDataSample) -> tuple[np.ndarray, np.ndarray]:
        """Return each superpoint's probability of wall, floor or ceiling, and its points, (S,)."""
        structure = sample.superpoint_probs[:, self.void + 1 :].sum(1).detach().cpu().numpy()
        return structure, np.bincount(sample.superpoints.fine.cpu(), minlength=len(structure))

    def _clear_structure(self, sample: Det3DDataSample) -> None:
        objects, (structure, sizes) = sample.pred_instances_3d, self._structure(sample)
        table = SparseMasks.of(objects.masks).table.copy()
        table.data &= structure[table.indices] <= self.structure_thr
        table.eliminate_zeros()
        objects.masks = SparseMasks(table, sample.superpoints.fine)
        least = getattr(self.model.post_processor, "min_points", 0)
        sample.pred_instances_3d = take_objects(objects, np.flatnonzero(table @ sizes > least))

    def _doubt(self, sample: Det3DDataSample) -> None:
        objects, (structure, sizes) = sample.pred_instances_3d, self._structure(sample)
        table, scores = objects.masks.table, objects.scores_3d
        clear = (table @ (sizes * (1 - structure)) / (table @ sizes)).clip(0, 1)
        objects.scores_3d = scores = scores * scores.new_tensor(clear**DOUBT)
        order = scores.argsort(descending=True, stable=True).cpu().numpy()
        sample.pred_instances_3d = take_objects(objects, order)

    def adapt_weights(
        self, weights: dict[str, Tensor], saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Keep the rows of labels with the same name. All have to be shown anew.

        Other classes and void start from the class "object", if there is one.
        """
        if saved == classes or "semantic.seen" not in weights:
            return {}
        fitted = {"semantic.seen": torch.zeros_like(self.layers.seen)}
        old, new = list(semantic_classes(saved)), list(semantic_classes(classes))
        if "object" in saved:
            new = [name if name in old and name != "void" else "object" for name in new]
        for key, own in self.layers[-1].state_dict(prefix="semantic.2.").items():
            if weights[key].shape[1:] == own.shape[1:]:
                fitted[key] = carry_rows(own, weights[key], old, new)
        return fitted


def semantic_probs(model: Any, feats: Tensor) -> Tensor | None:
    """Return the `probs` of a model's `SemanticHead`, if it has one."""
    heads = (head for head in model.heads.values() if isinstance(head, SemanticHead))
    return next((head.probs(feats) for head in heads), None)


def match_semantic_weights(weights: dict[str, Tensor], own: dict[str, Tensor], prefix: str) -> None:
    """Fit a checkpoint's `weights` to a model's `own`, if only one of them has a `SemanticHead`.

    The checkpoint's head is left out, or the model's counts as untrained.
    """
    start, seen = f"{prefix}semantic.", f"{prefix}semantic.seen"
    if seen in weights and seen not in own:
        for name in [name for name in weights if name.startswith(start)]:
            del weights[name]
    elif seen in own and not any(name.startswith(start) for name in weights):
        weights.update({name: value for name, value in own.items() if name.startswith(start)})
        weights[seen] = torch.zeros_like(own[seen])
