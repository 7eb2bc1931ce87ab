"""Loose household things: containers, books, lamps and plants."""

import math
from dataclasses import replace

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied.parts import (
    Look,
    drum,
    lump,
    ring,
    rod,
    shifted,
    spaced,
    tray,
)
from msta3d.synthetic.varied.reshaping import tipped


def box(dice: Dice) -> Item:
    """Return a carton or a crate: shut, lidded, or open and perhaps with flaps."""
    scale = dice(0.45, 1.2)
    size = (scale * dice(0.35, 0.6), scale * dice(0.25, 0.42), scale * dice(0.14, 0.45))
    (width, depth, height), material = size, dice.pick(0, 0, 0, Look.BUSY, Look.WHITE)
    if dice.chance(0.7):
        parts = [Part((0, 0, 0), size, material, 0.012, lumps=0.003)]
        if dice.chance(0.3):
            lid = Part((0, 0, height - 0.04), (width + 0.02, depth + 0.02, 0.045), 1, 0.015)
            parts = [parts[0]._replace(taper=dice(0, 0.15)), lid]
        elif dice.chance(0.4):  # A label.
            parts.append(Part((0, 0, 0.3 * height), (0.5 * width, depth + 0.004, 0.4 * height), 2))
        return Item(Label.BOX, size, parts, height)
    parts = tray(size, 0.02, material)
    if dice.chance(0.7):
        parts.append(lump(dice, (0, 0, 0.02), (0.9 * width, 0.9 * depth, 0.9 * height), Look.BUSY))
    for i in SIDES[: dice.count(0, 2)]:
        flap = (width, 0.015, 0.4 * depth)
        parts.append(Part((0, 0.58 * i * depth, height - 0.03), flap, material, tilt=-0.7 * i))
    return Item(Label.BOX, size, parts)


def basket(dice: Dice) -> Item:
    """Return a laundry basket or a hamper, often brimming."""
    width, depth, height = size = dice(0.35, 0.65), dice(0.3, 0.45), dice(0.22, 0.68)
    walls = ring(size, 0.025, 0, dice(0, 0.15)) if dice.chance(0.5) else tray(size, 0.025)
    load = lump(dice, (0, 0, 0), (0.85 * width, 0.85 * depth, height * dice(0.4, 1.25)), Look.BUSY)
    return Item(Label.BASKET, size, [*walls, load])


def suitcase(dice: Dice) -> Item:
    """Return a suitcase that stands or lies."""
    width, depth, height = size = dice(0.34, 0.52), dice(0.2, 0.32), dice(0.5, 0.78)
    parts = [Part((0, 0, 0.02), (width, depth, height - 0.02), 0, dice(0.03, 0.08), lumps=0.005)]
    parts.append(Part((0, 0.03, 0.1), (0.8 * width, depth, 0.6 * height), 1, 0.04, lumps=0.006))
    if dice.chance(0.35):
        return replace(tipped(Item(Label.SUITCASE, size, parts), math.pi / 2), surface=depth)
    handle = frame(0.2, dice.pick(0.05, 0.05, 0.35), 0.03 - depth / 2, 0.025, 0.025)
    return Item(Label.SUITCASE, size, parts + shifted(handle, z=height))


def books(dice: Dice) -> Item:
    """Return an untidy stack of books or papers."""
    parts, z, width = [], 0.0, dice(0.2, 0.34)
    for material in range(dice.count(1, 4)):
        size = (width * dice(0.85, 1.1), width * dice(0.65, 0.85), dice(0.03, 0.07))
        material = dice.pick(material + 2, Look.BUSY, Look.WHITE)
        parts.append(Part((dice.about(0.015), 0, z), size, material, yaw=dice.about(0.2)))
        z += size[2]
    return Item(Label.BOOKS, (width, 0.8 * width, z), parts)


def book_run(dice: Dice, size: Vector | None = None) -> Item:
    """Return books or binders that stand side by side, and fill a space of this size."""
    width, depth, height = size = size or (dice(0.18, 0.5), dice(0.16, 0.25), dice(0.22, 0.32))
    count, ragged, parts = min(1 + int(width / dice(0.1, 0.3)), 5), dice(0.05, 0.35), []
    for x in spaced(count, width):
        d, h = depth * (1 - dice(0, ragged)), height * (1 - dice(0, ragged))
        material = dice.pick(Look.BUSY, Look.BUSY, dice.count(2, 7))
        parts.append(Part((x, (d - depth) / 2, 0), (width / count, d, h), material, lumps=0.004))
    return Item(Label.BOOKS, size, parts)


