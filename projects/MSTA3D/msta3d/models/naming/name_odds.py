"""From what is known of I objects to the probability that each of K names fits them.

An object is one of the T `kinds`, or what a name outside them says. So a name competes with all
that a room may hold, and not only with the names beside it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp, softmax

from msta3d.models.naming.evidence import kind_logits, kind_prior, own_classes
from msta3d.structures.kinds import covered, kind_of, kinds, kinds_for, plain
from msta3d.structures.naming import Naming

NAME_THR = 1 / 3  # On a name's probability times the mask's score.
PICTURE_WEIGHT = 0.4  # On the encoder's own logits, which are too sure of rendered pictures.
MISLED = 0.02  # Added to each kind's share by the pictures, so that they cannot veto a shape.
NEW_NAME = 0.1  # The prior of a name outside the kinds, against 1 for all of those.
TRUST = 1.5  # The logit that further words, as in "red chair", are true before any picture.


def name_probabilities(naming: Naming, names: Sequence[str], encoder: Any = None) -> np.ndarray:
    """Return the probability that each name fits each object, (I, K) float32.

    A name of a kind fits the narrower kinds too. A name outside the kinds gets no less than the
    pictures alone give it, since shape and size only share out the rest.

    Args:
        naming: The objects.
        names: K names.
        encoder: The `ImageTextEncoder` that made their vectors. Without it, those do not count.
    """
    index, further = np.array([kind_of(name) for name in names]).T
    meant = [
        kinds_for(n) or (covered(row) if row >= 0 else ())
        for n, row in zip(names, index, strict=True)
    ]
    new, taught = np.array([not own for own in meant]), own_classes(naming, names)
    looks, own = (_looks(naming, n, encoder) for n in ([kind.name for kind in kinds()], names))
    probs = np.zeros(own.shape, np.float32)
    by_pictures = logsumexp(looks + np.log(kind_prior()), 1)
    shares = softmax(np.c_[by_pictures, own[:, new] + np.log(NEW_NAME)], 1)
    shares[~naming.seen if encoder else ...] = np.arange(shares.shape[1]) == 0
    probs[:, new] = shares[:, 1:]
    shaped = False if naming.shape is None else naming.shape.any(1, keepdims=True)
    hints = np.where(shaped, np.log(softmax(looks, 1) + MISLED), looks / PICTURE_WEIGHT)
    of_kinds = shares[:, :1] * softmax(kind_logits(naming) + hints, 1)
    for column in np.flatnonzero(~new):
        probs[:, column] = of_kinds[:, meant[column]].sum(1)
    further = np.flatnonzero(further & ~np.array([bool(kinds_for(name)) for name in names]))
    probs[:, further] *= expit(TRUST + own[:, further] - looks[:, index[further]])
    probs *= 1 - taught.sum(1, keepdims=True).clip(max=1) * ~new
    return (probs + (1 - probs) * taught).astype(np.float32) * naming.known[:, None]


def needs_pictures(name: str, naming: Naming) -> bool:
    """Tell whether the model that judged some objects' shapes has no class for what is named."""
    classes = set(map(plain, () if naming.shape_classes is None else naming.shape_classes))
    if kinds_for(name) or plain(name) in classes:
        return False
    return (row := kind_of(name)[0]) < 0 or kinds()[row].shapes[0] not in classes - {"object"}


def give_names(naming: Naming, names: Sequence[str], encoder: Any = None) -> Naming:
    """Return `naming` with `probs` and `label`. The arguments are those of `name_probabilities`.

    An object gets its likeliest name if that is sure enough, or a narrower one that has most of
    that probability. Between synonyms, the pictures decide.
    """
    probs, rows = name_probabilities(naming, names, encoder), np.arange(len(naming.label))
    sure = probs * (1 if naming.mask_score is None else naming.mask_score[:, None]) >= NAME_THR
    index, further = np.array([kind_of(name) for name in names]).T
    merit = probs + 1e-4 * expit(_looks(naming, names, encoder) / 20)
    for kind in np.unique(index[index >= 0]):
        below = np.isin(index, covered(kind)[1:]) | ((index == kind) & (further > 0))
        narrower = (probs * sure)[:, below].max(1, initial=0)
        merit[:, (index == kind) & (further == 0)] -= narrower[:, None]
    best = np.where(sure, merit, -1).argmax(1)
    return replace(
        naming, label=np.where(sure[rows, best], best, -1), probs=probs, point_label=None
    )


def _looks(naming: Naming, names: Sequence[str], encoder: Any) -> np.ndarray:
    """Return the names' logits by the pictures, (I, K); zeros for objects without any."""
    if encoder is None or not naming.vectors.shape[1]:
        return np.zeros((len(naming.label), len(names)))
    text = encoder.encode_names(names).cpu().numpy()
    return PICTURE_WEIGHT * encoder.scale * (naming.vectors @ text.T).astype(float)
