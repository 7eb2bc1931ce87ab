from collections import deque

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from msta3d.structures.prompts import SHARPNESS

MIN_OVERLAP = 0.25
PER_METRE, FARTHEST = 0.25, 4.0  # What distance takes off a logit.


class RescanTracker:
    """Gives objects ids that last from scan to scan. A track never expires.

    Objects that lie where a track lay are matched first. The others are matched one to one on
    UNINEXT's two-way softmax, in which distance breaks ties between objects that look alike.

    Args:
        min_cosine: The least cosine of a match. With one track a softmax is always 1, so
            without this anything would match.
        min_cosine_in_place: The same for an object that lies where the track lay.
        memory: A track's embedding is a mean of its last so many, the later weighted more.
    """

    def __init__(
        self, min_cosine: float = 0.5, min_cosine_in_place: float = 0.1, memory: int = 3
    ) -> None:
        self.min_cosine, self.min_cosine_in_place = min_cosine, min_cosine_in_place
        self.memory = memory
        self.tracks: list[deque] = []

    def update(
        self,
        embeddings: np.ndarray,
        distances: np.ndarray | None = None,
        overlaps: np.ndarray | None = None,
        movable: np.ndarray | None = None,
        starts: np.ndarray | None = None,
    ) -> np.ndarray:
        """Match a scan's I objects with the T tracks, and remember them. Returns their ids, (I,).

        Args:
            embeddings: Unit vectors, (I, D).
            distances: In an aligned scan, metres from each track's last place, (I, T).
            overlaps: In an aligned scan, how much each covers of that place, (I, T), 0 to 1.
            movable: The pairs that may match though they do not overlap, (I, T). By default all.
            starts: The objects that may start a track, (I,). The others get -1 if none matches.
        """
        ids = self.match(embeddings, distances, overlaps, movable)
        for row, embedding in enumerate(embeddings):
            if ids[row] < 0 and (starts is None or starts[row]):
                ids[row] = len(self.tracks)
                self.tracks.append(deque(maxlen=self.memory))
            if ids[row] >= 0:
                self.tracks[ids[row]].append(embedding.copy())
        return ids

    def match(
        self,
        embeddings: np.ndarray,
        distances: np.ndarray | None = None,
        overlaps: np.ndarray | None = None,
        movable: np.ndarray | None = None,
        least: float = 0.0,
    ) -> np.ndarray:
        """As `update`, but remember nothing and start no track. `least` raises `min_cosine`."""
        ids = np.full(len(embeddings), -1)
        if not len(embeddings) or not self.tracks:
            return ids
        means = np.array([np.arange(1, len(t) + 1) @ np.array(t) for t in self.tracks])
        cosines = embeddings @ means.T / np.linalg.norm(means, axis=1).clip(1e-9)
        if overlaps is not None:
            in_place = (overlaps > MIN_OVERLAP) & (cosines > self.min_cosine_in_place)
            _assign(ids, overlaps + 0.25 * cosines, in_place)
        allowed = (cosines > max(self.min_cosine, least)) & (True if movable is None else movable)
        allowed[ids >= 0] = allowed[:, ids[ids >= 0]] = False
        logits = SHARPNESS * cosines
        if distances is not None:
            logits = logits - PER_METRE * distances.clip(max=FARTHEST)
        logits = np.where(allowed, logits, -1e4)
        _assign(ids, (softmax(logits, 0) + softmax(logits, 1)) / 2, allowed)
        return ids


def _assign(ids: np.ndarray, scores: np.ndarray, allowed: np.ndarray) -> None:
    """Enter in `ids` (I,) the `allowed` pairs with the greatest sum of `scores`, (I, T)."""
    rows, columns = linear_sum_assignment(np.where(allowed, scores, 0), maximize=True)
    kept = allowed[rows, columns]
    ids[rows[kept]] = columns[kept]
