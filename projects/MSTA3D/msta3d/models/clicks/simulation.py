"""A user who wants one thing, and keeps clicking where the mask is most wrong."""

import numpy as np

from msta3d.models.clicks.canvas import Canvas
from msta3d.ops.clicks import Clicks, error_depths

SEEN = 2500  # Points at which the user looks.
# How often what is wanted is two objects, a part of one, or a patch of any surface. People differ
# on what one object is, and in real scans a model often takes a door for a piece of wall.
JOINED, PART, PATCH = 0.12, 0.1, 0.04
# How often the right proposals are withheld; a flawed one is there to correct, or a mask that has
# swallowed another object; and a click is not deep in its error.
UNPROPOSED, STARTED, SWALLOWED, CARELESS = 0.15, 0.15, 0.07, 0.3


class User:
    """Draws what to select, and how to begin.

    Args:
        canvas: A scan of N points.
        objects: Each point's true object, (N,), or -1.
        target: The object to select, more or less.
        rng: Decides all else.

    Attributes:
        truth: What is wanted, (N,) bool.
        shares: The same for each piece, (P,).
        weights: Of the proposals, (Q,). Those that are right may be withheld.
        clicks: Those so far.
    """

    def __init__(
        self, canvas: Canvas, objects: np.ndarray, target: int, rng: np.random.Generator
    ) -> None:
        self.canvas, self.rng = canvas, rng
        self.truth = self._varied(objects, objects == target)
        self.shares = canvas.shares(self.truth)
        ious = canvas.ious(self.truth)
        self.weights = canvas.weights * ((ious < 0.4) | (rng.random() > UNPROPOSED))
        self.clicks, mask = Clicks(), np.zeros(len(objects), bool)
        if rng.random() < STARTED and (flawed := (ious > 0.15) & (ious < 0.85)).any():
            members = canvas.masks[rng.choice(np.flatnonzero(flawed))] > 0.5
            mask = members[canvas.parents][canvas.pieces]
            self.clicks = Clicks(start=mask)
        elif rng.random() < SWALLOWED:
            gaps = np.linalg.norm(canvas.xyz - canvas.xyz[self.truth].mean(0), axis=1)
            gaps = np.where(
                (objects >= 0) & ~self.truth, gaps * rng.uniform(1, 9, len(gaps)), np.inf
            )
            mask = self.truth | (objects == objects[gaps.argmin()])
            self.clicks = Clicks(start=mask)
        self.click(mask)

    def _varied(self, objects: np.ndarray, own: np.ndarray) -> np.ndarray:
        canvas, rng = self.canvas, self.rng
        kind = rng.choice(4, p=(JOINED, PART, PATCH, 1 - JOINED - PART - PATCH))
        if kind == 0:
            beside = canvas.costs @ (canvas.shares(own) > 0.5) > 0
            others = np.setdiff1d(objects[beside[canvas.pieces] & ~own], -1)
            return own | np.isin(objects, rng.permutation(others)[: rng.integers(1, 4)])
        if kind == 1:  # Cut across its height or its length, between superpoints or through them.
            places = canvas.xyz[own]
            length = np.linalg.eigh(np.cov(places[:, :2].T))[1][:, 1]
            along = places @ ((0, 0, 1) if rng.random() < 0.3 else (*length, 0))
            if rng.random() < 0.6:
                parents = canvas.parents[canvas.pieces[own]]
                along = (np.bincount(parents, along) / np.bincount(parents).clip(1))[parents]
            along *= rng.choice((-1, 1))
            own = own.copy()
            own[own] = along <= np.quantile(along, rng.uniform(0.2, 0.7))
        elif kind == 2:
            middle, fine = rng.integers(len(own)), canvas.parents[canvas.pieces]
            offsets = canvas.xyz - canvas.xyz[middle]
            wide, high = rng.uniform(0.2, 0.6), rng.uniform(0.2, 1.1)
            own = (np.hypot(*offsets[:, :2].T) < wide) & (abs(offsets[:, 2]) < high)
            own &= fine == fine[middle]
        return own

    def click(self, mask: np.ndarray) -> None:
        """Add a click where a mask, (N,) bool, is wrong."""
        xyz, rng = self.canvas.xyz, self.rng
        if not len(wrong := np.flatnonzero(mask != self.truth)):
            wrong = np.flatnonzero(self.truth)  # One more inside does no harm.
        low, high = xyz[wrong].min(0) - 0.2, xyz[wrong].max(0) + 0.2
        centres = self.canvas.means[:, :3]
        around = np.flatnonzero(((centres > low) & (centres < high)).all(1)[self.canvas.pieces])
        rows = np.r_[rng.choice(wrong), around[rng.random(len(around)) * len(around) < SEEN]]
        depths = error_depths(xyz[rows], mask[rows], self.truth[rows])
        if rng.random() < CARELESS:
            depths *= rng.random(len(rows)) ** 3
        row = rows[depths.argmax()]
        self.clicks = self.clicks.then(row, self.truth[row])
