"""Telling a door, window or picture from a piece of wall, by its outline. Lengths are metres."""

import numpy as np

from msta3d.rendering.survey import Survey

CELL = 0.1
LEAST_SIDE, MOST_WIDTH = 0.25, 1.6
LEAST_FILL = 0.7  # Of the rectangle around it.
SILL, LINTEL, HIGHEST = 0.5, 1.7, 2.4  # It hangs above the first, or reaches up to the second.
ABOVE = 0.25  # So far over its top, the wall goes on.


def is_panel(survey: Survey, rows: np.ndarray) -> bool:
    """Tell whether some surfels form an upright rectangle with more of the scan above it.

    A piece of wall is ragged or wide, or reaches the ceiling or the top of the scan.
    """
    xyz, (bottom, top) = survey.surfels.xyz[rows], np.percentile(survey.height[rows], (1, 99))
    if top - bottom < LEAST_SIDE or top > HIGHEST or (bottom < SILL and top < LINTEL):
        return False
    middle = xyz.mean(0)
    normal = np.linalg.eigh(np.cov(xyz.T))[1][:, 0]
    if abs(normal[2]) > 0.3:
        return False
    along = np.cross(normal, (0, 0, 1)) / np.hypot(*normal[:2])
    face = (xyz - middle) @ np.c_[along, (0, 0, 1)]
    low, high = np.percentile(face, (1, 99), axis=0)
    if not LEAST_SIDE < high[0] - low[0] < MOST_WIDTH:
        return False
    cells = np.unique((face.clip(low, high) - low) // CELL, axis=0)
    edge = middle + np.linspace(low[0], high[0], 9)[:, None] * along + (0, 0, high[1] + ABOVE)
    framed = np.median(survey.tree.query(edge)[0]) < ABOVE - CELL / 2
    return bool(framed and len(cells) >= LEAST_FILL * (cells.max(0) + 1).prod())
