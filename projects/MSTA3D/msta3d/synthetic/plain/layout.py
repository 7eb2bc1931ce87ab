"""The floor plan: walls, and where each arrangement and each piece of clutter goes."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from msta3d.synthetic.core import arrangements, furniture
from msta3d.synthetic.core.arrangements import Arrangement, repeated
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Part, turn

WALL_HEIGHT, WALL_THICKNESS = 2.8, 0.14
TRIES = 48

# Arrangement, chance that a room tries it, and whether it stands against a wall. The large ones
# come first, while there is space. The chances keep every class common and none dominant.
PLAN: list[tuple[Arrangement, float, bool]] = [
    (repeated(furniture.door), 0.9, True),
    (arrangements.sleeping, 0.55, True),
    (arrangements.kitchen, 0.55, True),
    (arrangements.lounge, 0.6, True),
    (arrangements.window, 0.95, True),
    (arrangements.dining, 0.85, False),
    (arrangements.workplace, 0.65, True),
    (repeated(furniture.refrigerator), 0.55, True),
    (repeated(furniture.bookshelf, 2), 0.6, True),
    (repeated(furniture.cabinet, 3), 0.5, True),
    (arrangements.pier, 0.7, True),
    (repeated(furniture.picture, 2, gap=0.12, z=1.2), 0.85, True),
]
# Drawn from until the room holds enough.
FILLERS: list[tuple[Arrangement, bool]] = [
    (repeated(furniture.other_furniture), True),
    (repeated(furniture.other_furniture, 2, gap=0.03), True),
    (repeated(furniture.armchair, 2, gap=0.02), True),
    (repeated(furniture.chair), False),
    (repeated(furniture.cabinet), True),
    (repeated(furniture.picture, z=1.2), True),
    (repeated(lambda rng: furniture.table(rng, low=True)), True),
]


def _corners(items: list[Item], clearance: bool) -> np.ndarray:
    """Return the corners of the space that each item takes, (I, 8, 3)."""
    unit = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])
    corners = unit * np.array([item.size for item in items])[:, None]
    if clearance:
        corners[..., 1] += (unit[:, 1] > 0) * np.array([[item.clearance] for item in items])
    corners = turn(corners, np.array([[item.yaw] for item in items]))
    return corners + np.array([[item.position] for item in items])


class Layout:
    """A furnished rectangular room, centred on the origin, with its floor at z = 0.

    Attributes:
        half: Half the width and depth, (2,).
        items: Everything in the room, with the floor and walls.
    """

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.half = rng.uniform((4.2, 3.7), (6.2, 5.0)) / 2
        self.items: list[Item] = []
        self._taken = np.empty((0, 2, 3))  # Lower and upper corners.
        # Wall k is the wall y = -depth / 2 of the room turned by k right angles.
        self._walls = rng.permutation(4)[: rng.choice((2, 3, 4), p=(0.05, 0.25, 0.7))]
        self._openings: dict[int, list[Item]] = {wall: [] for wall in self._walls}

        wanted = int(rng.integers(14, 21))
        for arrange, chance, on_wall in PLAN:
            if rng.random() < chance and len(self.items) < 20:
                self._place(arrange(rng), on_wall)
        for index in rng.integers(len(FILLERS), size=20):
            if len(self.items) < wanted:
                arrange, on_wall = FILLERS[index]
                self._place(arrange(rng), on_wall)
        for item in list(self.items):
            self._clutter(item)
        for _ in range(rng.integers(4)):
            self._place([furniture.clutter(rng)], on_wall=False)
        self._enclose()

    def viewpoints(self, count: int) -> np.ndarray:
        """Return (count, 3) spread-out places for a hand-held camera, in free space if possible."""
        places = self.rng.uniform((*(0.4 - self.half), 1.2), (*(self.half - 0.4), 1.8), (60, 3))
        free = ~self._collides(places - 0.1, places + 0.1)
        distance, chosen = np.where(free, 9.0, 0.0), []
        for _ in range(count):
            chosen.append(places[distance.argmax()])
            distance = np.minimum(distance, np.linalg.norm(places - chosen[-1], axis=1))
        return np.array(chosen)

    def _collides(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return whether each (..., 3) box reaches into taken space."""
        hits = (low[..., None, :] < self._taken[:, 1]) & (high[..., None, :] > self._taken[:, 0])
        return np.asarray(hits.all(-1).any(-1))

    def _place(self, group: list[Item], on_wall: bool) -> None:
        """Add the group at the first of some random places where it fits, if there is one."""
        rng = self.rng
        walls = rng.choice(self._walls, TRIES)
        yaw = walls * np.pi / 2
        reach = 1 if on_wall else 0.55
        along = rng.uniform(-reach, reach, TRIES) * self.half[walls % 2]
        across = -self.half[1 - walls % 2] * (1 if on_wall else rng.uniform(0, reach, TRIES))
        shift = turn(np.stack([along, across, np.zeros(TRIES)], 1), yaw)
        if not on_wall:
            yaw += rng.normal(0, 0.1 if rng.random() < 0.7 else 1, TRIES)
        corners = turn(_corners(group, clearance=True), yaw[:, None, None]) + shift[:, None, None]
        low, high = corners.min(2), corners.max(2)
        # Slide back inside what sticks out, which also fills the room's corners.
        slide = np.maximum(-self.half - low.min(1)[:, :2], 0)
        slide -= np.maximum(high.max(1)[:, :2] - self.half, 0)
        slide = np.pad(slide, ((0, 0), (0, 1)))
        low, high = low + slide[:, None], high + slide[:, None]
        inside = (np.maximum(-low, high)[..., :2] < self.half + 1e-6).all((1, 2))
        fits = inside & ~self._collides(low, high).any(1)
        if not fits.any():
            return
        best, finish = fits.argmax(), 1 + 2 * len(self.items)
        x, y, _ = shift[best] + slide[best]
        for item in group:
            own = 0 if item.label == Label.WALL else finish + item.finish
            self.items.append(replace(item.moved(x, y, yaw=yaw[best]), finish=own))
            if item.recessed:
                self._openings[walls[best]].append(self.items[-1])
        self._taken = np.concatenate([self._taken, np.stack([low[best], high[best]], 1)])

    def _clutter(self, host: Item) -> None:
        """Put things on the host's top, at most one on each stretch of about half a metre."""
        if host.surface is None:
            return
        width, depth, _ = host.size
        slots = max(1, round(width / 0.5))
        for slot in range(slots):
            if self.rng.random() < 0.6:
                x = (slot + self.rng.uniform(0.4, 0.6) - slots / 2) * 0.85 * width / slots
                y, yaw = self.rng.uniform(-0.1, 0.2) * depth, self.rng.normal(0, 0.4)
                item = furniture.clutter(self.rng).moved(x, y, host.surface, yaw)
                item = replace(item, finish=1 + 2 * len(self.items))
                self.items.append(item.moved(*host.position, host.yaw))

    def _enclose(self) -> None:
        """Add the floor, and the walls as slabs around their openings."""
        width, depth = 2 * (self.half + WALL_THICKNESS)
        size = (width, depth, 0.1)
        floor = Part((0, 0, -0.1), size, rounding=0.001)
        self.items.append(Item(Label.FLOOR, size, [floor], finish=1 + 2 * len(self.items)))
        for wall, openings in self._openings.items():
            yaw, end = wall * math.pi / 2, self.half[wall % 2]
            spans, start = [], -end
            for x, item in sorted(
                ((turn(np.array(item.position), -yaw)[0], item) for item in openings),
                key=lambda opening: opening[0],
            ):
                left, right, z = x - item.size[0] / 2, x + item.size[0] / 2, item.position[2]
                spans += [(start, left, 0.0, WALL_HEIGHT), (left, right, 0, z)]
                spans.append((left, right, z + item.size[2], WALL_HEIGHT))
                start = right
            spans.append((start, end, 0, WALL_HEIGHT))
            y = -self.half[1 - wall % 2] - WALL_THICKNESS / 2
            parts = [
                Part(((x0 + x1) / 2, y, z0), (x1 - x0, WALL_THICKNESS, z1 - z0), rounding=0.001)
                for x0, x1, z0, z1 in spans
                if min(x1 - x0, z1 - z0) > 0.005
            ]
            size = (2 * end, WALL_THICKNESS, WALL_HEIGHT)
            self.items.append(Item(Label.WALL, size, parts, yaw=yaw))
