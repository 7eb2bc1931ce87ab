"""Objects that belong together, in a frame whose wall is y = 0 and whose room is y > 0."""

import math
from collections.abc import Callable
from dataclasses import replace

from numpy.random import Generator

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.furniture import SIDES, Label
from msta3d.synthetic.core.shapes import Item, Part

Arrangement = Callable[[Generator], list[Item]]


def line_up(items: list[Item], gap: float = 0.0, z: float = 0.0) -> list[Item]:
    """Line items up around x = 0, with their backs to the wall."""
    x, row = -sum(item.size[0] + gap for item in items) / 2, []
    for item in items:
        width, depth, _ = item.size
        row.append(item.moved(x + (width + gap) / 2, depth / 2, z))
        x += width + gap
    return row


def _refinished(item: Item) -> Item:
    """Let an item draw colours of its own; the rest of an arrangement match each other."""
    return replace(item, finish=1)


def dining(rng: Generator) -> list[Item]:
    """Return a free-standing table with two to five like chairs, some pushed under it."""
    table, chair = furniture.table(rng), _refinished(furniture.chair(rng))
    width, depth, _ = table.size
    along = (-width / 4, width / 4) if width > 1.25 else (0.0,)
    seats = [(x, depth / 2 + rng.uniform(-0.1, 0.25), yaw) for x in along for yaw in (0, math.pi)]
    seats += [(0.0, width / 2 + rng.uniform(0.18, 0.3), i * math.pi / 2) for i in SIDES]
    items = [table]
    for index in rng.permutation(len(seats))[: rng.integers(2, 6)]:
        x, away, yaw = seats[index]
        seated = chair.moved(x, -away, yaw=rng.normal(0, 0.18))
        items.append(seated.moved(0, 0, yaw=yaw))
    return items


def workplace(rng: Generator) -> list[Item]:
    """Return a desk and its chair."""
    desk, chair = furniture.desk(rng), _refinished(furniture.chair(rng))
    x, y, yaw = rng.uniform((-0.15, 0.1, -0.7), (0.15, 0.4, 0.7))
    return [*line_up([desk]), chair.moved(x, desk.size[1] + y, yaw=math.pi + yaw)]


def sleeping(rng: Generator) -> list[Item]:
    """Return a bed, often touching a small cabinet."""
    items = [furniture.bed(rng)]
    if rng.random() < 0.5:
        size = (rng.uniform(0.42, 0.55), rng.uniform(0.38, 0.48), rng.uniform(0.5, 0.7))
        items.insert(rng.integers(2), _refinished(furniture.cabinet(rng, size)))
    return line_up(items, rng.uniform(0.02, 0.1))


def lounge(rng: Generator) -> list[Item]:
    """Return a sofa, often with a coffee table."""
    items = line_up([furniture.sofa(rng)])
    if rng.random() < 0.6:
        table = _refinished(furniture.table(rng, low=True))
        y = items[0].size[1] + table.size[1] / 2 + rng.uniform(0.1, 0.35)
        items.append(table.moved(rng.uniform(-0.3, 0.3), y, yaw=rng.normal(0, 0.1)))
    return items


def kitchen(rng: Generator) -> list[Item]:
    """Return a counter on a run of cabinets, often with a like run on the wall above."""
    width, depth, height = rng.uniform((1.1, 0.55, 0.82), (2.2, 0.62, 0.9))
    items = line_up([replace(furniture.cabinet(rng, (width, depth, height)), surface=None)])
    items += line_up([_refinished(furniture.counter(rng, width + 0.02, depth + 0.04))], z=height)
    if rng.random() < 0.7:
        size = (width * rng.uniform(0.6, 1), rng.uniform(0.3, 0.38), rng.uniform(0.55, 0.75))
        items += line_up([replace(furniture.cabinet(rng, size), surface=None)], z=height + 0.52)
    return items


def window(rng: Generator) -> list[Item]:
    """Return a window, with a curtain on neither, one or both sides."""
    sill = rng.uniform(0.8, 1.05)
    items = line_up([furniture.window(rng)], z=sill)
    width, _, height = items[0].size
    if rng.random() < 0.55:
        hem = rng.uniform(0.05, sill - 0.1)
        curtain = _refinished(furniture.curtain(rng, sill + height + 0.1 - hem))
        for side in rng.permutation(SIDES)[: rng.integers(1, 3)]:
            items.append(curtain.moved(side * (width / 2 + 0.3 * curtain.size[0]), 0.13, hem))
    return items


def pier(rng: Generator) -> list[Item]:
    """Return a column against the wall, or a stub of wall that juts into the room."""
    column = rng.random() < 0.5
    ranges = ((0.25, 0.15), (0.6, 0.45)) if column else ((0.1, 0.5), (0.16, 1.1))
    width, depth = rng.uniform(*ranges)
    return line_up([Item(Label.WALL, (width, depth, 2.8), [Part((0, 0, 0), (width, depth, 2.8))])])


def repeated(
    make: Callable[[Generator], Item], most: int = 1, gap: float = 0.01, z: float = 0.0
) -> Arrangement:
    """Return an arrangement of one to `most` copies of an item, hung at about `z` if not 0."""

    def arrange(rng: Generator) -> list[Item]:
        copies = [make(rng)] * int(rng.integers(1, most + 1))
        return line_up(copies, gap * rng.uniform(0.3, 2), z * rng.uniform(0.85, 1.15))

    return arrange
