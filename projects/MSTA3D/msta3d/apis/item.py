"""A scan between conditioning and the model, and the way back for the model's objects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from mmdet3d.datasets.transforms import LoadPointsFromDict
from mmengine.dataset import Compose
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.apis.scans import blaming
from msta3d.datasets.transforms.geometry import CenterPoints
from msta3d.geometry.conditioning import Conditioned
from msta3d.geometry.shell import find_shell
from msta3d.geometry.sizes import measure_objects
from msta3d.ops.objects import Shell, to_segmentation
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Item:
    """One scan of N points on its way through the inferencer.

    The pipeline runs on first use, since merged passes run it on copies instead.

    Attributes:
        points: The scan, conditioned.
        pipeline: The model's test pipeline.
    """

    points: Conditioned
    pipeline: Compose

    @cached_property
    def _as_it_lies(self) -> tuple[dict, Frame]:
        with blaming(self.points.name):
            return pack(self.pipeline, self.points, superpoints=self.points.superpoints())

    @property
    def packed(self) -> dict:
        """What the pipeline makes of the points."""
        return self._as_it_lies[0]

    @property
    def frame(self) -> Frame:
        """The way from the file's coordinates to those in `packed`."""
        return self._as_it_lies[1]

    @cached_property
    def superpoints(self) -> np.ndarray:
        """The superpoints of the N points as `packed` numbers them, (N, 2); -1 for none."""
        ids = self.packed["data_samples"].superpoints
        return self.points.to_file(np.c_[ids.fine, ids.coarse])

    def shell(self, probs: Tensor | None, classes: tuple[str, ...]) -> Shell | None:
        """Return what `find_shell` makes of a model's `superpoint_probs`."""
        fine = self.packed["data_samples"].superpoints.fine
        return find_shell(probs, classes, self.points.xyz, fine)

    def result(
        self,
        objects: InstanceData,
        classes: tuple[str, ...],
        score_thr: float,
        masks: bool,
        shell: Shell | None = None,
    ) -> Segmentation:
        """Carry a model's objects, and the `Shell` of their superpoints, to the scan's points."""
        xyz, fine = self.points.scan.xyz, objects.masks.superpoints.cpu().numpy()
        ids = self.points.to_file(np.c_[fine, self.packed["data_samples"].superpoints.coarse])
        faces = self.points.to_faces(fine)
        result = to_segmentation(objects, classes, xyz, ids, score_thr, masks, shell, faces)
        return replace(result, frame=self.frame)

    def measured(self, result: Segmentation) -> Segmentation:
        """Give the final objects of this scan their sizes and storeys."""
        return measure_objects(result, self.points.scan, self.points.frame)


def pack(pipeline: Compose, points: Conditioned, **arrays: np.ndarray) -> tuple[dict, Frame]:
    """Run a test pipeline on M points and their `arrays`, among them `superpoints`, (M, 2).

    Returns:
        The model's input, and the way from the file's coordinates to those in it.
    """
    # A pipeline that centres the points anyway gets them centred, which rounds them least.
    steps = pipeline.transforms
    values, frame = points.for_pipeline(any(isinstance(s, CenterPoints) for s in steps))
    loader = next((step for step in steps if isinstance(step, LoadPointsFromDict)), None)
    if loader and list(loader.use_dim) != [*range(6)]:
        values = values[:, loader.use_dim]  # Unlike the loader of files, it takes them all.
    packed = pipeline(dict(arrays, points=values, lidar_path=points.name))
    if len(packed["data_samples"].superpoints) != len(values):
        raise InputError("the test pipeline must keep every point")
    return packed, frame.shifted(packed["data_samples"].get("center", 0))
