"""Seats and tables that belong together, in a frame whose wall, if any, is y = 0."""

import math
from dataclasses import replace

from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label
from msta3d.synthetic.core.shapes import Item, Part
from msta3d.synthetic.varied import devices, seating, storage, tables, textiles
from msta3d.synthetic.varied.parts import Arrangement, Maker, shifted, spaced
from msta3d.synthetic.varied.reshaping import distorted


def alone(*makers: Maker) -> Arrangement:
    """Return an arrangement of one item, from any of the makers."""
    return lambda dice: line_up([distorted(dice, dice.pick(*makers)(dice))])


def row(make: Maker, least: int, most: int) -> Arrangement:
    """Return an arrangement of like items that touch or nearly do."""

    def arrange(dice: Dice) -> list[Item]:
        item, gap = make(dice), dice.pick(dice(0.01, 0.05), dice(0.03, 0.25))
        skew = dice.pick(0.01, 0.08) if item.label == Label.CHAIR else 0.01
        return [
            replace(copy, yaw=dice.about(skew)).moved(0, dice(0, 0.03 + skew))
            for copy in line_up([item] * dice.count(least, most), gap)
        ]

    return arrange


def huddle(*makers: Maker) -> Arrangement:
    """Return an arrangement of two to four unlike items that are pushed together."""

    def arrange(dice: Dice) -> list[Item]:
        items = [distorted(dice, dice.pick(*makers)(dice)) for _ in range(dice.pick(2, 2, 3, 4))]
        finish = int(dice.chance(0.25))  # Some are a matching set.
        return line_up([replace(item, finish=finish) for item in items], dice(0, 0.03))

    return arrange


def _seats(dice: Dice, chair: Item, places: list[tuple[float, float, float]]) -> list[Item]:
    """Put chairs, pushed in or pulled out, at most places: along an edge, its distance, its yaw."""
    taken, untidy, out = dice(0.65, 1.2), dice.pick(0.06, 0.2, 0.45), dice(-0.24, 0.18)
    items = []
    for x, edge, yaw in places:
        if dice.chance(taken):
            turn = dice.about(untidy)
            away = max(edge + out, 0.24) + dice(0, 0.1) + 0.25 * min(abs(turn), 0.8)
            items.append(chair.moved(x + dice.about(0.025), -away, yaw=turn).moved(0, 0, yaw=yaw))
    return items


def _laid(
    dice: Dice, table: Item, chair: Item, sides: tuple[float, ...] = (0, math.pi)
) -> list[Item]:
    width, depth, _ = table.size
    along = spaced(max(1, int(width / (chair.size[0] + dice(0.06, 0.25)))), width)
    places = [(x, depth / 2, yaw) for x in along for yaw in sides]
    if len(sides) > 1 and dice.chance(0.55):
        places += [(0, width / 2 + 0.16, i * math.pi / 2) for i in SIDES]
    return [table, *_seats(dice, chair, places)]


def dining(dice: Dice) -> list[Item]:
    """Return a round or oblong table with chairs."""
    chair = seating.chair(dice, office=dice.chance(0.2))
    if dice.chance(0.65):
        return _laid(dice, tables.table(dice), chair)
    width = dice(0.7, 1.4)
    count = dice.count(2, int(4.2 * width) + 1)
    places = [(0.0, width / 2 + 0.1, 2 * math.pi * k / count) for k in range(count)]
    table = tables.table(dice, (width, width, dice(0.7, 0.77)), oval=dice.chance(0.8))
    return [table, *_seats(dice, chair, places)]


def bar(dice: Dice) -> list[Item]:
    """Return a high table, often panelled like a reception desk, with stools."""
    width, depth, height = size = dice(0.7, 2.6), dice(0.45, 0.75), dice(0.9, 1.12)
    table = tables.table(dice, size)
    if dice.chance(0.5):
        front = Part((0, depth * dice(0, 0.35), 0), (width - 0.06, 0.12, height - 0.03), 1)
        table = replace(table, parts=[*table.parts, front])
    return _laid(dice, table, seating.stool(dice, height - 0.3), (0,))


