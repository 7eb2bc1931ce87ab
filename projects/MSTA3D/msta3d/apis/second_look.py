"""What `msta3d segment --thorough` does to a result."""

import os

import torch

from msta3d.apis.scans import blaming
from msta3d.fileio.posed_photos import read_views
from msta3d.geometry.conditioning import Conditioned
from msta3d.models.thorough.image_segmenter import ImageSegmenter
from msta3d.models.thorough.lifting import lift
from msta3d.models.thorough.merging import merge
from msta3d.rendering.splatting import fit_surfels, thin_objects
from msta3d.rendering.survey import Survey
from msta3d.structures.segmentation import Segmentation


class SecondLook:
    """Mends a model's objects with what an image segmenter sees in pictures of the scan.

    Args:
        segmenter: A SAM 2 model, by name or folder.
        device: Where it runs.
    """

    def __init__(self, segmenter: str | os.PathLike | None, device: torch.device) -> None:
        self.segmenter = ImageSegmenter(segmenter, device)

    def __call__(
        self,
        points: Conditioned,
        result: Segmentation,
        photos: str | os.PathLike | None,
        score_thr: float,
    ) -> Segmentation:
        """Return the mended `result`, down to a score. `photos` are as `read_views` takes them."""
        views = read_views(photos) if photos else []
        views = [view.moved(points.frame.pose_to_model) for view in views]
        with blaming(points.name):
            survey = survey_of(points, result, bool(views))
            lifted = lift(survey, survey.pictures(self.segmenter.size, views), self.segmenter)
        return merge(result, points.scan.xyz, survey, lifted, score_thr)


def survey_of(points: Conditioned, result: Segmentation, beside_photos: bool = False) -> Survey:
    """Return a scan's surfaces, on the fine superpoints of its result."""
    assert result.superpoints is not None
    fine = points.from_file(result.superpoints[:, 0])
    xyz, rgb, fine, _ = thin_objects(points.xyz, points.shown_colours(beside_photos), fine)
    return Survey(fit_surfels(xyz, rgb, fine), result.superpoints[:, 0].max() + 1)
