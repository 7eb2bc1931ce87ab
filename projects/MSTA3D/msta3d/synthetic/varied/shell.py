"""The outline of a room, and its walls, floor and ceiling."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Part
from msta3d.synthetic.varied.parts import Look, shifted

THICKNESS = 0.07  # Of a room's own wall. Two stand back to back between rooms.


@dataclass(eq=False)
class Wall:
    """A wall with the room on its left. Positions in the plan are complex numbers, x + iy.

    Attributes:
        start, end: Its ends.
        built: If not, the room is open on this side.
        shared: Whether another room lies behind it.
        openings: The doors and windows in it.
        hung: The flat things on it, such as pictures.
    """

    start: complex
    end: complex
    built: bool = True
    shared: bool = False
    openings: list[Item] = field(default_factory=list)
    hung: list[Item] = field(default_factory=list)

    @cached_property
    def length(self) -> float:
        """The distance between its ends."""
        return abs(self.end - self.start)

    @cached_property
    def heading(self) -> complex:
        """The unit direction from its start to its end."""
        return (self.end - self.start) / self.length

    def along(self, item: Item) -> float:
        """Return how far from the wall's start an item's middle is."""
        return ((complex(*item.position[:2]) - self.start) / self.heading).real

    def covers(self, part: Part) -> bool:
        """Tell whether something hangs in front of a part that is given in the wall's frame."""
        (x, _, z), (width, _, height) = part.base, part.size
        return any(
            abs(self.along(item) - x) < (item.size[0] + width) / 2
            and -item.size[2] < item.position[2] - z < height
            for item in self.hung
        )


def outline(dice: Dice, width: float, depth: float) -> list[complex]:
    """Return a rectangle's corners, anticlockwise, with the last two notched, cut or skewed.

    The first wall always runs from 0 to `width`.
    """
    corners = [0j, complex(width)]
    for corner, before, after in ((width + 1j * depth, -1j, -1), (1j * depth, 1, -1j)):
        kind = dice.pick(*["square"] * 7, "notched", "notched", "cut", "skewed")
        a, b = (
            step * dice(0.15, 0.42) * (width if step.real else depth) for step in (before, after)
        )
        if kind == "square" or depth < 2.6:
            corners.append(corner)
        elif kind == "skewed":
            corners.append(corner - 1j * dice(0.1, 0.25) * depth)
        else:
            corners += [corner + a, *[corner + a + b] * (kind == "notched"), corner + b]
    return corners


def enclose(dice: Dice, walls: list[Wall], height: float, ceiling: bool) -> list[Item]:
    """Return the floor, the walls and, if asked for, the ceiling of a room."""
    origin, heading = walls[0].start, walls[0].heading
    corners = np.array([(wall.start - origin) / heading for wall in walls])
    margin = 2 * THICKNESS if all(wall.built for wall in walls) else 1.2
    width, depth = float(corners.real.max()), float(corners.imag.max())
    # Floors that overlap differ a little in height, so that only one is seen.
    size, x, y = (width + margin, depth + margin, 0.1), width / 2, depth / 2
    floor = [Part((x, y, -0.1 - dice(0, 0.004)), size, Look.FLOORING, 0.001)]
    if dice.chance(0.3):  # A rug, or a change of flooring.
        rug = (width * dice(0.3, 0.6), depth * dice(0.3, 0.6), dice(0.003, 0.012))
        base = (x + dice(-0.2, 0.2) * width, y + dice(-0.2, 0.2) * depth, 0)
        floor.append(Part(base, rug, dice.pick(Look.BUSY, 2), 0.001))
    slabs = [Item(Label.FLOOR, size, floor)]
    if ceiling:
        parts = [Part((x, y, height), size, Look.WHITE, 0.001)]
        for _ in range(dice.pick(0, 0, 1, 2)):
            beam = (dice(0.15, 0.6), depth, dice(0.1, 0.3))
            parts.append(Part((dice(0, width), y, height - beam[2]), beam, Look.WHITE))
        slabs.append(Item(Label.CEILING, size, parts))
    items = [slab.moved(origin.real, origin.imag, yaw=float(np.angle(heading))) for slab in slabs]

    # Skirting, a dado or tiles, and a rail: (bottom, top, how far it stands out, material).
    bands = [(0.0, dice(0.07, 0.16), dice(0.008, 0.022), dice.pick(Look.WHITE, 2))] * dice.chance(
        0.7
    )
    bands += [(0.0, dice(0.8, 1.6), 0.006, 3)] * dice.chance(0.15)
    bands += [(0.85, dice(0.9, 1), 0.022, 2)] * dice.chance(0.1)
    bands += [(height - dice(0.08, 0.4), height, dice(0.02, 0.06), Look.PAINT)] * dice.chance(0.25)
    return items + [_build(dice, wall, height, bands) for wall in walls if wall.built]


