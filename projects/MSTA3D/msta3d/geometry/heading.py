"""A direction in the plan that turns with a scan, so that grids can follow it and not the file."""

import numpy as np


def heading(xyz: np.ndarray) -> np.ndarray:
    """Return the turn about z, (3, 3), that lays the long axis of upright points, (N, 3), along x.

    Its longer end becomes +x.
    """
    plan = xyz[:, 0] + 1j * xyz[:, 1]
    plan -= plan.mean()
    turn = np.exp(-0.5j * np.angle((plan * plan).sum()))
    along = (plan * turn).real
    if (along * along * along).sum() < 0:
        turn *= -1
    return np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])


def headed(xyz: np.ndarray) -> np.ndarray:
    """Return upright points, (N, 3), around their mean in the plan, and turned by their `heading`.

    The result is the same however the points are turned about z.
    """
    # Heights stay exact. Many lie on a voxel's very border, where the rounding of a mean would
    # decide, and that depends on the order of the points.
    return (xyz - (xyz[:, 0].mean(), xyz[:, 1].mean(), 0)) @ heading(xyz).T
