"""Fitted kitchens and laundries, in a frame whose wall is y = 0.

As in ScanNet, an unbroken run of cabinets is one instance, and so is the counter on it.
"""

import math
from dataclasses import replace

import numpy as np

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label
from msta3d.synthetic.core.shapes import Item, Part, Vector, turn
from msta3d.synthetic.varied import fittings, seating, storage
from msta3d.synthetic.varied.parts import CORNERS, Look, drum, rod, shifted, spaced, tray

CASEWORK, WORKTOP = 1, 2  # Finishes that the pieces of a kitchen share.


def _enamel(dice: Dice) -> int:
    return dice.pick(Look.WHITE, Look.WHITE, Look.METAL, Look.METAL, Look.BLACK)


def refrigerator(dice: Dice) -> Item:
    """Return a tall or a small refrigerator."""
    if dice.chance(0.2):
        return appliance(
            dice, (dice(0.45, 0.55), dice(0.45, 0.55), dice(0.5, 0.88)), Label.REFRIGERATOR
        )
    item, enamel = furniture.refrigerator(dice), _enamel(dice)
    parts = [part if part.material else part._replace(material=enamel) for part in item.parts]
    for _ in range(dice.pick(0, 0, 3)):  # Notes on the door.
        base = (dice(-0.2, 0.2), item.size[1] / 2 - 0.005, dice(0.9, item.size[2] - 0.3))
        parts.append(Part(base, (0.2, 0.012, 0.25), Look.BUSY))
    return replace(item, parts=parts, surface=item.size[2], clearance=0.25)


def appliance(dice: Dice, size: Vector, label: int) -> Item:
    """Return a case with a door and a handle: an oven, a dishwasher, a washer or a microwave."""
    (width, depth, height), enamel, soft = size, _enamel(dice), dice.pick(0.02, 0.02, 1.0)
    door, front = (0.72 * width, 0.04, min(0.55 * height, 0.72 * width)), depth / 2 - 0.015
    parts = [
        Part((0, -0.01, 0), (width, depth - 0.02, height), enamel, 0.02),
        Part((0, front, 0.22 * height), door, dice.pick(enamel, Look.BLACK), (soft, 0.01, soft)),
        Part((0, front + 0.02, 0.82 * height), (0.8 * width, 0.04, 0.03), _enamel(dice)),
    ]
    return Item(label, size, parts, surface=height, clearance=0.2)


def microwave(dice: Dice) -> Item:
    """Return a microwave oven."""
    size = (dice(0.44, 0.6), dice(0.32, 0.42), dice(0.26, 0.35))
    return replace(appliance(dice, size, Label.MICROWAVE), clearance=0)


def _stove(dice: Dice, depth: float, height: float) -> Item:
    item = appliance(dice, (dice(0.55, 0.78), depth + dice(0.02, 0.08), height), Label.STOVE)
    (width, depth, _), enamel = item.size, item.parts[0].material
    parts = [Part((0, 0.04 - depth / 2, height), (width, 0.08, dice(0.03, 0.25)), enamel, 0.02)]
    for i, j in CORNERS:
        parts += shifted([drum(height, 0.19, 0.025, Look.BLACK)], i * width / 4, j * 0.14 + 0.03)
    return replace(item, parts=item.parts + parts)


def laundry(dice: Dice) -> list[Item]:
    """Return a row of washing machines."""
    washer = appliance(
        dice, (dice(0.6, 0.72), dice(0.6, 0.72), dice(0.85, 1.1)), Label.WASHING_MACHINE
    )
    return line_up([washer] * dice.count(1, 4), dice(0.02, 0.08))


def tap(y: float, z: float, height: float) -> list[Part]:
    """Return a tap whose spout points along +y."""
    top = (0, y, z + height)
    return [
        rod((0, y, z), top, 0.04, Look.METAL),
        rod(top, (0, y + 0.15, top[2]), 0.035, Look.METAL),
    ]


