"""Loose things: clutter, appliances, and objects of no kind at all."""

import math

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied.parts import (
    Look,
    drum,
    lump,
    ring,
    rod,
    runners,
    shifted,
    splayed_legs,
    stem,
    tray,
)


def box(dice: Dice) -> Item:
    """Return a carton or a basket, shut or open."""
    size = (dice(0.22, 0.6), dice(0.2, 0.42), dice(0.12, 0.45))
    material = dice.pick(0, 0, Look.BUSY)
    if dice.chance(0.65):
        return Item(Label.BOX, size, [Part((0, 0, 0), size, material, 0.015, lumps=0.003)], size[2])
    parts = tray(size, 0.025, material)
    if dice.chance(0.6):
        parts.append(lump(dice, (0, 0, 0.02), (0.9 * size[0], 0.9 * size[1], size[2]), Look.BUSY))
    return Item(Label.BOX, size, parts)


def bag(dice: Dice) -> Item:
    """Return a backpack, a holdall or a suitcase."""
    width, depth, height = size = dice(0.28, 0.5), dice(0.18, 0.32), dice(0.25, 0.55)
    if dice.chance(0.25):
        size = dice.pick((width, depth, height + 0.2), (height + 0.2, width, depth))
        return Item(Label.SUITCASE, size, [Part((0, 0, 0.02), size, 0, 0.05, lumps=0.005)])
    parts = [lump(dice, (0, 0, 0), size)._replace(taper=dice(-0.4, 0.1))]
    parts.append(lump(dice, (0, 0.4 * depth, 0), (0.7 * width, 0.5 * depth, 0.6 * height), 1))
    return Item(Label.BACKPACK if height > width else Label.BAG, size, parts)


def heap(dice: Dice) -> Item:
    """Return a heap of clothes."""
    width, depth, height = size = dice(0.3, 0.7), dice(0.25, 0.5), dice(0.08, 0.3)
    parts = []
    for _ in range(dice.count(2, 4)):
        base = (dice(-0.2, 0.2) * width, dice(-0.2, 0.2) * depth, dice(0, 0.3) * height)
        parts.append(lump(dice, base, (0.7 * width, 0.7 * depth, 0.7 * height), dice.count(0, 2)))
    return Item(Label.CLOTHES, size, parts)


def pillow(dice: Dice, size: Vector | None = None, tilt: float = 0.0) -> Item:
    """Return a pillow that lies, or whose rear edge is raised by `tilt`."""
    width, depth, thick = size or (dice(0.35, 0.55), dice(0.33, 0.45), dice(0.1, 0.18))
    rise = depth / 2 * math.sin(tilt)
    part = Part((0, 0, rise - 0.03), (width, depth, thick), 0, 0.1, -tilt, lumps=dice(0.005, 0.014))
    return Item(Label.PILLOW, (width, depth, thick + 2 * rise), [part])


def books(dice: Dice) -> Item:
    """Return an untidy stack of books or papers."""
    parts, z = [], 0.0
    for material in range(dice.count(1, 4)):
        size = (dice(0.2, 0.36), dice(0.16, 0.28), dice(0.02, 0.07))
        parts.append(Part((dice.about(0.02), 0, z), size, material + 2, yaw=dice.about(0.25)))
        z += size[2]
    return Item(Label.BOOKS, (0.3, 0.24, z), parts)


def vessel(dice: Dice) -> Item:
    """Return a bottle, a jar, a vase or a bowl."""
    width, height = dice(0.07, 0.22), dice(0.1, 0.32)
    parts = [
        drum(0, width, height, 0, dice(-0.4, 0.4)),
        drum(height, 0.45 * width, 0.3 * height, 1),
    ]
    parts = parts[: dice.count(1, 2)]
    label = Label.BOTTLE if len(parts) == 2 and height > 1.3 * width else Label.OTHER_PROP
    return Item(label, (width, width, 1.3 * height), parts)


def screen(dice: Dice, width: float, stand: bool = True, label: int = Label.TELEVISION) -> Item:
    """Return a flat screen, whose glass often returns no depth."""
    height, thick, lift = width * dice(0.56, 0.72), dice(0.04, 0.1), dice(0.05, 0.16) * stand
    gaps, case = dice.pick(0, 0, dice(0.1, 0.6)), dice.pick(Look.BLACK, Look.BLACK, Look.METAL)
    parts = [
        Part((0, 0, lift), (width, thick, height), case, 0.015, gaps=gaps / 2),
        Part(
            (0, thick / 2, lift + 0.03), (width - 0.06, 0.01, height - 0.06), Look.BLACK, gaps=gaps
        ),
    ]
    if stand:
        parts.append(Part((0, 0, 0), (0.45 * width, 0.2, 0.025), case, (0.08, 0.08, 0.01)))
        parts.append(Part((0, -thick / 2, 0), (0.08, 0.05, lift + height / 2), case))
    return Item(label, (width, 0.2 if stand else thick, lift + height), parts)


