"""Beds and what stands beside them, in a frame whose wall is y = 0."""

import math

from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label, legs
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use
from msta3d.synthetic.varied import storage, tables, textiles
from msta3d.synthetic.varied.parts import CORNERS, Look, lump, spaced


def bed(dice: Dice) -> Item:
    """Return a bed, made or rumpled, on a box, on legs or as a bunk."""
    width, depth = dice.pick(dice(0.9, 1.1), dice(1.3, 1.95)), dice(1.9, 2.15)
    top, sheet = dice.pick(dice(0.35, 0.7), dice(0.5, 0.9)), dice.pick(Look.WHITE, 2, 3)
    lift, height = dice.pick(0.02, max(0.02, top - dice(0.3, 0.4))), top + 0.1
    parts = [
        Part((0, 0, lift), (width - 0.05, depth - 0.05, top - 0.2 - lift), 1, 0.02),
        Part((0, 0, top - 0.22), (width, depth - 0.08, 0.22), sheet, dice(0.04, 0.1), lumps=0.007),
        *legs(dice, width, depth, lift + 0.01),
    ]
    cover, rumpled = dice.pick(Look.WHITE, Look.BUSY, 2, 2), dice(0.004, 0.03)
    if dice.chance(0.85):
        length, drop = dice(0.4, 0.95) * depth, dice(0.15, top - 0.03)
        base, size = (0.0, (depth - length) / 2, top - drop), (width + 0.08, length, drop + 0.04)
        parts.append(Part(base, size, cover, dice(0.06, 0.14), lumps=rumpled))
    for _ in range(dice.pick(0, 0, 1, 3)):
        base = (dice(-0.2, 0.2) * width, dice(-0.1, 0.3) * depth, top - 0.05)
        size = (width * dice(0.4, 0.9), dice(0.3, 0.8), dice(0.1, 0.24))
        parts.append(lump(dice, base, size, cover))
    for end, rise, chance in ((-1, dice(0.15, 0.75), 0.75), (1, dice(0, 0.25), 0.3)):
        if dice.chance(chance):
            low, corner = dice.pick(0, top - 0.1), dice.pick(0.01, dice(0.02, 0.3))
            size = (width + 0.04, dice(0.04, 0.1), top + rise - low)
            height = max(height, top + rise)
            parts.append(Part((0, end * (depth / 2 - 0.04), low), size, 0, (corner, 0.02, corner)))
    if width < 1.1 and dice.chance(0.15):
        height, x, y = dice(1.6, 1.85), width / 2, depth / 2 - 0.03
        parts += [Part((i * x, j * y, 0), (0.06, 0.06, height)) for i, j in CORNERS]
        parts.append(Part((0, 0, height - 0.4), (width + 0.04, depth, 0.14)))
        parts.append(Part((0, 0, height - 0.3), (width, depth - 0.1, 0.2), cover, 0.08, lumps=0.02))
    ledges = (
        Ledge((0, 0, top + 0.02), (width - 0.1, depth - 0.2, 0.7), Use.SEAT),
        Ledge((0, 0, 0), (width, depth - 0.2, lift), Use.BELOW),
    )
    return Item(Label.BED, (width, depth, height), parts, ledges=ledges)


def _made(dice: Dice, item: Item) -> list[Item]:
    """Return a placed bed and its pillows."""
    (width, depth, _), top = item.size, item.ledges[0].base[2]
    across, items = 1 if width < 1.25 else dice.pick(2, 2, 2, 3), [item]
    for row in range(dice.pick(0, 1, 1, 1, 1, 2)):
        size = (min(dice(0.5, 0.8), width / across) - 0.1 * row, dice(0.36, 0.5), dice(0.13, 0.2))
        pillow = textiles.pillow(dice, size, dice.pick(dice(0, 0.3), dice(0.4, 1.1)) + 0.3 * row)
        for x in spaced(across, width - 0.05):
            laid = pillow.moved(x, 0.3 + 0.26 * row - depth / 2, top, dice.about(0.12))
            items.append(laid.moved(*item.position, item.yaw))
    return items


def sleeping(dice: Dice) -> list[Item]:
    """Return a bed or two with night stands, or a single bed along the wall."""
    item = bed(dice)
    width, depth, _ = item.size
    stand = dice.pick(storage.night_stand, storage.night_stand, tables.end_table)(dice)
    if width < 1.1 and dice.chance(0.6):
        return _made(dice, item.moved(0, width / 2 + 0.04, yaw=dice.side() * math.pi / 2))
    order = dice.pick(
        [item], [item, stand], [stand, item], [stand, item, stand], [item, stand, item]
    )
    row = line_up(order, dice(0.05, 0.15))
    return [part for one in row for part in (_made(dice, one) if one.size[1] == depth else [one])]
