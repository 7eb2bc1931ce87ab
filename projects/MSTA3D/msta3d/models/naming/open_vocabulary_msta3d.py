from typing import Any

import numpy as np
import pandas as pd
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData

from msta3d.models.msta3d import MSTA3D
from msta3d.ops.objects import SCORE_THR, claim_superpoints
from msta3d.structures.masks import SuperpointMasks


@MODELS.register_module()
class OpenVocabularyMSTA3D(MSTA3D):
    """MSTA3D with a namer in place of its classes, for testing on a `NamingDataset`.

    It loads MSTA3D's checkpoints, whatever classes they were trained on.

    Args:
        namer: A `CropNamer` or a `DenseNamer`.
        score_thr: Masks that score less are not named.
        true_masks: Whether to name the true masks too, for `NamingAccuracyMetric`.
        **kwargs: As for `MSTA3D`.
    """

    open_vocabulary = True

    def __init__(
        self, namer: dict, score_thr: float = SCORE_THR, true_masks: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.namer, self.score_thr, self.true_masks = MODELS.build(namer), score_thr, true_masks

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Name the objects as `msta3d name` does, and leave out those that get no name.

        With `true_masks`, each sample gains `true_names`: the `labels_3d` that its true objects
        got, with -1 for none, and their `true_labels`.
        """
        self.namer.to(inputs["points"][0].device)
        for points, sample in zip(inputs["points"], super().predict(inputs, samples), strict=True):
            fine, scan, names = sample.superpoints.fine.cpu(), sample.scan, sample.names
            found, instance = claim_superpoints(
                sample.pred_instances_3d, fine.numpy(), self.score_thr
            )
            naming = self.namer(scan.xyz, scan.rgb, instance, len(found), names, sample.photos)
            owner = np.full(sample.num_superpoints["fine"], -1)
            owner[fine] = instance
            scores = found.scores_3d.float().cpu().numpy() * naming.confidence
            named = np.argsort(-scores, kind="stable")
            named = named[naming.label[named] >= 0]
            objects = InstanceData(
                masks=SuperpointMasks(torch.from_numpy(owner == named[:, None]), fine),
                labels_3d=torch.from_numpy(naming.label[named]),
                scores_3d=torch.from_numpy(scores[named]),
            )
            sample.pred_instances_3d = self.add_boxes(objects, points.cpu(), sample)
            if self.true_masks and sample.eval_ann_info:
                sample.true_names = self._name_truth(sample)
        return samples

    def _name_truth(self, sample: Det3DDataSample) -> InstanceData:
        truth, scan, names = sample.eval_ann_info, sample.scan, sample.names
        labels, ids = truth["pts_semantic_mask"], truth["pts_instance_mask"]
        scored, instance = (labels < len(names)) & (ids >= 0), np.full(len(ids), -1)
        # An id that spans two classes is two objects, as in ScanNet's evaluation.
        instance[scored], codes = pd.factorize((ids * len(names) + labels)[scored])
        naming = self.namer(scan.xyz, scan.rgb, instance, len(codes), names, sample.photos)
        return InstanceData(labels_3d=naming.label, true_labels=codes % len(names))