def worktop(dice: Dice, size: Vector, sink: bool, splash: float) -> list[Item]:
    """Return a cabinet of this size around the origin, the counter on it, and perhaps a sink."""
    width, depth, height = size
    thick, over, kick = dice(0.03, 0.06), dice(0.015, 0.05), dice.pick(0, 0.1)
    under, well = height - thick, 0.17 if sink else 0.0
    case = storage.cupboard(dice, (width, depth, under - kick)).parts
    # The carcass stops below the basin, and side panels close the gap.
    case = [
        case[0]._replace(size=(width, depth - 0.02, under - kick - well)),
        *(part for part in case[1:] if part.size[1] < 0.1),
        *(Part((i * (width / 2 - 0.01), 0, 0), (0.02, depth - 0.02, under - kick)) for i in SIDES),
    ]
    case = [*shifted(case, z=kick), Part((0, -0.04, 0), (width, depth - 0.08, 0.1), 1)]
    items = [Item(Label.CABINET, (width, depth, under), case, clearance=0.35, finish=CASEWORK)]
    left, right, rear, front = -width / 2, width / 2, -depth / 2, depth / 2 + over
    slabs = [(left, right, rear, front)]
    if sink:
        w, d = min(dice(0.4, 0.85), width - 0.12), depth - dice(0.16, 0.22)
        x, steel = dice(-0.5, 0.5) * (width - w - 0.1), dice.pick(Look.METAL, Look.WHITE)
        a, b = x - w / 2, x + w / 2
        slabs = [(left, a, rear, front), (b, right, rear, front)]
        slabs += [(a, b, rear, -d / 2), (a, b, d / 2, front)]
        basin = tray((w + 0.04, d + 0.04, well + 0.01), 0.04, steel)
        basin += tap(-d / 2 - 0.03, well, dice(0.08, 0.28))
        if w > 0.7:
            basin.append(Part((0, 0, 0), (0.04, d, well), steel))
        items.append(Item(Label.SINK, (w, d, well + 0.2), basin).moved(x, 0, height - well))
    top = [
        Part(((x0 + x1) / 2, (y0 + y1) / 2, 0), (x1 - x0, y1 - y0, thick))
        for x0, x1, y0, y1 in slabs
    ]
    if splash:
        top.append(Part((0, rear + 0.012, thick), (width, 0.025, splash)))
    counter = Item(Label.COUNTER, (width, depth, thick), top, surface=thick, finish=WORKTOP)
    return [*items, counter.moved(0, 0, under)]


def _run(dice: Dice, length: float, height: float, sink: bool, least: float = 0.4) -> list[Item]:
    """Return base units and appliances from x = 0 to about `length`, with cabinets above.

    A base unit that an appliance follows is at least `least` wide.
    """
    depth, splash = dice(0.56, 0.64), dice.pick(0, dice(0.06, 0.14))
    low, rise, deep = height + dice(0.42, 0.6), dice(0.55, 1.05), dice(0.3, 0.38)
    hung, items, x, start = dice.chance(0.8), [], 0.0, 0.0
    soffit = dice.pick(0, 0, deep, deep + dice(0, 0.04), depth)

    def hang(left: float, right: float, z: float) -> None:
        if hung and right - left > 0.3:
            unit = storage.cupboard(dice, (right - left, deep, low + rise - z))
            unit = replace(unit, surface=None, finish=CASEWORK)
            items.append(unit.moved((left + right) / 2, deep / 2, z))

    gaps = dice.permutation(["stove", "dishwasher", "none"]).tolist()
    while length - x > 0.1:
        kind = gaps.pop() if gaps and length - x > least + 1.15 else "none"
        width = length - x if kind == "none" else dice(least, length - x - 1.15)
        units = worktop(dice, (width, depth, height), sink and width > 0.7, splash)
        items += [unit.moved(x + width / 2, depth / 2) for unit in units]
        x, sink = x + width, sink and width <= 0.7
        if kind == "dishwasher":
            washer = appliance(dice, (0.6, depth, height - 0.05), Label.DISHWASHER)
            items.append(washer.moved(x + 0.3, depth / 2))
            size = (0.61, depth + 0.03, 0.045)
            slab = Item(Label.COUNTER, size, [Part((0, 0, 0), size)], size[2], finish=WORKTOP)
            items.append(slab.moved(x + 0.3, size[1] / 2, height - size[2]))
            x += 0.6
        elif kind == "stove":
            stove = _stove(dice, depth, height)
            w = stove.size[0]
            items.append(stove.moved(x + w / 2, stove.size[1] / 2))
            if dice.chance(0.7):
                size = (w - 0.02, dice(0.4, 0.5), dice.pick(0.14, 0.4))
                hood = replace(appliance(dice, size, Label.OTHER_STRUCTURE), surface=None)
                items.append(hood.moved(x + w / 2, size[1] / 2, low + 0.02))
            hang(start, x, low)
            hang(x, x + w, min(low + 0.42, low + rise - 0.2))
            x = start = x + w
    hang(start, x, low)
    if dice.chance(0.4):
        items.append(fittings.tiles(dice, x, low - height).moved(x / 2, 0, height))
    if hung and soffit:
        block = fittings.masonry((x, soffit, fittings.FULL_HEIGHT - low - rise))
        items.append(block.moved(x / 2, soffit / 2, low + rise))
    if dice.chance(0.15):  # A larder.
        larder = storage.cupboard(dice, (dice(0.4, 0.9), depth, low + rise))
        items.append(replace(larder, surface=None).moved(x + larder.size[0] / 2, depth / 2))
        x += larder.size[0]
    if dice.chance(0.55):
        fridge = refrigerator(dice)
        width, depth, top = fridge.size
        items.append(fridge.moved(x + width / 2 + 0.02, depth / 2 + 0.03))
        if top < low + rise - 0.3 and dice.chance(0.6):
            hang(x, x + width, max(top + 0.05, low))
        x += width + 0.04
    if dice.chance(0.2):
        end = fittings.masonry((0.12, depth + dice(0, 0.2), fittings.FULL_HEIGHT))
        items.append(end.moved(x + 0.06, end.size[1] / 2))
    return items


