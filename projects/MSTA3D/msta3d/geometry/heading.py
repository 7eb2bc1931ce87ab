"""A direction in the plan that turns with a scan, so that grids can follow it and not the file."""

import numpy as np


def headed(xyz: np.ndarray) -> np.ndarray:
    """Return upright points, (N, 3), around their mean in the plan, with their long axis as x.

    Its longer end is +x. The result is the same however the points are turned about z.
    """
    # Heights stay exact. Many lie on a voxel's very border, where the rounding of a mean would
    # decide, and that depends on the order of the points.
    plan = xyz[:, 0] + 1j * xyz[:, 1]
    plan -= plan.mean()
    plan *= np.exp(-0.5j * np.angle((plan * plan).sum()))
    if (plan.real * plan.real * plan.real).sum() < 0:
        plan *= -1
    return np.c_[plan.real, plan.imag, xyz[:, 2]]
