"""What `msta3d segment --thorough` does in place of merging the usual passes."""

import os
from typing import Any

import numpy as np
from mmdet3d.structures import Det3DDataSample

from msta3d.apis.item import Item
from msta3d.apis.passes import merge_passes, run_passes
from msta3d.apis.scans import blaming
from msta3d.fileio.posed_photos import read_views
from msta3d.geometry.conditioning import Conditioned
from msta3d.models.thorough.image_segmenter import ImageSegmenter
from msta3d.models.thorough.lifted_masks import LiftedMasks
from msta3d.models.thorough.lifting import lift
from msta3d.models.thorough.merging import merge
from msta3d.rendering.splatting import fit_surfels, thin_objects
from msta3d.rendering.survey import Survey
from msta3d.structures.views import View

SMALLER, LARGER = (0.7, 0.75, 0.8, 0.85, 0.9), (1.3, 1.4, 1.6)


class SecondLook:
    """Looks at a scan at further scales with its model, and in pictures with an image segmenter.

    Args:
        model: What `load_model` gives. The segmenter runs on its device.
        segmenter: A SAM 2 model, by name or folder.
    """

    def __init__(self, model: Any, segmenter: str | os.PathLike | None) -> None:
        self.model = model
        self.segmenter = ImageSegmenter(segmenter, model.data_preprocessor.device)

    def __call__(
        self, item: Item, count: int, classes: tuple[str, ...], photos: str | os.PathLike | None
    ) -> Det3DDataSample:
        """Return a sample as `merge_passes` does, from `count` usual passes and the further ones.

        `photos` are as `read_views` takes them.
        """
        views = read_views(photos) if photos else []
        passes = run_passes(self.model, item, count, SMALLER + LARGER)
        groups = passes[:count], passes[count : -len(LARGER)], passes[-len(LARGER) :]
        ranges = [merge_passes(self.model, group) for group in groups]
        superpoints = passes[0].superpoints.fine
        lifted = self._look(item.points, superpoints.cpu().numpy(), views)
        return merge(ranges, passes, lifted, superpoints, classes)

    def _look(self, points: Conditioned, superpoints: np.ndarray, views: list[View]) -> LiftedMasks:
        views = [view.moved(points.frame.pose_to_model) for view in views]
        xyz, rgb, ids, _ = thin_objects(points.xyz, points.shown_colours(bool(views)), superpoints)
        with blaming(points.name):
            survey = Survey(fit_surfels(xyz, rgb, ids), superpoints.max() + 1)
            return lift(survey, survey.pictures(self.segmenter.size, views), self.segmenter)