def _touch(a: Item, b: Item) -> bool:
    """Return whether two like units, square to the walls, meet. Wall cabinets meet in corners."""
    if not a.finish or (a.label, a.finish) != (b.label, b.finish):
        return False
    hung = a.position[2] > 1
    halves = [abs(turn(np.array(item.size) / 2, item.yaw)) for item in (a, b)]
    gap = (abs(np.subtract(a.position, b.position)) - sum(halves))[:2].max()
    return hung == (b.position[2] > 1) and bool(gap < (0.35 if hung else 0.1))


def _joined(items: list[Item]) -> list[Item]:
    """Give the first of each chain of touching units all their parts. The rest just take space."""
    result, heads = list(items), list(range(len(items)))
    for index, item in enumerate(items):
        heads[index] = next((heads[k] for k in range(index) if _touch(items[k], item)), index)
        if heads[index] != index:
            head = result[heads[index]]
            x, y, z = turn(np.subtract(item.position, head.position), -head.yaw)
            parts = head.parts + shifted(item.parts, x, y, z, item.yaw - head.yaw)
            result[heads[index]] = replace(head, parts=parts)
            result[index] = replace(item, parts=[])
    return result


def galley(dice: Dice) -> list[Item]:
    """Return a kitchen along one wall."""
    return _joined(_run(dice, dice(1, 3.2), dice(0.86, 0.94), dice.chance(0.7)))


def corner_kitchen(dice: Dice) -> list[Item]:
    """Return a kitchen along the walls y = 0 and x = 0."""
    height, sink = dice(0.86, 0.94), dice.chance(0.5)
    second = _run(dice, dice(0.8, 2.2), height, not sink)
    # Turned, the second run would reach away from the corner along -y, so it is mirrored first.
    mirrored = [
        replace(
            item,
            position=(-item.position[0], *item.position[1:]),
            parts=[p._replace(base=(-p.base[0], *p.base[1:]), yaw=-p.yaw) for p in item.parts],
        )
        for item in second
    ]
    first = _run(dice, dice(1.5, 3), height, sink, least=0.75)  # No appliance in the corner.
    return _joined(first + [item.moved(0, 0.64, yaw=-math.pi / 2) for item in mirrored])


def island(dice: Dice) -> list[Item]:
    """Return a free-standing counter, often with stools."""
    width, depth, height = size = dice(1, 2.2), dice(0.6, 0.9), dice(0.88, 1.08)
    items, stool = worktop(dice, size, False, 0), seating.stool(dice, height - 0.28)
    for x in spaced(int(width / 0.55), width)[: dice.count(0, 4)]:
        items.append(stool.moved(x, -depth / 2 - dice(0.22, 0.4), yaw=dice.about(0.3)))
    return items
