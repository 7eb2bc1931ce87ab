"""Answering names and sentences from a scan's objects, named as `msta3d name` names them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.language.grounding import ground
from msta3d.language.layout import Layout
from msta3d.language.parsing import parse
from msta3d.models.naming.evidence import mean_shapes, measure_extents
from msta3d.models.naming.name_odds import give_names, name_probabilities, needs_pictures
from msta3d.ops.objects import claim_superpoints, superpoint_structure, take_objects
from msta3d.structures.label_sets import semantic_classes
from msta3d.structures.naming import Naming
from msta3d.structures.prompts import EncodedScan, Prompt

LEAST = 0.25  # The score of a mask that is worth naming.


class NamedObjects:
    """The I objects of a scan, with their sizes and shapes, and their pictures once one is needed.

    Args:
        scan: It has to have `classes`.
        objects: The answer to "all".
        probs: A `SemanticHead`'s, (S, K + 4).
    """

    def __init__(self, scan: EncodedScan, objects: InstanceData, probs: Tensor) -> None:
        self._xyz, self._fine = scan.xyz.cpu().numpy(), scan.superpoints.cpu().numpy()
        self.objects, self._instance = claim_superpoints(objects, self._fine, LEAST)
        self._colours = 127.5 * (1 + scan.means[:, 3:6].cpu().numpy().clip(-1, 1))
        self._structure, self._look = superpoint_structure(probs, scan.classes), scan.look
        height, count = self._xyz[:, 2] - scan.floor.cpu().numpy()[self._fine], len(self.objects)
        self.naming = replace(
            Naming.of_extents(measure_extents(self._xyz, height, self._instance, count)),
            shape=mean_shapes(probs.cpu().numpy(), self._fine, self._instance, count),
            shape_classes=np.array(semantic_classes(scan.classes)),
            mask_score=self.objects.scores_3d.float().cpu().numpy(),
        )

    def answer(self, prompt: Prompt, one: bool) -> InstanceData:
        """As `PromptHead.answer`."""
        if not len(self.objects):
            return self.objects[:0]
        if prompt.kind == "text":
            rows, scores = self._described(prompt.texts[0])
            return self._take(rows[: 1 if one else None], scores)
        naming, encoder = self._evidence(prompt.texts)
        named = give_names(naming, prompt.texts, encoder)
        table = named.probs * naming.mask_score[:, None]
        rows, labels = (np.arange(len(table)), named.likeliest) if one else np.nonzero(table > 0.01)
        order = np.argsort(-table[rows, labels], kind="stable")
        objects = self._take(rows[order], table[rows, labels][order])
        objects.labels_3d = objects.labels_3d.new_tensor(labels[order])
        return objects

    def _described(self, sentence: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the objects from the best answer on, and their scores."""
        description = parse(sentence)
        naming, encoder = self._evidence(
            [description.target.phrase] * bool(description.target.name)
        )
        merits, scores = ground(
            description,
            self._layout,
            naming.mask_score,
            lambda names: name_probabilities(naming, names, encoder),
        )
        rows = np.argsort(-merits, kind="stable")
        return rows, np.minimum.accumulate(scores[rows])

    def _take(self, rows: np.ndarray, scores: np.ndarray) -> InstanceData:
        objects = take_objects(self.objects, rows)
        objects.scores_3d = torch.from_numpy(scores[: len(rows)]).to(objects.scores_3d)
        return objects

    def _evidence(self, names: Any) -> tuple[Any, Any]:
        """Return the naming and its encoder; with pictures only if one of the names needs them."""
        if self._look and any(needs_pictures(name, self.naming) for name in names):
            return self._pictured
        return self.naming, None

    @cached_property
    def _pictured(self) -> tuple[Naming, Any]:
        assert self._look
        return self._look(self._instance, self.naming)

    @cached_property
    def _layout(self) -> Layout:
        rgb = self._colours[self._fine] if np.ptp(self._colours) > 1 else None
        structure = (
            np.full(len(self._fine), -1) if self._structure is None else self._structure[self._fine]
        )
        assert self.naming.extent is not None
        return Layout.of(self._xyz, rgb, self._instance, structure, self.naming.extent)