def jumble(dice: Dice) -> Item:
    """Return a huddle of things that are each too small to be labelled."""
    width, depth, parts = dice(0.12, 0.45), dice(0.1, 0.22), []
    for x in spaced(max(1, round(width / 0.11)), width):
        size, soft = (dice(0.05, 0.13), dice(0.05, 0.13), dice(0.03, 0.15)), dice.pick(0.01, 0.06)
        base, material = (x, dice(-0.3, 0.3) * depth, 0), dice.pick(Look.BUSY, dice.count(8, 15))
        parts.append(Part(base, size, material, soft, yaw=dice(0, 3)))
    return Item(Label.UNANNOTATED, (width, depth, 0.13), parts)


def papers(dice: Dice) -> Item:
    """Return sheets or a mat, too flat to be labelled."""
    size, material = (dice(0.18, 0.42), dice(0.18, 0.3), 0.008), dice.count(8, 15)
    sheet = Part((0, 0, 0), size, dice.pick(Look.WHITE, Look.WHITE, Look.BUSY, material))
    return Item(Label.UNANNOTATED, size, [sheet])


def bottle(dice: Dice) -> Item:
    """Return a bottle, round or flat."""
    width, height, neck = dice(0.07, 0.14), dice(0.2, 0.34), dice(0.15, 0.35)
    depth, material = width * dice.pick(1, 1, 0.65), dice.pick(0, Look.WHITE, Look.BUSY)
    body = Part((0, 0, 0), (width, depth, (1 - neck) * height), material, (1.0, 1.0, 0.03))
    return Item(Label.BOTTLE, (width, depth, height), [body, drum(0, 0.4 * width, height, 1)])


def vessel(dice: Dice) -> Item:
    """Return a bowl, a pot, a jug, a vase or a roll of paper."""
    width, material = dice(0.12, 0.32), dice.pick(0, 0, Look.WHITE, Look.METAL)
    height = dice(0.1, 0.46 - width)
    parts = [drum(0, width, height, material, dice.pick(0, dice(-0.4, 0.4)))]
    if width > 0.2 and dice.chance(0.6):
        parts = ring((width, width, height), 0.02, material, dice(0, 0.5))
        parts.append(drum(0, 0.7 * width, height * dice(0.2, 0.9), dice.pick(material, Look.BUSY)))
    elif dice.chance(0.4):
        parts.append(drum(height, 0.5 * width, 0.04, 1))
    if dice.chance(0.3):
        parts.append(rod((0, 0, 0.7 * height), (width / 2 + dice(0.04, 0.12), 0, height), 0.03))
    return Item(Label.OTHER_PROP, (width, width, height), parts)


def photo(dice: Dice) -> Item:
    """Return a framed picture that is propped up."""
    width, _, height = size = dice(0.18, 0.45), 0.025, dice(0.2, 0.45)
    face = Part((0, 0.004, 0.025), (width - 0.05, 0.025, height - 0.05), Look.BUSY)
    return tipped(Item(Label.PICTURE, size, [Part((0, 0, 0), size), face]), dice(0.1, 0.35))


def lamp(dice: Dice, height: float | None = None) -> Item:
    """Return a lamp with a shade or a hood."""
    height, width, shade = height or dice(0.4, 0.75), dice(0.2, 0.45), dice(0.15, 0.28)
    body = dice(0.035, 0.18) if height < 1 else 0.035
    parts = [drum(0, 0.6 * width, 0.03, 1), drum(0, body, height - shade, 1, dice(-0.4, 0))]
    if dice.chance(0.3):  # It has a jointed arm.
        elbow, head = (0, -0.4 * width, 0.6 * height), (0, 0.3 * width, height - 0.05)
        hood = Part((0, head[1], height - 0.15), (0.15, 0.15, 0.15), 0, 0.06, 0.5, taper=-0.5)
        parts = [parts[0], rod((0, 0, 0), elbow, 0.03), rod(elbow, head, 0.03), hood]
        return Item(Label.LAMP, (0.6 * width, width, height), parts)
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
