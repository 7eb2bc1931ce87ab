"""The size, place and storey of objects, whichever way their scan lies. Lengths are in metres."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from msta3d.geometry import thinning
from msta3d.geometry.storeys import find_storeys
from msta3d.geometry.surface import Surface
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import STOREY_FIGURES, Segmentation, members

# Up to this share of an object's points are strays, if such a gap parts them from the others.
STRAY_SHARE, GAP = 0.02, 0.1
MOST_EDGES = 2000  # Of an outline, which bounds the memory. Only a drawn curve has more.


def measure_objects(result: Segmentation, scan: Scan, frame: Frame) -> Segmentation:
    """Return `result` with `size`, `centre`, `heading`, `storey` and each storey's figures."""
    surface = Surface.of(scan, frame)
    return replace(
        result, **object_figures(result, surface, frame), **storey_figures(result, surface)
    )


def storey_figures(result: Segmentation, surface: Surface) -> dict:
    """Return the `STOREY_FIGURES`, each (T,), if the result tells the building."""
    if result.building is None:
        return {}
    storeys = find_storeys(surface, result)
    return {name: np.array([getattr(one, name) for one in storeys]) for name in STOREY_FIGURES}


def object_figures(result: Segmentation, surface: Surface, frame: Frame) -> dict:
    """Return `size`, `centre`, `heading` and `storey`; zeros for an object without a position."""
    count = len(result)
    if result.face_instance is None:  # A face with one corner elsewhere would stretch the box.
        instance = surface.carry(result.instance)
    else:  # A cabinet's few corners may all have gone to the floor and the wall.
        instance = surface.spread(result, lambda own: own.instance)
    size, centre = np.zeros((count, 3)), np.zeros((count, 3))
    heading, storey = np.zeros(count), np.zeros(count, np.int64)
    for index, part in enumerate(members(instance, count)):
        if len(part):
            middle, size[index], heading[index] = upright_box(without_strays(surface.xyz[part]))
            centre[index] = frame.to_file(middle)
            storey[index] = np.bincount(surface.floors.storey[part].clip(0)).argmax()
    return dict(size=size, centre=centre, heading=heading, storey=storey)


def without_strays(xyz: np.ndarray) -> np.ndarray:
    """Drop the smallest detached parts of points, (N, 3), as far as they hold few of them."""
    cells = thinning.number_cells(xyz, GAP / 2)
    places = thinning.group_means(xyz, cells)
    part = thinning.linked_parts(places, GAP)[cells]
    sizes = np.bincount(part)
    ordered = np.sort(sizes)
    least = ordered[ordered.cumsum() > STRAY_SHARE * len(xyz)][0]
    return xyz[sizes[part] >= least]


def upright_box(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit the box with the least plan area around points with z up, (N, 3).

    Returns:
        Its centre, (3,); its length, width and height, (3,); and the angle from x to its length.
    """
    origin, xyz = xyz[0], xyz - xyz[0]
    heading = _heading(xyz[:, :2])
    cos, sin = np.cos(heading), np.sin(heading)
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    along = axes @ xyz.T
    low, high = along.min(1), along.max(1)
    return origin + (low + high) / 2 @ axes, high - low, heading


def _heading(xy: np.ndarray) -> float:
    """Try each edge of the outline of places, (N, 2), since the least rectangle lies along one."""
    try:
        outline = xy[ConvexHull(xy).vertices]
    except QhullError:  # They lie on one line.
        along = xy[:, np.ptp(xy, axis=0).argmax()]
        outline = xy[[along.argmin(), along.argmax()]]
    outline = outline[:: 1 + len(outline) // MOST_EDGES]
    dx, dy = (outline - np.roll(outline, 1, 0)).T
    angles = np.arctan2(dy, dx)
    cos, sin = np.cos(angles), np.sin(angles)
    along, across = np.ptp(outline @ [cos, sin], axis=0), np.ptp(outline @ [-sin, cos], axis=0)
    # Around a triangle, all three rectangles have one area. The longest side breaks such ties.
    best = (along * (across - 1e-6)).argmin()
    heading = angles[best] + np.pi / 2 * (across[best] > along[best])
    return float((heading + np.pi / 2) % np.pi - np.pi / 2)
