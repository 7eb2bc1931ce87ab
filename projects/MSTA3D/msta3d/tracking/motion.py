"""Whether two pieces of surface are one upright thing in two places. Lengths are in metres."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

TURNS, BEST_TURNS, STEPS, SAMPLES = 24, 6, 6, 120
AS_GOOD = 0.04  # Of the turns that fit so nearly as well as the best, the smallest is taken.


class Motion(NamedTuple):
    """A turn about z in radians, anticlockwise, and how well it and a shift fit, from 0 to 1."""

    turn: float
    fit: float


def fit_motion(before: np.ndarray, after: np.ndarray, radius: float) -> Motion:
    """Lay the smaller of two sets of points, (P, 3) and (Q, 3), on the other, from many turns.

    The fit is the share of it that then lies within `radius` of the other, lessened by what of the
    other it leaves bare. A scan sees only some sides of a thing.
    """
    if len(before) > len(after):
        turn, fit = fit_motion(after, before, radius)
        return Motion(-turn, fit)
    rng, tree = np.random.default_rng(0), KDTree(after := after - after.mean(0))
    before = before - before.mean(0)
    some = rng.permutation(before)[:SAMPLES]
    turns, shifts = 2 * np.pi * (np.arange(TURNS) / TURNS - 0.5), np.zeros((TURNS, 3))
    shifts[:, 2] = np.percentile(after[:, 2], 95) - np.percentile(before[:, 2], 95)
    for step in range(2 * STEPS):
        gaps, rows = tree.query(_moved(some, turns, shifts))
        if step == STEPS // 2:
            best = np.argsort(gaps.clip(max=2 * radius).mean(1), kind="stable")[:BEST_TURNS]
            gaps, rows = gaps[best], rows[best]
        weights = 1 / (1 + (gaps / (2 * radius)) ** 2)
        turns, shifts = _best_motions(some, after[rows], weights / weights.sum(1, keepdims=True))
    forth = _closeness(tree.query(_moved(some, turns, shifts))[0], radius)
    others = rng.permutation(after)[:SAMPLES] - shifts[:, None]
    back = _closeness(KDTree(before).query(_moved(others, -turns, 0 * shifts))[0], radius)
    fits = forth * np.sqrt(back)
    least = np.where(fits >= fits.max() - AS_GOOD, np.abs(turns), np.inf).argmin()
    return Motion(float(turns[least]), float(fits.max()))


def _closeness(gaps: np.ndarray, radius: float) -> np.ndarray:
    return (2 - gaps / (0.7 * radius)).clip(0, 1).mean(1)


def _moved(xyz: np.ndarray, turns: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return points, (P, 3) or (T, P, 3), under T motions, (T, P, 3)."""
    plan = (xyz[..., 0] + 1j * xyz[..., 1]) * np.exp(1j * turns)[:, None]
    return np.stack([plan.real, plan.imag, xyz[..., 2] + 0 * plan.real], 2) + shifts[:, None]


def _best_motions(
    xyz: np.ndarray, goals: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the T turns and shifts that bring points, (P, 3), nearest to `goals`, (T, P, 3)."""
    start, end = weights @ xyz, np.einsum("tp,tpc->tc", weights, goals)
    a, b = ((p - mean[:, None])[..., :2] @ (1, 1j) for p, mean in ((xyz, start), (goals, end)))
    turns = np.angle((weights * a.conj() * b).sum(1))
    return turns, end - _moved(start[:, None], turns, 0 * end)[:, 0]
