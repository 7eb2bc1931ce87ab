"""Which superpoints are the building itself. Lengths are in metres.

A model takes the front of a cupboard for a wall too, but is less sure of it. So what it is sure of
counts, and the rest only where it lies in a plane of that.
"""

from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree

from msta3d.geometry.thinning import group_means, number_cells
from msta3d.ops.objects import Shell, label_parts, superpoint_structure
from msta3d.structures.label_sets import BUILT_IN

SURE = 0.95
CELL, PATCH = 0.04, 0.3  # Planes are fitted to the cells' means in cubes of the second size.
LEAST_CELLS, THICKEST, NARROWEST = 8, 0.015, 0.035  # The last two are standard deviations.
NEIGHBOURS, REACH = 64, 2.0  # The planes that a place may lie in.
# How far from one may lie what is likeliest to be a wall, floor or ceiling; a door or window; and
# what has a probability of just `POSSIBLE` to be any of them.
FLUSH, RECESSED, EXACT, POSSIBLE = 0.05, 0.2, 0.02, 0.25
VOTES = 16  # Up to so many points of a superpoint are tested.


def find_shell(
    probs: torch.Tensor | None, classes: tuple[str, ...], xyz: np.ndarray, fine: Any
) -> Shell | None:
    """Tell the building from what is in it, if the model knows it.

    Args:
        probs: As `superpoint_structure` takes them, (S, K + 4).
        classes: Likewise.
        xyz: The scan's points, (M, 3).
        fine: Their superpoints, (M,), on the host.
    """
    if probs is None or (structure := superpoint_structure(probs, classes)) is None:
        return None
    parts, values = label_parts(probs, classes), probs.detach().float().cpu().numpy()
    likeliest, probability = parts[values.argmax(1)], values[:, parts >= 0].sum(1)
    fine, likely = np.asarray(fine), likeliest >= 0
    if not likely[fine].any():
        return Shell(structure, likely)
    least = min(SURE, np.median(probability[fine[likely[fine]]]))  # Some models are never sure.
    sure = likely & (probability >= least)
    cases = [sure, likeliest == BUILT_IN, likely, probability > POSSIBLE]
    leeway = np.select(cases, [0, RECESSED, FLUSH, EXACT])

    rows = np.flatnonzero((leeway > 0)[fine])
    rows = rows[np.argsort(fine[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(fine[rows], fine[rows])
    rows = rows[rank % (1 + np.bincount(fine[rows])[fine[rows]] // VOTES) == 0]
    near = _offsets(xyz[rows], *flat_patches(xyz[sure[fine]])) < leeway[fine[rows]]
    return Shell(structure, sure | (np.bincount(fine[rows], 2 * near - 1, len(sure)) > 0))


def flat_patches(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and normals, each (P, 3), of the flat patches of points, (M, 3)."""
    xyz = group_means(xyz, number_cells(xyz, CELL))
    patch = number_cells(xyz, PATCH)
    centres = group_means(xyz, patch)
    around = xyz - centres[patch]
    moments = group_means((around[:, :, None] * around[:, None]).reshape(-1, 9), patch)
    variances, axes = np.linalg.eigh(moments.reshape(-1, 3, 3))
    flat = (variances[:, 0] < THICKEST**2) & (variances[:, 1] > NARROWEST**2)
    flat &= np.bincount(patch) >= LEAST_CELLS
    return centres[flat], axes[flat, :, 0]


def _offsets(xyz: np.ndarray, centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return how far points, (M, 3), lie from the closest of the planes around them, (M,)."""
    cell = number_cells(xyz, PATCH)
    _, near = cKDTree(centres).query(group_means(xyz, cell), NEIGHBOURS, distance_upper_bound=REACH)
    # The tree gives the row after the last for a missing neighbour.
    planes = np.r_[np.c_[normals, (centres * normals).sum(1)], [[0, 0, 0, np.inf]]]
    offsets = np.full(len(xyz), np.inf)
    for rows in near.T:
        own = planes[rows[cell]]
        np.minimum(offsets, np.abs(np.einsum("mk,mk->m", xyz, own[:, :3]) - own[:, 3]), out=offsets)
    return offsets
