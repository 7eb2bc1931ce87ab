"""From what is known of I objects to the probability that each of K names fits them.

An object is one of the T `kinds`, or what a name outside them says. So a name competes with all
that a room may hold, and not only with the names beside it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from msta3d.models.catseg.encoder import ImageTextEncoder
from msta3d.models.naming.evidence import kind_logits, kind_prior
from msta3d.structures.kinds import covered, kind_of, kinds
from msta3d.structures.naming import Naming

NAME_THR = 0.5
PICTURE_WEIGHT = 0.5  # On the encoder's own logits, which are too sure of rendered pictures.
NEW_NAME = 0.1  # The prior of a name outside the kinds, against 1 for all of those.
TRUST = 1.5  # The logit that further words, as in "red chair", are true before any picture.


def name_probabilities(
    naming: Naming, names: Sequence[str], encoder: ImageTextEncoder | None = None
) -> np.ndarray:
    """Return the probability that each name fits each object, (I, K) float32.

    A name of a kind fits the narrower kinds too. A name outside the kinds gets exactly what the
    pictures alone give it, since shape and size only share out the rest.

    Args:
        naming: The objects.
        names: K names.
        encoder: The model that made their vectors. Without it, the pictures do not count.
    """
    index, further = np.array([kind_of(name) for name in names]).T
    looks, own = (_looks(naming, n, encoder) for n in ([kind.name for kind in kinds()], names))
    by_pictures = logsumexp(looks + np.log(kind_prior()), 1)
    shares = softmax(np.c_[by_pictures, own[:, index < 0] + np.log(NEW_NAME)], 1)
    of_kinds = shares[:, :1] * softmax(kind_logits(naming) + looks, 1)
    probs = np.zeros(own.shape, np.float32)
    probs[:, index < 0] = shares[:, 1:]
    for column in np.flatnonzero(index >= 0):
        probs[:, column] = of_kinds[:, covered(index[column])].sum(1)
    further = further.astype(bool)
    probs[:, further] *= expit(TRUST + own[:, further] - looks[:, index[further]])
    return probs * naming.known[:, None]


def give_names(
    naming: Naming, names: Sequence[str], encoder: ImageTextEncoder | None = None
) -> Naming:
    """Return `naming` with `probs` and `label`. The arguments are those of `name_probabilities`.

    Of the names that are likely enough, an object gets the narrowest, and of equally narrow ones
    that which the pictures favour.
    """
    probs = name_probabilities(naming, names, encoder)
    index = [kind_of(name)[0] for name in names]
    breadth = np.array([len(covered(row)) if row >= 0 else 0 for row in index])
    merit = np.where(
        probs >= NAME_THR, expit(_looks(naming, names, encoder) / 20) - breadth, -np.inf
    )
    label = np.where(probs.max(1) >= NAME_THR, merit.argmax(1), -1)
    return replace(naming, label=label, probs=probs, point_label=None)


def _looks(naming: Naming, names: Sequence[str], encoder: ImageTextEncoder | None) -> np.ndarray:
    """Return the names' logits by the pictures, (I, K); zeros for objects without any."""
    if encoder is None or not naming.vectors.shape[1]:
        return np.zeros((len(naming.label), len(names)))
    text = encoder.encode_names(names).cpu().numpy()
    return PICTURE_WEIGHT * encoder.scale * (naming.vectors @ text.T).astype(float)
