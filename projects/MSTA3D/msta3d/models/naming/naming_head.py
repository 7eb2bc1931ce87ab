from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.geometry.floors import find_floors
from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.msta3d import MSTA3D, with_head
from msta3d.models.naming.evidence import measure_extents
from msta3d.ops.objects import SCORE_THR, claim_superpoints
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.naming import Naming
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted("namer")
class NamingHead(Head):
    """Puts a namer in place of the model's classes, for testing on a `NamingDataset`.

    It has no weights, so the model loads checkpoints without it, whatever their classes.

    Args:
        model: As for `Head`.
        namer: A `CropNamer`, as by default, or a `DenseNamer`. It is built on first use.
        score_thr: Masks that score less are not named.
        true_masks: Whether to name the true masks too, for `NamingAccuracyMetric`.
    """

    open_vocabulary = True

    def __init__(
        self,
        model: MSTA3D,
        namer: dict | None = None,
        score_thr: float = SCORE_THR,
        true_masks: bool = True,
    ) -> None:
        super().__init__(model)
        self._namer, self.score_thr, self.true_masks = namer, score_thr, true_masks

    @cached_property
    def namer(self) -> Any:
        return MODELS.build(self._namer or dict(type="CropNamer"))

    def predict(self, points: Tensor, sample: Det3DDataSample, feats: Tensor) -> None:
        """Name the objects by their pictures and sizes. A doubtful one gets its likeliest name.

        With `true_masks`, the sample gains `true_names`: the `labels_3d` that its true objects
        got, with -1 for none, and their `true_labels`. A sample without `names` stays as it is.
        """
        if "names" not in sample:
            return
        self.namer.to(points.device)
        fine = sample.superpoints.fine.cpu()
        found = sample.pred_instances_3d.to("cpu")
        objects, instance = claim_superpoints(found, fine.numpy(), self.score_thr)
        naming = self._name(sample, instance, len(objects))
        owner = torch.full((sample.num_superpoints["fine"],), -1)
        owner[fine] = torch.from_numpy(instance).long()
        objects.masks = SuperpointMasks(owner == torch.arange(len(objects))[:, None], fine)
        objects.labels_3d = torch.from_numpy(naming.label)
        objects.scores_3d = objects.scores_3d.float() * torch.from_numpy(naming.confidence)
        order = objects.scores_3d.argsort(descending=True, stable=True)
        named = order[objects.labels_3d[order] >= 0]
        objects = objects[named] if len(named) else objects[:0]
        sample.pred_instances_3d = objects.to(points.device)
        if self.true_masks and sample.eval_ann_info:
            sample.true_names = self._name_truth(sample)

    def _name(self, sample: Det3DDataSample, instance: np.ndarray, count: int) -> Naming:
        xyz, rgb = sample.scan.xyz, sample.scan.rgb
        extent = measure_extents(xyz, xyz[:, 2] - find_floors(xyz).z, instance, count)
        known = Naming.of_extents(extent)
        naming = self.namer(xyz, rgb, instance, known, sample.names, sample.photos)
        return replace(naming, label=naming.likeliest)

    def _name_truth(self, sample: Det3DDataSample) -> InstanceData:
        truth, names = sample.eval_ann_info, sample.names
        labels, ids = truth["pts_semantic_mask"], truth["pts_instance_mask"]
        scored, instance = (labels < len(names)) & (ids >= 0), np.full(len(ids), -1)
        # An id that spans two classes is two objects, as in ScanNet's evaluation.
        instance[scored], codes = pd.factorize((ids * len(names) + labels)[scored])
        naming = self._name(sample, instance, len(codes))
        return InstanceData(labels_3d=naming.label, true_labels=codes % len(names))


@MODELS.register_module()
@trusted("feature_cache", "namer")
class OpenVocabularyMSTA3D(MSTA3D):
    """`MSTA3D` with a `NamingHead` as "naming", whose arguments stand among the model's own."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**with_head("naming", "NamingHead", settings))
