"""The size, place and storey of objects, whichever way their scan lies. Lengths are in metres."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from msta3d.geometry.surface import Surface
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

# At each end of an object, up to this share of its points are strays if they lie beyond a gap.
STRAY_SHARE, GAP = 0.01, 0.05


def measure_objects(result: Segmentation, scan: Scan, frame: Frame) -> Segmentation:
    """Return `result` with `size`, `centre`, `heading` and `storey`, taken on its scan.

    An object that has no point with a position gets zeros.
    """
    surface, count = Surface.of(scan, frame), len(result)
    instance = surface.carry(result.instance)
    rows = np.flatnonzero(instance >= 0)
    rows = rows[np.argsort(instance[rows], kind="stable")]
    parts = np.split(rows, np.bincount(instance[rows], minlength=count).cumsum()[:-1])
    size, centre = np.zeros((count, 3)), np.zeros((count, 3))
    heading, storey = np.zeros(count), np.zeros(count, np.int64)
    for index, part in enumerate(parts):
        if len(part):
            middle, size[index], heading[index] = upright_box(surface.xyz[part])
            centre[index] = frame.to_file(middle)
            storey[index] = np.bincount(surface.floors.storey[part].clip(0)).argmax()
    return replace(result, size=size, centre=centre, heading=heading, storey=storey)


def upright_box(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit the box with the least plan area to points with z up, (N, 3), without their strays.

    Returns:
        Its centre, (3,); its length, width and height, (3,); and the angle from x to its length.
    """
    origin = xyz[0]
    xyz = xyz - origin
    for _ in range(2):
        along = xyz @ _axes(_heading(xyz[:, :2]))
        xyz = xyz[np.logical_and.reduce([_near(values) for values in along.T])]
    axes = _axes(heading := _heading(xyz[:, :2]))
    along = xyz @ axes
    low, high = along.min(0), along.max(0)
    return origin + axes @ (low + high) / 2, high - low, heading


def _axes(heading: float) -> np.ndarray:
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _near(values: np.ndarray) -> np.ndarray:
    count, ordered = int(STRAY_SHARE * len(values)), np.sort(values)
    gaps = np.flatnonzero(np.diff(ordered) > GAP)
    first = gaps[gaps < count].max(initial=-1) + 1
    last = gaps[gaps >= len(values) - 1 - count].min(initial=len(values) - 1)
    return (values >= ordered[first]) & (values <= ordered[last])


def _heading(xy: np.ndarray) -> float:
    try:
        outline = xy[ConvexHull(xy).vertices]
    except QhullError:  # They lie on one line.
        outline = xy[np.lexsort(xy.T)[[0, -1]]]
    dx, dy = (outline - np.roll(outline, 1, 0)).T
    angles = np.arctan2(dy, dx)
    cos, sin = np.cos(angles), np.sin(angles)
    along, across = np.ptp(outline @ [cos, sin], axis=0), np.ptp(outline @ [-sin, cos], axis=0)
    best = (along * across).argmin()
    heading = angles[best] + np.pi / 2 * (across[best] > along[best])
    return float((heading + np.pi / 2) % np.pi - np.pi / 2)