def conference(dice: Dice) -> list[Item]:
    """Return a long table with chairs all around."""
    table = tables.table(dice, (dice(1.8, 4.2), dice(0.9, 1.5), dice(0.72, 0.77)), dice.chance(0.2))
    return _laid(dice, table, seating.chair(dice, office=dice.chance(0.65)))


def classroom(dice: Dice) -> list[Item]:
    """Return rows of like tables with chairs on one side, or rows of chairs alone."""
    table = tables.table(dice, (dice(0.6, 1.8), dice(0.45, 0.7), dice(0.7, 0.76)))
    chair, bare = seating.chair(dice, office=dice.chance(0.25)), dice.chance(0.25)
    pitch = chair.size[0] + dice(0.02, 0.15) if bare else table.size[0] + dice(0.08, 0.6)
    columns, rows = max(1, int(dice(2, 4) / pitch)), dice.count(2, 3)
    items = []
    for y in spaced(rows, rows * (dice(0.9, 1.2) if bare else table.size[1] + dice(0.75, 1))):
        for x in spaced(columns, columns * pitch):
            unit = [chair] if bare else _laid(dice, table, chair, (0,))
            yaw = dice.about(0.04)
            items += [item.moved(x, y, yaw=yaw) for item in unit]
    return items


def wall_table(dice: Dice) -> list[Item]:
    """Return tables with chairs on the room's side, and perhaps a bench along the wall."""
    table, chair, count = tables.table(dice), seating.any_chair(dice), dice.count(1, 3)
    length = count * (table.size[0] + dice.pick(0.05, dice(0.1, 0.6)))
    items, y = [], table.size[1] / 2 + 0.02
    if dice.chance(0.45):
        items = line_up([seating.bench(dice, length)])
        y += items[0].size[1] - 0.05
    for x in spaced(count, length):
        items += [item.moved(x, y) for item in _laid(dice, table, chair, (math.pi,))]
    return items


def _workplace(dice: Dice, desk: Item, chair: Item) -> list[Item]:
    (width, depth, height), top = desk.size, desk.surface or 0.0
    items, x = line_up([desk]), dice(-0.15, 0.15) * width
    if dice.chance(0.9):
        turn = dice.about(dice.pick(0.2, 0.9))
        y = depth + dice(-0.2, 0.35) + 0.2 * min(abs(turn), 1)
        items.append(chair.moved(x, y, yaw=math.pi + turn))
    screens = dice.pick(0, 1, 1, 2 if width > 1.3 else 1) if height == top else 0
    if screens:
        monitor = devices.monitor(dice)
        for offset in spaced(screens, screens * (monitor.size[0] + 0.03)):
            items.append(monitor.moved(x / 2 + offset, dice(0.16, 0.24), top, 0.6 * offset))
        if dice.chance(0.7):
            items.append(devices.keyboard(dice).moved(x, depth - 0.17, top, dice.about(0.1)))
    return items


def workplace(dice: Dice) -> list[Item]:
    """Return a desk with its chair and computer. Some desks are L-shaped."""
    desk = tables.desk(dice)
    items = _workplace(dice, desk, seating.chair(dice, office=dice.chance(0.7)))
    if desk.size[0] > 1.4 and dice.chance(0.4):
        reach, top = dice(0.7, 1.3), desk.surface or 0.0
        wing = tables.table(dice, (reach, 0.5, top))
        x, y = dice.side() * (desk.size[0] / 2 - 0.25), desk.size[1] / 2 + reach / 2
        parts = desk.parts + shifted(wing.parts, x, y, yaw=math.pi / 2)
        items[0] = replace(items[0], parts=parts)
        items.append(replace(wing, parts=[]).moved(x, y + desk.size[1] / 2, yaw=math.pi / 2))
    return items


def desk_row(dice: Dice) -> list[Item]:
    """Return like desks side by side, at times between partitions."""
    desk, chair, count = tables.desk(dice), seating.any_chair(dice), dice.count(2, 3)
    pitch, items = desk.size[0] + dice(0.06, 0.2), []
    size, divided = (0.05, desk.size[1] + dice(0, 0.6), dice(1.1, 1.6)), dice.chance(0.3)
    for x in spaced(count, count * pitch):
        items += [item.moved(x, 0) for item in _workplace(dice, desk, chair)]
        if divided:
            screen = Item(Label.WALL, size, [Part((0, 0, 0), size)], finish=1)
            items.append(screen.moved(x + pitch / 2, size[1] / 2))
    return items


