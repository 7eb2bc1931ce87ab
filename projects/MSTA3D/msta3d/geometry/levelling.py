"""Standing a scan upright by its floor, where it leans too little for the judge to tell."""

import warnings

import numpy as np

from msta3d.geometry.conditioning import Conditioned, condition
from msta3d.geometry.shell import flat_patches
from msta3d.structures.errors import Notice
from msta3d.structures.frame import turn_up
from msta3d.structures.label_sets import FLOOR, WALL
from msta3d.structures.units import parse_up, spell_up

LEVEL = 3  # Degrees. So much tilt adds 10 cm to the depth of a wardrobe.
STRAIGHTER = 0.75  # The most of the walls' lean that may be left.
LEAST_POINTS, MOST_POINTS, LEAST_WIDTH = 100, 5000, 0.3  # The last is a standard deviation.


def levelled(points: Conditioned, structure: np.ndarray | None) -> Conditioned | None:
    """Condition a scan anew if its `structure`, (N,), has a floor that is one sloping plane."""
    if structure is None or points.up_is_stated:
        return None
    scan, frame, rows = points.scan, points.frame, np.flatnonzero(structure == FLOOR)
    if (normal := slope(frame.to_model(scan.xyz[rows[:: 1 + len(rows) // MOST_POINTS]]))) is None:
        return None
    if len(walls := frame.to_model(scan.xyz[structure == WALL])):
        normals = flat_patches(walls)[1]
        if np.abs(normals @ normal).sum() > STRAIGHTER * np.abs(normals[:, 2]).sum():
            return None  # The walls do not lean with it: a ramp, or a floor that drift has bent.
    up = spell_up(normal @ turn_up(frame.up))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The first time has told them.
        again = condition(scan, points.name, frame.options(scan)["unit"], parse_up(up))
    again.source, degrees = points.source, np.degrees(np.arccos(normal[2]))
    text = f"{points.name}: took --up={up}, as its floor slopes by {degrees:.0f} degrees"
    warnings.warn(text, Notice, stacklevel=1)
    return again


def slope(floor: np.ndarray) -> np.ndarray | None:
    """Return the upward normal, (3,), of points, (M, 3), that lie in a plane which is not level."""
    if len(near := floor) < LEAST_POINTS:
        return None
    for _ in range(2):  # The second fit is without what was mistaken for floor.
        variances, axes = np.linalg.eigh(np.cov(near.T))
        off = np.abs((floor - near.mean(0)) @ axes[:, 0])
        near = floor[off <= np.percentile(off, 80)]
    normal = axes[:, 0] * np.sign(axes[2, 0])
    # Steps and a warped floor lie nearly as far from any plane as from a level one.
    flat = 4 * np.median(off) < np.median(np.abs(floor[:, 2] - np.median(floor[:, 2])))
    leans = normal[2] < np.cos(np.radians(LEVEL))
    return normal if leans and flat and variances[1] > LEAST_WIDTH**2 else None
