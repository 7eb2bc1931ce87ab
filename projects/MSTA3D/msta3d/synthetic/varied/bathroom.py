"""Bathrooms, in a frame whose wall is y = 0. Corner arrangements also have a wall at x = 0."""

import math
from dataclasses import replace

from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label, frame
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use
from msta3d.synthetic.varied import fittings, kitchen, textiles, windows
from msta3d.synthetic.varied.parts import Look, drum, ring, rod, shifted, spaced, tray
from msta3d.synthetic.varied.reshaping import stretched


def toilet(dice: Dice) -> Item:
    """Return a toilet with a cistern or a flush pipe, its lid up or down."""
    width, bowl, seat, rear = dice(0.35, 0.42), dice(0.44, 0.54), dice(0.38, 0.46), dice(0.16, 0.24)
    depth, height, oval, white = bowl + rear, dice(0.7, 0.85), (1.0, 1.0, 0.04), Look.WHITE
    y, lift = rear / 2, dice.pick(0, 0, 0, 0.15)
    parts = [
        Part((0, -0.04, lift), (0.6 * width, 0.75 * depth, seat - 0.12 - lift), white, 0.08),
        Part((0, y, seat - 0.26), (0.9 * width, 0.9 * bowl, 0.15), white, oval, taper=0.35),
        *shifted(ring((width, bowl, 0.15), 0.07, white, 0.2), 0, y, seat - 0.15),
    ]
    if dice.chance(0.55):
        parts.append(Part((0, y, seat), (width, bowl, 0.04), white, oval))
    elif dice.chance(0.6):
        base = (0, rear - depth / 2 + 0.02, seat)
        parts.append(Part(base, (width, 0.04, 0.42), white, (1.0, 0.02, 1.0), 0.1))
    y = (rear - depth) / 2
    if lift:
        parts.append(rod((0, y, seat - 0.1), (0, y, height), 0.06, Look.METAL))
        parts.append(Part((0, y, lift), (0.3, rear, seat - lift), white, 0.04))
    else:
        size = (dice(0.38, 0.52), rear, height - seat + 0.04)
        parts.append(Part((0, y, seat - 0.04), size, white, 0.04, taper=dice(0, 0.15)))
    ledges = () if lift else (Ledge((0, y, height), (0.4, rear, 0.4), Use.TOP),)
    return Item(Label.TOILET, (0.52, depth, height), parts, clearance=0.3, ledges=ledges)


def lavatory(dice: Dice) -> list[Item]:
    """Return a toilet, usually with paper on the wall beside it."""
    size = (dice(0.11, 0.28), 0.13, 0.13)
    roll = Item(Label.OTHER_PROP, size, [Part((0, 0, 0), size, Look.WHITE, (0.01, 1.0, 1.0))])
    roll = roll.moved(dice.side() * dice(0.38, 0.5), 0.08, dice(0.5, 0.85))
    return line_up([toilet(dice)]) + [roll] * dice.chance(0.6)


def _basin(dice: Dice) -> Item:
    """Return a washbasin on a pedestal or on the wall."""
    width, depth, height, well = dice(0.45, 0.65), dice(0.4, 0.52), dice(0.8, 0.9), dice(0.13, 0.2)
    bowl = tray((width, depth, well), 0.07, Look.WHITE)
    if dice.chance(0.5):
        bowl = [*ring((width, depth, well), 0.06, Look.WHITE, 0.4), drum(0, 0.33, 0.04, Look.WHITE)]
    bowl.append(Part((0, 0.06 - depth / 2, 0), (width, 0.12, well + 0.01), Look.WHITE, 0.03))
    parts = shifted(bowl + kitchen.tap(0.06 - depth / 2, well, 0.1), z=height - well)
    low, thick = dice.pick((0, 0.2), (0.4, 0.06))
    parts += shifted([drum(low, thick, height - well - low, Look.WHITE)], y=-0.08)
    return Item(Label.SINK, (width, depth, height + 0.1), parts, clearance=0.3)


def washstand(dice: Dice) -> list[Item]:
    """Return basins or a vanity, usually under a mirror."""
    if dice.chance(0.35):
        count = dice.pick(1, 1, 2)
        items, width = line_up([_basin(dice)] * count, 0.2), 0.6 * count
    else:
        width, depth, _ = size = dice(0.6, 1.6), dice(0.48, 0.6), dice(0.8, 0.9)
        case, *rest = kitchen.worktop(dice, size, True, dice.pick(0, 0.1))
        if dice.chance(0.2):  # A counter on brackets.
            items = rest
        elif width < 1:  # A small vanity and its top are one thing.
            top = [part._replace(material=3) for part in rest[1].parts]
            top = shifted(top, z=rest[1].position[2])
            items = [replace(case, parts=case.parts + top), rest[0]]
        else:
            items = [case, *rest]
        items = [item.moved(0, depth / 2) for item in items]
    if dice.chance(0.8):
        items += line_up([fittings.mirror(dice, width * dice(0.7, 1))], z=dice(1.03, 1.2))
    return items