def lounge(dice: Dice) -> list[Item]:
    """Return a sofa with some of: cushions, a coffee table, end tables and armchairs."""
    corner = dice.chance(0.38)
    sofa = seating.sectional(dice) if corner else seating.sofa(dice)
    (width, depth, _), items = sofa.size, line_up([sofa])
    cushion = textiles.pillow(dice, tilt=dice(0.8, 1.25))
    for x in dice.permutation(spaced(4, width - 0.3))[: dice.pick(0, 0, 1, 2, 2, 3)]:
        items.append(cushion.moved(x, dice(0.42, 0.52), 0.46, 0.3 * x + dice.about(0.15)))
    if dice.chance(0.7):
        low = dice.pick(tables.coffee_table, tables.coffee_table, seating.ottoman)(dice)
        if not corner or low.size[0] < width - 2:
            y = (1 if corner else depth) + low.size[1] / 2 + dice(0.15, 0.45)
            items.append(low.moved(0 if corner else dice.about(0.15), y, yaw=dice.about(0.06)))
    end, armchair = tables.end_table(dice), seating.armchair(dice)
    for i in SIDES:
        if dice.chance(0.35):
            x = i * (width / 2 + end.size[0] / 2 + dice(0.02, 0.12))
            items.append(end.moved(x, end.size[1] / 2 + dice(0.02, 0.3)))
        if not corner and dice.chance(0.25):
            x, y = i * (width / 2 + dice(0.3, 0.5)), depth + dice(0.55, 0.8)
            items.append(armchair.moved(x, y, yaw=i * dice(1.3, 2.1)))
    return items


def waiting(dice: Dice) -> list[Item]:
    """Return like armchairs in a row, with small tables among them."""
    chair, table = seating.armchair(dice), tables.end_table(dice)
    items = [chair if dice.chance(0.75) else table for _ in range(dice.count(1, 3))]
    row = line_up([chair, *items], dice.pick(dice(0.01, 0.06), dice(0.05, 0.3)))
    return [replace(item, yaw=dice.about(0.06)).moved(0, dice(0.04, 0.12)) for item in row]


def circle(dice: Dice) -> list[Item]:
    """Return armchairs around a low table."""
    chair, table = seating.armchair(dice), dice.pick(tables.coffee_table, tables.end_table)(dice)
    away = table.size[0] / 2 + chair.size[1] / 2 + dice(0.15, 0.35)
    turns = dice.permutation(4)[: dice.count(2, 4)] * math.pi / 2
    seats = [chair.moved(0, -away, yaw=dice.about(0.2)).moved(0, 0, yaw=yaw) for yaw in turns]
    return [table, *seats]


def television(dice: Dice) -> list[Item]:
    """Return a television on a low piece of furniture, or in the niche of a tall one."""
    size = (dice(0.9, 1.9), dice(0.38, 0.55), dice(0.4, 0.9))
    screen = devices.screen(dice, min(dice(0.7, 1.4), size[0] - 0.1))
    if dice.chance(0.5):
        stand = storage.shelving(dice, size) if dice.chance(0.5) else tables.table(dice, size)
    else:
        stand = storage.cupboard(dice, size)
        if dice.chance(0.3):
            stand = storage.with_niche(dice, stand, screen.size[2] + dice(0.05, 0.25))
    return [*line_up([stand]), screen.moved(0, 0.45 * size[1], size[2], dice.about(0.1))]


def stacks(dice: Dice) -> list[Item]:
    """Return parallel library shelves with aisles between them."""
    size, count = (dice(1.5, 3.2), dice(0.3, 0.55), dice(1.3, 2.2)), dice.count(1, 2)
    places = spaced(count, count * (size[1] + dice(0.85, 1.2)))
    return [replace(storage.shelving(dice, size, books=True), finish=1).moved(0, y) for y in places]
