"""Doors and closets, in a frame whose wall is y = 0. A closet also has a wall at x = 0."""

import math
from dataclasses import replace

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use
from msta3d.synthetic.varied import fittings, storage, textiles
from msta3d.synthetic.varied.parts import Look, shifted, spaced

OPEN = 1.0  # From this angle on, a leaf and its frame are two objects.


def _leaf(dice: Dice, width: float, height: float) -> list[Part]:
    """Return a door's leaf, hinged at the origin and reaching along +x."""
    kind, middle = dice.pick("flush", "flush", "flush", "panelled", "panelled", "glazed"), width / 2
    material = dice.pick(0, 0, 0, 0, Look.WHITE, Look.WHITE, Look.PAINT)
    handle = dice.pick((0.12, 0.14, 0.05), (0.06, 0.15, 0.06), (0.04, 0.09, 0.25))
    parts = [Part((width - 0.1, 0, dice(0.88, 1.02)), handle, Look.METAL, 0.02)]
    if kind == "glazed":
        bar, low = dice(0.15, 0.38) * width, dice(0.2, 1.1)
        rails = [part._replace(material=material) for part in frame(width, height, 0, 0.045, bar)]
        parts += [*shifted(rails, middle), Part((middle, 0, 0), (width, 0.045, low), material)]
        glass = (width - bar, 0.02, height - low)
        return [*parts, Part((middle, 0, low), glass, 2, lumps=0.01, gaps=dice(0.2, 1))]
    parts.append(Part((middle, 0, 0.01), (width, 0.045, height), material))
    if kind == "panelled":
        columns, rows, thick = dice.count(1, 1 + (width > 0.6)), dice.count(1, 3), dice(0.05, 0.07)
        size = ((width - 0.12) / columns - 0.1, thick, (height - 0.2) / rows - 0.14)
        for x in spaced(columns, width - 0.12):
            for z in spaced(rows, height - 0.2):
                parts.append(Part((middle + x, 0, z + (height - size[2]) / 2), size, material))
    elif dice.chance(0.35):  # A sign, a kick plate, a push bar or a closer.
        z, size = dice.pick(
            (1.4, (0.22, 0.055, 0.28)),
            (0.02, (width - 0.06, 0.055, 0.25)),
            (0.95, (width - 0.1, 0.16, 0.07)),
            (height - 0.1, (0.3, 0.16, 0.07)),
        )
        parts.append(Part((middle, 0, z), size, 2))
    return parts


def _framed(dice: Dice, width: float, height: float, leaves: list[Part]) -> Item:
    """Return leaves, which fill an opening of this size, and their frame, set into the wall."""
    bar = dice.pick(0.025, dice(0.05, 0.13), dice(0.05, 0.1))
    proud = dice.pick(0.003, dice(0.003, 0.035))
    size, trim = (width + 2 * bar, 0.02, height + bar), dice.pick(1, 1, 1, Look.WHITE, Look.PAINT)
    casing = [p._replace(material=trim) for p in frame(size[0], size[2], proud - 0.085, 0.17, bar)]
    parts = shifted(casing + leaves, y=-0.01)
    return Item(Label.DOOR, size, parts, None, 0.55, recessed=True, finish=1).moved(0, 0.01)


def _sidelight(dice: Dice, height: float) -> Item:
    """Return a window that reaches the floor beside a door."""
    width, glass = dice(0.3, 1), dice.pick(Look.WHITE, Look.BLACK, Look.BUSY)
    parts = frame(width, height, -0.07, 0.15, dice(0.03, 0.07))
    parts.append(Part((0, -0.07, 0), (width, 0.15, dice(0.05, 0.3)), 1))
    parts.append(Part((0, -0.08, 0), (width, 0.01, height), glass, lumps=0.008, gaps=dice(0, 1)))
    return Item(Label.WINDOW, (width, 0.02, height), parts, None, 0.1, recessed=True, finish=1)


