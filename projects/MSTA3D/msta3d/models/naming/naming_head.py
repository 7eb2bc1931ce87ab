from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.msta3d import MSTA3D, with_head
from msta3d.ops.objects import SCORE_THR, claim_superpoints
from msta3d.structures.masks import SuperpointMasks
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
        """Name the objects as `msta3d name` does, and leave out those that get no name.

        With `true_masks`, the sample gains `true_names`: the `labels_3d` that its true objects
        got, with -1 for none, and their `true_labels`. A sample without `names` stays as it is.
        """
        if "names" not in sample:
            return
        fine, scan, namer = sample.superpoints.fine.cpu(), sample.scan, self.namer.to(points.device)
        found = sample.pred_instances_3d.to("cpu")
        objects, instance = claim_superpoints(found, fine.numpy(), self.score_thr)
        naming = namer(scan.xyz, scan.rgb, instance, len(objects), sample.names, sample.photos)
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

    def _name_truth(self, sample: Det3DDataSample) -> InstanceData:
        truth, scan, names = sample.eval_ann_info, sample.scan, sample.names
        labels, ids = truth["pts_semantic_mask"], truth["pts_instance_mask"]
        scored, instance = (labels < len(names)) & (ids >= 0), np.full(len(ids), -1)
        # An id that spans two classes is two objects, as in ScanNet's evaluation.
        instance[scored], codes = pd.factorize((ids * len(names) + labels)[scored])
        naming = self.namer(scan.xyz, scan.rgb, instance, len(codes), names, sample.photos)
        return InstanceData(labels_3d=naming.label, true_labels=codes % len(names))


@MODELS.register_module()
@trusted("feature_cache", "namer")
class OpenVocabularyMSTA3D(MSTA3D):
    """`MSTA3D` with a `NamingHead` as "naming", whose arguments stand among the model's own."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**with_head("naming", "NamingHead", settings))
