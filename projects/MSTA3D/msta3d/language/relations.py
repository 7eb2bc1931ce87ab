"""How well A objects stand in a relation to B others, (A, B), from 0 to 1, by metres."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from msta3d.language.layout import Layout


class Pairs:
    """Has a method for each relation to one landmark.

    Args:
        layout: All objects.
        rows: The A candidates.
        columns: The B landmarks.
        view: The way that the speaker looks, (2,). By default, at each landmark's front.
    """

    def __init__(
        self, layout: Layout, rows: np.ndarray, columns: np.ndarray, view: np.ndarray | None = None
    ) -> None:
        self.layout, self.rows, self.columns = layout, rows, columns
        self.view = -layout.front[columns] if view is None else view
        self.offsets = layout.centres[rows, None] - layout.centres[columns]
        plan = self.offsets[..., :2]
        self.ways = plan / np.linalg.norm(plan, axis=2, keepdims=True).clip(0.2)

    @cached_property
    def gaps(self) -> np.ndarray:
        return self.layout.gaps(self.rows, self.columns)

    @cached_property
    def distances(self) -> np.ndarray:
        """What "nearest" goes by: both the gaps, and the way from middle to middle."""
        return (self.gaps + np.linalg.norm(self.offsets, axis=2)) / 2

    def near(self) -> np.ndarray:
        return _within(self.gaps, 1.0)

    def beside(self) -> np.ndarray:
        return _within(self.gaps, 0.5)

    def on(self) -> np.ndarray:
        return self._stacked * _within(self.gaps, 0.3) * expit(self.offsets[..., 2] / 0.1 + 1)

    def above(self) -> np.ndarray:
        return self._stacked * _within(self.gaps, 1.5) * expit(self.offsets[..., 2] / 0.1 - 1)

    def under(self) -> np.ndarray:
        return self._stacked * _within(self.gaps, 1.5) * expit(-self.offsets[..., 2] / 0.1 - 1)

    def left(self) -> np.ndarray:
        return self._towards(self.view @ np.array([[0, 1], [-1, 0]]))

    def right(self) -> np.ndarray:
        return self._towards(self.view @ np.array([[0, -1], [1, 0]]))

    def before(self) -> np.ndarray:
        return self._towards(self.layout.front[self.columns])

    def behind(self) -> np.ndarray:
        return self._towards(-self.layout.front[self.columns])

    def facing(self) -> np.ndarray:
        return self._towards(-self.layout.front[self.rows, None], 2.0)

    def _towards(self, way: np.ndarray, reach: float = 1.0) -> np.ndarray:
        return expit(4 * (self.ways * way).sum(2) - 1) * _within(self.gaps, reach)

    @cached_property
    def _stacked(self) -> np.ndarray:
        return _within(self.layout.gaps(self.rows, self.columns, 2), 0.25)


def between(first: Pairs, second: Pairs, row: int) -> np.ndarray:
    """Return how well one candidate lies between each two landmarks, (B, C)."""
    opposed = expit(-4 * first.ways[row] @ second.ways[row].T - 1.5)
    return opposed * _within(first.gaps[row, :, None] + second.gaps[row], 3.0)


def places(layout: Layout) -> dict[str, np.ndarray]:
    """Return how well each of I objects lies in each part of the room, (I,)."""
    return dict(
        corner=layout.corner,
        wall=_within(layout.wall_gap, 0.35),
        middle=1 - _within(layout.wall_gap, 0.7),
        floor=_within(layout.extent[:, 3], 0.25),
    )


def _within(metres: np.ndarray, reach: float) -> np.ndarray:
    return 1 / (1 + (metres / reach) ** 2)
