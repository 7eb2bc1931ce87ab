"""Objects that come as an id for each point, and their way onto the conditioned points."""

import warnings

import numpy as np
import pandas as pd
import torch
from scipy.spatial import cKDTree

from msta3d.geometry.conditioning import SAMPLES_PER_AREA, Conditioned
from msta3d.geometry.thinning import sample_faces
from msta3d.kernels.pooling import group_bounds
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
    placed = torch.from_numpy(np.where(np.isfinite(scan.xyz).all(1), rows, -1))
    xyz = torch.from_numpy(np.require(scan.xyz, requirements=["C", "W"]))
    box = np.nan_to_num(group_bounds(xyz, placed, len(ids)).numpy(), posinf=0, neginf=0)
    label, score = np.full(len(ids), -1), np.ones(len(ids), np.float32)
    superpoints = np.broadcast_to(np.int32(-1), (len(rows), 2))
    return Segmentation(rows, label, score, box, (), superpoints, ids=ids)


def carry_objects(scan: Scan, objects: Segmentation, points: Conditioned, title: str) -> np.ndarray:
    """Return the object of each of the M conditioned points, (M,); -1 for none."""
    carried = np.full(len(points.xyz) + 1, -2)
    carried[points.rows] = objects.instance
    carried = carried[:-1]
    if (new := carried == -2).any():
        assert scan.faces is not None
        # Points that were sampled on a face go with most of its corners. The nearest vertex would
        # give a floor of four corners to the furniture on it.
        faces = points.rows[scan.faces]
        faces = faces[(faces >= 0).all(1)]
        corners = np.c_[points.xyz[faces.ravel()], np.median(carried[faces], 1).repeat(3)]
        samples = sample_faces(corners, np.arange(faces.size).reshape(-1, 3), SAMPLES_PER_AREA)
        carried[new] = samples[cKDTree(samples[:, :3]).query(points.xyz[new])[1], 3].round()
    if objects.ids is not None and len(objects) > 1 and objects.instance.min() >= 0:
        for row in np.flatnonzero(np.isin(objects.ids, NONE_IDS)):
            own = points.xyz[carried == row]
            if len(own) and (np.ptp(own, axis=0) > SPAN * np.ptp(points.xyz, axis=0)).all():
                message = "lies all over it, so it is taken to mark no object, and gets no name"
                warnings.warn(f"{title}: the id {objects.ids[row]} {message}", stacklevel=1)
                carried[carried == row] = -1
    return carried
