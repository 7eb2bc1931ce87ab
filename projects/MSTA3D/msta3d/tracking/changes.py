"""From what two scans do not share to things that were removed, added or moved."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from msta3d.geometry.sizes import upright_box, without_strays
from msta3d.tracking.differences import Comparison, Difference
from msta3d.tracking.motion import fit_motion

CONFIDENCE_THR = 0.55
SNUG = 0.55  # Two shapes are compared at this part of the radius at which two scans are.
MIN_FIT, BEST_FIT, DOUBT = 0.25, 0.9, 2.5
TELLING = 50  # Points that make a shape.
MIN_SHIFT, MIN_TURN = 0.12, 0.25  # Metres and radians. A move of less is drift.
RIVALS = 6  # The nearest lookalikes that a thing is laid on.
SHAPE_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Change:
    """A thing that is gone from one place, or new in one, or both.

    Attributes:
        old: It in the earlier scan, if it is there.
        new: It in the later one, likewise.
        confidence: From 0 to 1.
        turn: Of a move, in radians, anticlockwise from above.
    """

    old: Difference | None
    new: Difference | None
    confidence: float
    turn: float = 0.0

    @property
    def kind(self) -> str:
        return "moved" if self.old and self.new else "removed" if self.old else "added"

    @property
    def before(self) -> np.ndarray:
        """Its rows in the earlier surface, (P,)."""
        return self.old.rows if self.old else np.zeros(0, int)

    @property
    def after(self) -> np.ndarray:
        """Its rows in the later one, (Q,)."""
        return self.new.rows if self.new else np.zeros(0, int)

    @property
    def is_drift(self) -> bool:
        """Whether it is a move that is too small to trust."""
        if not (self.old and self.new) or abs(self.turn) >= MIN_TURN:
            return False
        return bool(np.linalg.norm(self.new.xyz.mean(0) - self.old.xyz.mean(0)) < MIN_SHIFT)

    def describe(self) -> dict:
        """Return the keys of the report, and some points before and after: `shape`, `new_shape`."""
        told: dict = dict(change=self.kind, confidence=self.confidence)
        ends = [end.xyz for end in (self.old, self.new) if end]
        told["size"] = upright_box(without_strays(max(ends, key=len)))[1]
        for end, place, shape in ((self.old, "before", "shape"), (self.new, "after", "new_shape")):
            if end:
                told[place] = end.xyz.mean(0)
                told[shape] = np.random.default_rng(0).permutation(end.xyz)[:SHAPE_POINTS]
        return told | dict(turn=self.turn) if len(ends) == 2 else told


def find_changes(gone: Comparison, new: Comparison) -> list[Change]:
    """Return the changes, the surest first, given the earlier scan against the later and back."""
    olds, news = gone.differences(), new.differences()
    moves, merits = {}, np.zeros((len(olds), len(news)))
    centres = np.reshape([one.xyz.mean(0) for one in news], (-1, 3))
    for row, old in enumerate(olds):
        ways = np.linalg.norm(centres - old.xyz.mean(0), axis=1)
        hopeful = (k for k in ways.argsort(kind="stable") if _odds(old, news[k], BEST_FIT) > 0)
        for column in islice(hopeful, RIVALS):
            turn, fit = fit_motion(old.xyz, news[column].xyz, SNUG * gone.radius)
            if fit >= MIN_FIT and (odds := _odds(old, news[column], fit)) > 0:
                sure = 1 - (1 - old.confidence) * (1 - news[column].confidence)
                moves[row, column] = Change(old, news[column], sure, turn)
                merits[row, column] = odds / (1 + 0.02 * ways[column])
    pairs = zip(*linear_sum_assignment(merits, maximize=True), strict=True)
    changes = [moves[pair] for pair in pairs if pair in moves]
    used = {end for change in changes for end in (change.old, change.new)}
    changes += [Change(old, None, old.confidence) for old in olds if old not in used]
    changes += [Change(None, one, one.confidence) for one in news if one not in used]
    sure = (
        change for change in changes if change.confidence >= CONFIDENCE_THR and not change.is_drift
    )
    return sorted(sure, key=lambda change: -change.confidence)


def _odds(old: Difference, new: Difference, fit: float) -> float:
    """Return the logit that two differences are one thing, if their shapes have this `fit`."""
    if (
        max(old.confidence, new.confidence) < CONFIDENCE_THR
        or abs(np.log(len(old.rows) / len(new.rows))) > 1.4
    ):
        return -np.inf
    # Most things stay on the floor, or on the table. One that is lifted keeps its own height.
    bottom, top = old.levels - new.levels
    step = min(abs(top), abs(top - bottom) + 0.1, 0.25)
    sure, tint = min(old.confidence, new.confidence), np.ptp(old.tint - new.tint)
    fit *= min(1, min(len(old.rows), len(new.rows)) / TELLING)  # A scrap fits anything.
    return float(5.5 * fit + 3 * sure - 20 * step - 3 * tint - DOUBT)
