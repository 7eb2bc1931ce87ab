"""Segmenting turned and scaled copies of a scan, and merging what is found."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.dataset import pseudo_collate
from torch import nn

from msta3d.apis.item import Item, pack
from msta3d.apis.scans import blaming
from msta3d.geometry.conditioning import Conditioned
from msta3d.geometry.heading import headed
from msta3d.geometry.shell import find_shell
from msta3d.models.msta3d.instance_tta_model import merge_views
from msta3d.models.msta3d.msta3d import MSTA3D
from msta3d.models.msta3d.rims import keep_chances
from msta3d.ops.objects import to_segmentation
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

MAX_THREADS = 4  # For superpoints. Each takes the memory of a block.
SCALES = (1.0, 1.15, 1.05, 1.25, 0.95, 1.1)  # A larger copy has finer superpoints.
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def run_passes(
    model: nn.Module, item: Item, count: int, further: Sequence[float] = ()
) -> list[Det3DDataSample]:
    """Return the model's sample for each of the `turned_copies`."""
    if not isinstance(model, MSTA3D):
        raise InputError("only an MSTA3D can merge passes, as --passes and --thorough ask")
    views: list[Det3DDataSample] = []
    with blaming(item.points.name), _each_warning_once():
        for copy, superpoints, scale in turned_copies(item.points, count, further):
            packed, _ = pack(item.pipeline, copy, superpoints=superpoints, height=copy.height)
            packed["data_samples"].set_metainfo(dict(copy_scale=scale, storey=copy.storey))
            batch = model.data_preprocessor(pseudo_collate([packed]), False)
            (view,) = model.predict_superpoints(batch["inputs"], batch["data_samples"])
            keep_chances(view)
            if views:  # Each array that is as long as the scan adds to the peak of memory.
                view.superpoints = PointData(fine=view.superpoints.fine)
            views.append(view)
    return views


def merge_passes(model: Any, views: list[Det3DDataSample]) -> Det3DDataSample:
    """Return what `merge_views` makes of the samples of `run_passes`.

    Its fine `superpoints` are the pieces of all copies'. The first copy's own are `first_fine`
    and `coarse`.
    """
    merged = merge_views(model, views)
    merged.superpoints.first_fine = views[0].superpoints.fine
    return merged


def merged_result(
    points: Conditioned,
    sample: Det3DDataSample,
    classes: tuple[str, ...],
    score_thr: float,
    masks: bool,
) -> Segmentation:
    """Carry what `merge_passes` gives back to the scan's own points."""
    objects, ids = sample.pred_instances_3d, sample.superpoints.cpu()
    pieces, own = (points.to_file(np.c_[fine, ids.coarse]) for fine in (ids.fine, ids.first_fine))
    shell = find_shell(sample.get("superpoint_probs"), classes, points.xyz, ids.fine)
    xyz, faces = points.scan.xyz, points.to_faces(ids.fine.numpy())
    result = to_segmentation(objects, classes, xyz, pieces, score_thr, masks, shell, faces)
    return on_superpoints(replace(result, frame=points.frame), own)


def turned_copies(
    points: Conditioned, count: int, further: Sequence[float] = ()
) -> Iterator[tuple[Conditioned, np.ndarray, float]]:
    """Yield copies of M points, each with superpoints of its own, (M, 2), and its scale.

    The first `count` have the usual `SCALES`, and one follows for each of the `further` scales.
    Turns count from the scan's own long axis, so the copies do not depend on the file's heading.
    Only the first keeps a mesh's faces, which would give every copy the same superpoints.
    """
    first = headed(points.xyz)
    scales = [SCALES[number % len(SCALES)] for number in range(count)] + list(further)

    def copy(number: int) -> Conditioned:
        cos, sin, scale = np.cos(angle := number * GOLDEN_ANGLE), np.sin(angle), scales[number]
        matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * ((-1) ** number, 1, 1)
        xyz, faces = first @ (matrix * scale), None if number else points.faces
        return replace(points, xyz=xyz, faces=faces, height=points.height * scale)

    with ThreadPoolExecutor(min(torch.get_num_threads(), MAX_THREADS)) as pool:
        found = list(pool.map(lambda n: copy(n).superpoints().astype(np.int32), range(len(scales))))
    for number, scale in enumerate(scales):
        yield copy(number), found.pop(0).astype(np.int64), scale


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Hold back the warnings of several passes, and then give each distinct one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for given in {str(given.message): given for given in caught}.values():
        warnings.warn_explicit(given.message, given.category, given.filename, given.lineno)


def on_superpoints(result: Segmentation, superpoints: np.ndarray) -> Segmentation:
    """Give a merged result other `superpoints`, (N, 2), cut where its labels part them."""
    structure = 0 if result.structure is None else result.structure.astype(np.int64) + 1
    fine = superpoints[:, 0].astype(np.int64)
    keys = (fine * (len(result) + 1) + result.instance + 1) * 4 + structure
    cut = superpoints.copy()
    cut[fine >= 0, 0] = pd.factorize(keys[fine >= 0], sort=True)[0]
    return replace(result, superpoints=cut)
