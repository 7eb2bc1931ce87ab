"""Objects that come as an id for each point, and their way onto the conditioned points."""

import warnings

import numpy as np
import pandas as pd

from msta3d.geometry.conditioning import Conditioned
from msta3d.ops.objects import point_boxes
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

NONE_IDS = (0, 2**8 - 1, 2**16 - 1)  # What tools without negative ids write for "no object".
SPAN = 0.55  # Of a scan, on every axis. Unlabelled points reach over more, and objects over less.


def objects_from_ids(scan: Scan, instance: np.ndarray) -> Segmentation:
    """Return objects without a class from each point's id, (N,); negative for none."""
    if np.shape(instance) != (len(scan),):
        raise InputError(f"ids of shape {np.shape(instance)} for {len(scan):,} points")
    rows, ids = pd.factorize(np.append(-1, np.maximum(instance, -1)).astype(np.int64), sort=True)
    rows, ids = (rows[1:] - 1).astype(np.int32), ids[1:]
    label, score = np.full(len(ids), -1), np.ones(len(ids), np.float32)
    return Segmentation(rows, label, score, finite_boxes(scan, rows, len(ids)), (), ids=ids)


def finite_boxes(scan: Scan, instance: np.ndarray, count: int) -> np.ndarray:
    """Return the corners, (I, 6), of I objects, (N,). One without a finite point gets zeros."""
    placed = np.where(np.isfinite(scan.xyz).all(1), instance, -1)
    return np.nan_to_num(point_boxes(scan.xyz, placed, count), posinf=0, neginf=0)


def lies_all_over(xyz: np.ndarray, own: np.ndarray) -> bool:
    """Tell whether the `own`, (N,) bool, of finite points, (N, 3), spread as no object does."""
    return bool(own.any() and (np.ptp(xyz[own], axis=0) > SPAN * np.ptp(xyz, axis=0)).all())


def carry_objects(objects: Segmentation, points: Conditioned) -> np.ndarray:
    """Return the object of each of the M conditioned points, (M,); -1 for none."""
    carried = points.from_file(objects.instance)
    if objects.ids is not None and len(objects) > 1 and objects.instance.min() >= 0:
        for row in np.flatnonzero(np.isin(objects.ids, NONE_IDS)):
            if lies_all_over(points.xyz, carried == row):
                message = "lies all over it, so it is taken to mark no object, and gets no name"
                warnings.warn(f"{points.name}: the id {objects.ids[row]} {message}", stacklevel=1)
                carried[carried == row] = -1
    return carried