def monitor(dice: Dice) -> Item:
    """Return a computer's screen."""
    return screen(dice, dice(0.42, 0.68), label=Label.MONITOR)


def keyboard(dice: Dice) -> Item:
    """Return a keyboard or an open laptop."""
    if dice.chance(0.6):
        size = (dice(0.36, 0.48), dice(0.13, 0.19), 0.035)
        return Item(Label.KEYBOARD, size, [Part((0, 0, 0), size, dice.pick(Look.BLACK, 0))])
    lid = Part((0, -0.15, 0), (0.35, 0.025, 0.24), Look.BLACK, tilt=0.3)
    return Item(Label.LAPTOP, (0.35, 0.3, 0.25), [Part((0, 0, 0), (0.35, 0.24, 0.025)), lid])


def machine(dice: Dice, size: Vector | None = None) -> Item:
    """Return stacked housings with a panel and trays: a printer, a copier or a coffee maker."""
    width, depth, height = size = size or (dice(0.22, 0.55), dice(0.22, 0.45), dice(0.18, 0.45))
    split, soft, waist = height * dice(0.3, 0.75), dice(0.01, 0.05), dice(0.55, 1)
    upper = (width * dice(0.8, 1), depth * dice(0.75, 1), 0.45 * (height - split))
    parts = [
        Part((0, 0, 0), (width, depth, split), 0, soft),
        Part((0, (waist - 1) * depth / 2, 0), (upper[0], waist * depth, height - 0.02), 1, soft),
        Part((0, 0, height - upper[2]), upper, dice.count(0, 2), soft),
    ]
    for _ in range(dice.count(0, 2)):
        flap = Part((0, depth / 2, height * dice(0.3, 0.9)), (0.6 * width, 0.2, 0.035), 2, tilt=0.2)
        parts += shifted([flap], yaw=dice.count(-1, 1) * math.pi / 2)
    return Item(Label.PRINTER if width > 0.35 else Label.OTHER_PROP, size, parts)


def copier(dice: Dice) -> Item:
    """Return a machine that stands on the floor."""
    return machine(dice, (dice(0.35, 1.1), dice(0.4, 0.72), dice(0.9, 1.3)))


def computer(dice: Dice) -> Item:
    """Return a computer's case or a loudspeaker."""
    size = (dice(0.17, 0.28), dice(0.3, 0.5), dice(0.35, 0.55))
    return Item(Label.COMPUTER, size, [Part((0, 0, 0), size, dice.pick(Look.BLACK, 0), 0.02)])


def lamp(dice: Dice, height: float | None = None) -> Item:
    """Return a lamp with a shade."""
    height, width, shade = height or dice(0.4, 0.75), dice(0.2, 0.45), dice(0.15, 0.28)
    body = dice(0.035, 0.18) if height < 1 else 0.035
    parts = [drum(0, 0.6 * width, 0.03, 1), drum(0, body, height - shade, 1, dice(-0.4, 0))]
    wall = ring((width, width, shade), 0.02, dice.pick(Look.WHITE, 0), dice(-0.35, 0.1))
    return Item(Label.LAMP, (width, width, height), parts + shifted(wall, z=height - shade))


def floor_lamp(dice: Dice) -> Item:
    """Return a standard lamp."""
    return lamp(dice, dice(1.3, 1.85))


def plant(dice: Dice, height: float | None = None) -> Item:
    """Return a pot with ragged foliage."""
    height = height or dice(0.3, 0.6)
    width, pot = min(height * dice(0.5, 0.9), 0.8), min(0.35 * height, 0.4)
    parts = [drum(0, pot, pot, 0, 0.3), rod((0, 0, pot), (0, 0, 0.7 * height), 0.035)]
    for _ in range(dice.count(5, 10)):
        base = (dice.about(0.2) * width, dice.about(0.2) * width, dice(1.1 * pot, 0.85 * height))
        size = (width * dice(0.2, 0.5), width * dice(0.3, 0.6), dice(0.03, 0.18))
        parts.append(
            Part(base, size, Look.LEAF, 0.1, dice(-1, 1), dice(0, 6), lumps=0.025, gaps=0.3)
        )
    return Item(Label.PLANT, (width, width, height), parts)


def tall_plant(dice: Dice) -> Item:
    """Return a plant that stands on the floor."""
    return plant(dice, dice(0.7, 1.8))


