"""Scoring I named objects against a `Description`. No single clause can rule an object out."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from msta3d.language.layout import Layout
from msta3d.language.parsing import Clause, Description, Mention
from msta3d.language.relations import Pairs, between, places

LEAST, MOST = 0.01, 400  # What is less likely than that, or not among so many, is passed over.
# What is left of a score where a clause, a colour or a size does not fit at all.
WRONG_CLAUSE, WRONG_COLOUR, WRONG_SIZE, WRONG_PLACE = 0.1, 0.04, 0.25, 0.3
ENOUGH_COLOUR = 0.35  # The share of an object at which a colour is its own.


def ground(
    description: Description,
    layout: Layout,
    quality: np.ndarray,
    named: Callable[[Sequence[str]], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's merit, which ranks them, and its score from 0 to 1, each (I,).

    A merit falls with each condition that fits less than fully. In a score, a long sentence counts
    as a short one: it is the name's probability times the geometric mean of the fits.

    Args:
        description: What `parse` made of a sentence.
        layout: The objects.
        quality: How surely each is an object at all, (I,).
        named: Gives the probability that each of K names fits each object, (I, K).
    """
    phrases = sorted({mention.phrase for mention in description.mentions} - {""})
    table = dict(zip(phrases, named(phrases).T, strict=True)) if phrases else {}

    def called(mention: Mention) -> np.ndarray:
        return quality * table.get(mention.phrase, 1)

    def weigh(mention: Mention) -> np.ndarray:
        return (own := called(mention)) * _fits_words(mention, layout, own)

    names, scores = called(description.target), weigh(description.target)
    rows, view = _likely(scores), None
    if description.view and (seen := weigh(description.view)).any():
        view = -layout.front[seen.argmax()]
    for clause in description.clauses:
        landmarks = [_relative(weigh(mention)) for mention in clause.landmarks]
        if (fits := _fits(clause, layout, rows, _relative(names)[rows], landmarks, view)) is None:
            continue
        least = WRONG_CLAUSE if landmarks else WRONG_PLACE
        scores[rows] *= least + (1 - least) * (1 - fits if clause.negated else fits)
    scores[np.setdiff1d(np.arange(len(scores)), rows)] = 0
    target = description.target
    conditions = len(description.clauses) + len(target.sizes) + bool(target.colours)
    return scores, names * (scores / names.clip(1e-12)) ** (1 / max(conditions, 1))


def _relative(scores: np.ndarray) -> np.ndarray:
    """Scale scores up, since the speaker sees such a thing, unless none is likely at all."""
    return scores / max(scores.max(initial=0), 0.1)


def _likely(scores: np.ndarray) -> np.ndarray:
    rows = np.argsort(-scores, kind="stable")[:MOST]
    return rows[scores[rows] > LEAST * scores.max(initial=0)]


def _most(values: np.ndarray, rivals: np.ndarray, blur: float, rank: int = 0) -> np.ndarray:
    """Return the chance that `rank` of the `rivals`, (A,), have greater values than each, (A,)."""
    beaten = rivals * expit((values - values[:, None]) / blur) * (1 - np.eye(len(values)))
    if not rank:
        return (1 - beaten).prod(1)
    return np.exp(-2 * (beaten.sum(1) - rank) ** 2)


def _fits_words(mention: Mention, layout: Layout, names: np.ndarray) -> np.ndarray:
    """Return how well each object has a mention's colours and sizes, (I,)."""
    fits, rows = np.ones(len(names)), _likely(names)
    if layout.colours and mention.colours:
        shares = np.array([layout.colours[colour] for colour in mention.colours])
        share = (shares * len(shares) / ENOUGH_COLOUR).clip(max=1).mean(0)
        fits *= WRONG_COLOUR + (1 - WRONG_COLOUR) * share
    length, width, height, base = layout.extent[rows].T + 0.1
    values = dict(largest=np.log(length * width * height) / 2, tallest=np.log(height))
    values |= dict(longest=np.log(length), highest=base + height / 2)
    opposites = dict(smallest="largest", shortest="tallest", narrowest="longest", lowest="highest")
    for size in mention.sizes:
        own = values[size] if size in values else -values[opposites[size]]
        fits[rows] *= WRONG_SIZE + (1 - WRONG_SIZE) * _most(own, _relative(names)[rows], 0.08)
    return fits


def _fits(
    clause: Clause,
    layout: Layout,
    rows: np.ndarray,
    rivals: np.ndarray,
    landmarks: list[np.ndarray],
    view: np.ndarray | None,
) -> np.ndarray | None:
    """Return how well A candidates fit a clause, (A,), or None if the scan cannot tell."""
    if not landmarks:
        return _fits_alone(clause, layout, rows, rivals, view)
    if not all(weights.any() for weights in landmarks):
        return None
    pairs = [Pairs(layout, rows, _likely(weights), view) for weights in landmarks]
    # Nothing is its own landmark.
    weights = [
        w[p.columns] * (rows[:, None] != p.columns) for w, p in zip(landmarks, pairs, strict=True)
    ]
    first, own = pairs[0], weights[0]
    if clause.relation == "between":
        each = range(len(rows))
        tables = (between(first, pairs[-1], i) * np.outer(own[i], weights[-1][i]) for i in each)
        return np.array([table.max() for table in tables])
    if clause.relation in ("nearest", "farthest"):
        sign = 1 if clause.relation == "farthest" else -1
        shares = own**2 / (own**2).sum(1, keepdims=True).clip(1e-9)
        return (
            shares
            * np.transpose([_most(sign * d, rivals, 0.15, clause.rank) for d in first.distances.T])
        ).sum(1)
    return (getattr(first, clause.relation)() * own).max(1)


def _fits_alone(
    clause: Clause, layout: Layout, rows: np.ndarray, rivals: np.ndarray, view: np.ndarray | None
) -> np.ndarray:
    """Return the fit to a part of the room, or to a place among the others of the kind."""
    centres, relation = layout.centres[rows], clause.relation
    if relation in ("left", "right"):
        x, y = -rivals @ layout.opening[rows] / max(rivals.sum(), 1e-9) if view is None else view
        return _most(
            centres[:, :2] @ (y, -x) * (1 if relation == "right" else -1), rivals, 0.15, clause.rank
        )
    if relation == "alone":
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
        return (1 - rivals * (gaps < 1.2) * (1 - np.eye(len(rows)))).prod(1)
    return places(layout)[relation][rows]