def outside(dice: Dice, door: Item, hall: bool) -> list[Item]:
    """Return the floor that runs on beyond a door and, for a `hall`, the wall across it."""
    width, depth = door.size[0] + dice(0.4, 2), dice(1.1, 1.8)
    slab = Part((0, -depth / 2, -0.11), (width, depth, 0.1), Look.FLOORING)
    across = Part((0, -depth, 0), (width, THICKNESS, 2.4), Look.PAINT)
    pieces = [(Label.FLOOR, slab), (Label.WALL, across)][: 1 + hall]
    return [Item(k, part.size, [part]).moved(*door.position, door.yaw) for k, part in pieces]


def _blemish(dice: Dice, xs: tuple[float, float], zs: tuple[float, float]) -> Part:
    """Return something within these spans that counts as wall: a pipe, a switch or a patch."""
    (left, right), (low, high) = xs, zs
    strip = (right - left) * dice(0.15, 1)
    size, material = dice.pick(
        ((dice(0.04, 0.1), dice(0.04, 0.1), high - low), Look.PAINT),
        ((right - left, dice(0.02, 0.08), dice(0.04, 0.12)), dice.pick(Look.PAINT, 2)),
        ((dice(0.07, 0.2), 0.015, dice(0.1, 0.25)), dice.count(2, 6)),
        ((dice(0.07, 0.15), 0.01, dice(0.07, 0.15)), Look.WHITE),
        ((strip, dice(0.004, 0.04), high - low), dice.pick(Look.PAINT, Look.PAINT, 4)),
        ((strip, dice(0.004, 0.02), (high - low) * dice(0.2, 0.7)), Look.PAINT),
    )
    x, z = dice(left + size[0] / 2, right - size[0] / 2), dice(low, high - size[2])
    return Part((x, size[1] / 2, z), size, material, 0.005)


def _build(
    dice: Dice, wall: Wall, height: float, bands: list[tuple[float, float, float, int]]
) -> Item:
    """Return a wall as slabs around its openings."""
    spans, start, parts = [], -THICKNESS * 0.99, []
    for item in sorted(wall.openings, key=wall.along):
        x = wall.along(item)
        left, right, z = x - item.size[0] / 2, x + item.size[0] / 2, item.position[2]
        spans += [(start, left, 0.0, height), (left, right, 0, z)]
        spans.append((left, right, z + item.size[2], height))
        start = right
    spans.append((start, wall.length + THICKNESS * 0.99, 0, height))
    paint = Look.PAINT if dice.chance(0.8) else dice.count(4, 6)
    for x0, x1, z0, z1 in spans:
        for low, high, proud, material in [(0.0, height, 0.0, paint), *bands]:
            low, high, thick = max(low, z0), min(high, z1), proud or THICKNESS
            if min(x1 - x0, high - low) > 0.005:
                base = ((x0 + x1) / 2, proud - thick / 2, low)
                parts.append(Part(base, (x1 - x0, thick, high - low), material, 0.001))
        if min(x1 - x0, z1 - z0) > 0.6:
            marks = [_blemish(dice, (x0, x1), (z0, z1)) for _ in range(dice.pick(0, 0, 1, 2, 4))]
            parts += [mark for mark in marks if not wall.covers(mark)]
    parts = shifted(parts, yaw=math.atan2(wall.heading.imag, wall.heading.real))
    item = Item(Label.WALL, (wall.length, THICKNESS, height), parts, finish=-1)
    return item.moved(wall.start.real, wall.start.imag)