def waste_bin(dice: Dice) -> Item:
    """Return a round or oblong bin, open or with a lid."""
    width = dice(0.24, 0.42) if dice.chance(0.65) else dice(0.4, 0.6)
    height, kind = width * dice(1.05, 1.9), dice.pick("round", "oblong", "oblong", "lidded")
    depth = width if kind == "round" else width * dice(0.6, 1)
    size = (width, depth, height)
    if kind == "lidded":
        soft = dice.pick(0.03, 0.07, 1.0)
        parts = [
            Part((0, 0, 0), size, 0, (soft, soft, 0.02), taper=dice(0, 0.2)),
            Part((0, 0, height - 0.05), (width + 0.02, depth + 0.02, 0.08), 1, (soft, soft, 0.04)),
        ]
    else:
        parts = ring(size, 0.025, 0, dice(0, 0.12)) if kind == "round" else tray(size, 0.03)
        parts.append(lump(dice, (0, 0, 0), (0.7 * width, 0.7 * depth, height * dice(0.2, 1)), 2))
        if dice.chance(0.35):  # The rim of a liner.
            rim = ring((1.12 * width, 1.12 * depth, 0.09), 0.035, 3)
            parts += shifted(rim, z=height - 0.07)
    return Item(Label.BIN, size, parts)


def composite(dice: Dice, scale: float | None = None) -> Item:
    """Return random parts that grow out of each other, so that no catalogue can be learnt."""
    scale = scale or dice(0.4, 1.1)
    width, depth, height = scale * dice(0.5, 1.2), scale * dice(0.35, 0.8), scale * dice(0.5, 1.5)
    lift = dice.pick(0, 0, height * dice(0.2, 0.6))
    parts = []
    if lift:
        parts = dice.pick(
            splayed_legs(dice, width, depth, lift, 0.06),
            runners(dice, width, depth, lift),
            stem(dice, 0.5 * depth, lift),
        )
    x, y, z, mirrored = 0.0, 0.0, lift, dice.chance(0.4)
    for index in range(dice.count(2, 6)):
        least = 0.15 if index else 0.7
        size = (width * dice(least, 1), depth * dice(least, 1), (height - z) * dice(0.15, 0.8))
        soft, material = dice.pick(0.01, 0.04, 1.0), dice.pick(0, 0, 1, 2)
        rounding = dice.pick((soft, soft, soft), (soft, soft, 0.01), (soft, 0.01, soft))
        tilt, taper = dice.pick(0, 0, dice.about(0.4)), dice.pick(0, dice(-0.6, 0.6))
        part = Part(
            (x, y, z), size, material, rounding, tilt, lumps=dice.pick(0, 0, 0.015), taper=taper
        )
        parts += [part, part._replace(base=(-x, y, z))] if mirrored and index else [part]
        x, y = 0.5 * x + dice(-0.35, 0.35) * size[0], 0.5 * y + dice(-0.35, 0.35) * size[1]
        z += size[2] * dice(0.3, 0.95)
        if dice.chance(0.25):
            tip = (dice(-0.5, 0.5) * width, dice(-0.5, 0.5) * depth, dice(0, height))
            parts.append(rod((x, y, z), tip, dice(0.03, 0.06)))
    label = Label.OTHER_FURNITURE if scale > 0.8 else Label.OTHER_PROP
    return Item(label, (width, depth, height), parts)


def framework(dice: Dice) -> Item:
    """Return bars, hoops and plates in a chain, as in a bicycle, an easel or a cart."""
    width, depth, height = size = dice(0.4, 1.6), dice(0.25, 0.6), dice(0.6, 1.5)
    joints = [
        (i * width * dice(0.3, 0.5), depth * dice(-0.5, 0.5), 0.0) for i in (-1, 1, dice(-1, 1))
    ]
    parts = []
    for _ in range(dice.count(3, 6)):
        x, y, z = joint = width * dice(-0.45, 0.45), depth * dice(-0.4, 0.4), height * dice(0.3, 1)
        parts += [rod(joint, end, dice(0.03, 0.06)) for end in (joints[-1], joints[-3])]
        joints.append(joint)
        if dice.chance(0.45):
            w, soft = min(dice(0.2, 0.65), width), dice.pick(0.02, 1.0)
            base, tilt = (0.6 * x, y, max(z - w, 0)), dice.pick(0, dice(0, 1.6))
            rounding, gaps = (soft, 0.02, soft), dice.pick(0, 0.4)
            parts.append(Part(base, (w, dice(0.03, 0.12), w), 0, rounding, tilt, gaps=gaps))
    return Item(Label.OTHER_PROP, size, parts)


def trinket(dice: Dice) -> Item:
    """Return a small thing of any shape."""
    return furniture.clutter(dice) if dice.chance(0.4) else composite(dice, dice(0.15, 0.4))