def _shower_curtain(dice: Dice, length: float, y: float) -> Item:
    width, hem = length * dice(0.25, 0.98), dice(0.1, 0.45)
    cloth = windows.curtain(dice, width, dice(1.85, 2.05) - hem, Label.SHOWER_CURTAIN)
    return cloth.moved(length / 2 + dice.side() * (length - width) / 2, y, hem)


def _end_wall(x: float, depth: float) -> Item:
    return fittings.masonry((0.1, depth, fittings.FULL_HEIGHT)).moved(x + 0.05, depth / 2)


def bath(dice: Dice) -> list[Item]:
    """Return a bathtub in a corner, often with a curtain and a wall at its foot."""
    length, depth, height = size = dice(1.4, 1.75), dice(0.68, 0.85), dice(0.36, 0.58)
    parts = tray(size, dice(0.07, 0.12), Look.WHITE, 0.08)
    inner = ring((length - 0.06, depth - 0.06, height - 0.06), 0.08, Look.WHITE, 0.25)
    tub = Item(Label.BATHTUB, size, parts + shifted(inner, z=0.03), clearance=0.25)
    rim = Ledge((0, 0.06 - depth / 2, height), (length, 0.12, 0.4), Use.TOP)
    items = [replace(tub, ledges=(rim,)).moved(length / 2, depth / 2)]
    if dice.chance(0.5):
        items.append(fittings.tiles(dice, length, dice(0.6, 1.7)).moved(length / 2, 0, height))
    if dice.chance(0.3):
        towel = stretched(textiles.towel(dice), 1, 1, 0.35)
        over = Part((0, -0.04, towel.size[2] - 0.04), (towel.size[0], 0.17, 0.045), rounding=0.02)
        parts = [*towel.parts, over._replace(material=towel.parts[0].material)]
        z = height + 0.025 - towel.size[2]
        items.append(replace(towel, parts=parts).moved(length * dice(0.3, 0.7), depth, z))
    if dice.chance(0.75):
        items.append(_shower_curtain(dice, length, depth + dice(-0.1, 0.06)))
    return items + [_end_wall(length, depth)] * dice.chance(0.5)


def shower(dice: Dice) -> list[Item]:
    """Return a shower in a corner, behind a curtain or a glass door."""
    width, depth = dice(0.8, 1.3), dice(0.75, 0.95)
    size = (width, depth, dice(0.06, 0.16))
    base = Item(Label.FLOOR, (width, depth, 2), tray(size, 0.07, Look.WHITE), clearance=0.2)
    items = [base.moved(width / 2, depth / 2), _end_wall(width, depth)]
    if dice.chance(0.6):
        return [*items, _shower_curtain(dice, width, depth)]
    glass = Part((0, 0, 0), (width, 0.01, 1.8), 0, lumps=0.008, gaps=dice(0.1, 0.9))
    door = Item(Label.DOOR, (width, 0.05, 1.8), [glass, *frame(width, 1.8, 0, 0.05, 0.05)])
    return [*items, door.moved(width / 2, depth - 0.03, size[2])]


def stalls(dice: Dice) -> list[Item]:
    """Return toilets between partitions, with doors that stand open."""
    count, width, depth, seat = dice.count(1, 3), dice(0.85, 1.1), dice(1.3, 1.6), toilet(dice)
    leaf = Item(Label.DOOR, (0.65, 0.04, 1.5), [Part((0, 0, 0), (0.65, 0.04, 1.5))], finish=1)
    size = (0.04, depth, 1.5)
    side = Item(Label.OTHER_STRUCTURE, size, [Part((0, 0, 0), size)], finish=1)
    items = []
    for x in spaced(count, count * width):
        x += count * width / 2
        items += [seat.moved(x, seat.size[1] / 2), side.moved(x + width / 2, depth / 2, 0.3)]
        swing = math.pi + dice.side() * dice(0.9, 1.4)
        items.append(leaf.moved(0.33, 0).moved(x + width / 2 - 0.05, depth, 0.3, swing))
    return items


def mat(dice: Dice) -> Item:
    """Return a bath mat."""
    size = (dice(0.55, 0.9), dice(0.4, 0.55), dice(0.015, 0.03))
    return Item(Label.FLOOR_MAT, size, [Part((0, 0, 0), size, 0, (0.05, 0.05, 0.01), lumps=0.003)])
