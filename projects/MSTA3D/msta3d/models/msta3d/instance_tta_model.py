from typing import Any

import numpy as np
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.model import BaseTTAModel
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix, vstack
from torch import Tensor

from msta3d.models.msta3d.mask_voting import common_pieces, vote_on_masks
from msta3d.models.msta3d.msta3d import MSTA3D
from msta3d.models.msta3d.object_post_processing import ObjectPostProcessor
from msta3d.structures.errors import InputError
from msta3d.structures.sparse_masks import SparseMasks


@MODELS.register_module()
class InstanceTTAModel(BaseTTAModel):
    """Runs an `MSTA3D` on each of a scene's `TurnedViews`, and merges the results.

    Masks that agree vote on their superpoints or, if the views have superpoints of their own, on
    the pieces that those cut each other into. An object scores the mean over the views of its
    masks' IoU times score, so one that few views found scores little. Each head then merges what
    it added. Boxes are in the frame of the first view.

    Args:
        module: The model, which `mim test --tta` fills in.
        **kwargs: As for mmengine's `BaseTTAModel`.
    """

    module: MSTA3D

    def __init__(self, module: Any, **kwargs: Any) -> None:
        super().__init__(module, **kwargs)
        if not isinstance(self.module, MSTA3D) or any(
            head.open_vocabulary or head.trains_decoder for head in self.module.heads.values()
        ):
            raise InputError("--tta serves only an MSTA3D without prompts or naming")

    def test_step(self, data: dict) -> list[Det3DDataSample]:
        """Return each scene's sample, as `MSTA3D.predict` does."""
        if not isinstance(data["inputs"], list):
            raise InputError("tta_pipeline has to end in TurnedViews")
        samples = super().test_step(data)
        for points, sample in zip(data["inputs"][0]["points"], samples, strict=True):
            self.module.finish(points.to(sample.superpoints.fine.device), sample)
        return samples

    def merge_preds(self, data_samples_list: Any) -> list[Det3DDataSample]:
        """Merge the views of each scene into a copy of its first view's sample, for `finish`."""
        return [merge_views(self.module, views) for views in data_samples_list]


def merge_views(model: MSTA3D, views: list[Det3DDataSample]) -> Det3DDataSample:
    """Merge a model's samples for views of the same points, as `InstanceTTAModel` describes."""
    sample = views[0].clone()
    fine, parents = common_pieces([view.superpoints.fine for view in views])
    sample.superpoints = PointData(**dict(sample.superpoints.items(), fine=fine))
    for view, rows in zip(views, parents, strict=True):
        view.parents = rows
    # That post-processor gives each mask one label, on which the views may differ. The others
    # give a mask once for each of its likely labels.
    one_label = isinstance(model.post_processor, ObjectPostProcessor)
    sample.pred_instances_3d = _merge_objects(views, fine, one_label)
    for head in model.heads.values():
        head.merge(sample, views)
    return sample


def _merge_objects(views: list[Det3DDataSample], fine: Tensor, one_label: bool) -> InstanceData:
    found = [view.pred_instances_3d for view in views]
    tables = (SparseMasks.of(objects.masks).table for objects in found)
    table = vstack([t[:, v.parents.cpu().numpy()] for t, v in zip(tables, views, strict=True)])
    names = set.intersection(*({k for k, v in o.items() if torch.is_tensor(v)} for o in found))
    fields = {name: torch.cat([o[name] for o in found]) for name in sorted(names - {"queries"})}
    labels, scores = fields["labels_3d"].cpu().numpy(), fields["scores_3d"].float().cpu()
    members, masks, merits = vote_on_masks(
        table.tocsr(),
        np.bincount(fine.cpu().numpy(), minlength=table.shape[1]),
        np.zeros_like(labels) if one_label else labels,
        scores.numpy(),
        np.repeat(np.arange(len(found)), [len(objects) for objects in found]),
    )
    order = np.argsort(-merits, kind="stable")
    rows = fine.new_tensor([_speaker(members[group], labels) for group in order])
    objects = InstanceData(**{name: values[rows] for name, values in fields.items()})
    objects.masks = SparseMasks(masks[order], fine)
    objects.scores_3d = scores.new_tensor(merits[order] / len(found)).to(fine.device)
    return objects


def _speaker(members: csr_matrix, labels: np.ndarray) -> int:
    """Return the best of a group's members, (1, M), among those with its weightiest label."""
    own = labels[members.indices]
    label = np.bincount(own, members.data).argmax()
    return int(members.indices[(members.data * (own == label)).argmax()])