def doorway(dice: Dice, angle: float | None = None) -> list[Item]:
    """Return a framed door, single or double: shut, ajar, open, or flat against the wall.

    Only one whose angle is left to chance may have a window beside it.
    """
    lit = angle is None and dice.chance(0.1)
    if angle is None:
        wide = dice.pick(dice(1.1, 1.7), dice(1.4, 1.65), dice(1.7, 2.9), dice(2.9, 3.1))
        angle = dice.pick(0, 0, 0, 0, 0, 0, dice(-0.5, 0.6), wide, wide, wide, -dice(1.1, 1.7))
    leaf, height = dice(0.62, 1.05), dice.pick(dice(1.95, 2.1), dice(2, 2.25))
    hinges = SIDES if angle < OPEN and dice.chance(0.15) else (dice.side(),)
    inset = -0.02 if angle else -dice.pick(dice(0.015, 0.03), dice(0.02, 0.05), dice(0.04, 0.13))
    panel, parts, items = _leaf(dice, leaf, height), [], []
    for hinge in hinges:
        x, yaw = hinge * leaf * len(hinges) / 2, angle if hinge < 0 else math.pi - angle
        if abs(angle) < OPEN:
            parts += shifted(panel, x, inset, 0, yaw)
        elif angle < 0:  # It swings out of the room, and takes none of its space.
            swung = Item(Label.DOOR, (0.02, 0.02, height), shifted(panel, x, -0.16, 0, yaw))
            items.append(replace(swung, finish=1).moved(0, 0.02))
        elif dice.chance(0.8):  # Otherwise it is a bare opening.
            swung = Item(Label.DOOR, (leaf - 0.1, 0.05, height), shifted(panel, -leaf / 2))
            items.append(replace(swung, finish=1).moved(leaf / 2, 0).moved(x, 0.045, 0, yaw))
    if not angle and dice.chance(0.12):
        hung = dice.pick(textiles.coat, textiles.towel)(dice)
        z = dice(1.6, height) - hung.size[2]
        hung = replace(hung, parts=shifted(hung.parts, y=inset + 0.02))
        items.append(hung.moved(dice(-0.1, 0.1), hung.size[1] / 2, z))
    door = _framed(dice, leaf * len(hinges), height, parts)
    if lit and angle < 1.7:
        light = _sidelight(dice, door.size[2])
        items.append(light.moved(dice.side() * (door.size[0] + light.size[0]) / 2, 0.01))
    return [door, *items]


def closet_doors(dice: Dice) -> list[Item]:
    """Return sliding or folding doors, which are one object. Some are mirrors."""
    folding, height = dice.chance(0.45), dice(1.95, 2.25)
    count, leaf = (dice.pick(2, 4), dice(0.32, 0.48)) if folding else (2, dice(0.6, 1.1))
    panel, parts = shifted(_leaf(dice, leaf, height)[1:], -leaf / 2), []
    if not folding and dice.chance(0.2):
        panel = fittings.panel(dice, Label.DOOR, leaf, height, Look.BUSY, dice(0.2, 0.9)).parts
    fold = folding * dice.pick(0.0, dice(0, 0.35))
    for index, x in enumerate(spaced(count, count * leaf)):
        y = fold * leaf / 2 - 0.03 - 0.045 * index * (not folding)
        parts += shifted(panel, x, y, yaw=fold * (-1) ** index)
    return [_framed(dice, count * leaf, height, parts)]


def _alcove(dice: Dice, width: float, depth: float, height: float) -> list[Item]:
    """Return the walls beside and above a space in a corner."""
    side = fittings.masonry((dice.pick(0.1, dice(0.1, 0.8)), depth, fittings.FULL_HEIGHT))
    above = fittings.masonry((width, depth, fittings.FULL_HEIGHT - height))
    return [
        side.moved(width + side.size[0] / 2, depth / 2),
        above.moved(width / 2, depth / 2, height),
    ]


def closet(dice: Dice) -> list[Item]:
    """Return an open closet in a corner, with a shelf, and clothes under that."""
    width, depth, z = dice(0.8, 2), dice(0.58, 0.75), dice(1.7, 1.82)
    ledges = (
        Ledge((0, 0, 0.03), (width, 0.4, 0.38), Use.GOODS),
        Ledge((0, 0.1, -z), (width, depth, 0.6), Use.BELOW),
    )
    size = (width, 0.4, 0.03)
    shelf = Item(Label.SHELVES, size, [Part((0, 0, 0), size)], ledges=ledges)
    length = width * dice(0.45, 0.95)
    x = width / 2 + dice.side() * (width - length) / 2
    clothes = [item.moved(x, 0.03) for item in fittings.clothes_rail(dice, length)]
    return [shelf.moved(width / 2, 0.2, z), *clothes, *_alcove(dice, width, depth, z + 0.45)]


def built_in(dice: Dice) -> list[Item]:
    """Return a tall cupboard or shelves in a corner, flush with the wall around them."""
    width, depth, height = size = dice(0.6, 2.2), dice(0.32, 0.62), dice(1.9, 2.38)
    case = storage.cupboard(dice, size) if dice.chance(0.67) else storage.shelving(dice, size)
    walls = _alcove(dice, width, depth + dice(-0.03, 0.01), height)
    return [replace(case, surface=None).moved(width / 2, depth / 2), *walls]
