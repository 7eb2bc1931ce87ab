"""Soft things: pillows, clothes, towels, bags and shoes."""

import math
from dataclasses import replace

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied.parts import (
    Look,
    lump,
    rod,
    shifted,
    spaced,
    tray,
)
from msta3d.synthetic.varied.reshaping import tipped


def pillow(dice: Dice, size: Vector | None = None, tilt: float = 0.0) -> Item:
    """Return a pillow that lies, or whose rear edge is raised by `tilt`."""
    width, depth, thick = size or (dice(0.35, 0.55), dice(0.33, 0.45), dice(0.1, 0.18))
    rise = depth / 2 * math.sin(tilt)
    part = Part((0, 0, rise - 0.03), (width, depth, thick), 0, 0.1, -tilt, lumps=dice(0.005, 0.014))
    return Item(Label.PILLOW, (width, depth, thick + 2 * rise), [part])


def cushion(dice: Dice) -> Item:
    """Return a cushion that is propped up against whatever is behind it."""
    width = dice(0.33, 0.6)
    item = pillow(dice, (width, min(width, dice(0.3, 0.5)), dice(0.1, 0.2)), dice(0.7, 1.35))
    return replace(item, size=(0.85 * width, 0.26, item.size[2]))  # It gives way.


def heap(dice: Dice) -> Item:
    """Return a heap of clothes."""
    width, depth, height = size = dice(0.3, 0.75), dice(0.25, 0.5), dice(0.08, 0.32)
    parts, hues = [], dice.pick(0, 0, 3)
    for _ in range(dice.count(2, 4)):
        base = (dice(-0.2, 0.2) * width, dice(-0.2, 0.2) * depth, dice(-0.1, 0.3) * height)
        piece = (dice(0.5, 0.85) * width, dice(0.5, 0.85) * depth, 0.7 * height)
        parts.append(lump(dice, base, piece, dice.count(0, hues)))
    return Item(Label.CLOTHES, size, parts)


def folded(dice: Dice) -> Item:
    """Return a pile of folded towels."""
    width, depth, layer = dice(0.25, 0.45), dice(0.2, 0.34), dice(0.05, 0.09)
    count, material = dice.count(1, 3), dice.pick(Look.WHITE, 0)
    sheet = Part((0, 0, 0), (width, depth, layer + 0.01), material, 0.035, lumps=0.005)
    parts = [sheet._replace(base=(0, 0, k * layer), yaw=dice.about(0.1)) for k in range(count)]
    return Item(Label.TOWEL, (width, depth, count * layer), parts)


def towel(dice: Dice) -> Item:
    """Return a towel that hangs, flat over a rail or bunched from a hook."""
    width, depth, height = size = dice(0.2, 0.6), dice(0.025, 0.1), dice(0.3, 0.95)
    material, taper = dice.pick(Look.WHITE, 0, 0), dice.pick(0, 0, -dice(0.3, 0.7))
    wave = (dice(0.002, 0.012), dice(0.12, 0.3))
    parts = [Part((0, 0.01, 0), size, material, 0.03, wave=wave, lumps=0.006, taper=taper)]
    if not taper and dice.chance(0.5):
        flap = (0.9 * width, depth, 0.6 * height)
        parts.append(Part((0, 0.03, 0.4 * height), flap, material, 0.03, lumps=0.006))
    return Item(Label.TOWEL, size, parts)


def coat(dice: Dice, width: float | None = None) -> Item:
    """Return a garment that hangs, with its sleeves."""
    width, _, height = size = width or dice(0.3, 0.55), dice(0.1, 0.22), dice(0.5, 1.05)
    body = Part((0, 0, 0), size, 0, 0.08, wave=(0.012, dice(0.15, 0.3)), lumps=dice(0.01, 0.022))
    parts = [body._replace(taper=-dice(0, 0.45))]
    for i in SIDES:
        shoulder = (0.3 * i * width, 0, 0.9 * height)
        cuff = (i * width * dice(0.35, 0.55), dice(0, 0.08), height * dice(-0.1, 0.3))
        parts.append(rod(cuff, shoulder, 0.1, 0)._replace(rounding=0.05, lumps=0.012))
    return Item(Label.CLOTHES, size, parts)


def backpack(dice: Dice) -> Item:
    """Return a backpack that stands, slumps or lies."""
    width, depth, height = size = dice(0.28, 0.42), dice(0.16, 0.3), dice(0.38, 0.55)
    parts = [lump(dice, (0, 0, 0), size)._replace(taper=dice(-0.35, 0))]
    parts.append(lump(dice, (0, 0.35 * depth, 0), (0.75 * width, 0.5 * depth, 0.6 * height), 1))
    for i in SIDES[: dice.count(0, 2)]:
        end = (i * width * dice(0.3, 0.7), -depth * dice(0.3, 0.7), 0.03)
        parts.append(rod(end, (0.2 * i * width, -0.4 * depth, 0.85 * height), 0.05, 0))
    item = tipped(Item(Label.BACKPACK, size, parts), dice.pick(dice(0.02, 0.5), dice(1.2, 1.55)))
    width, depth, height = item.size  # Its round corners leave part of that box empty.
    return replace(
        item, size=(width, 0.8 * depth, height - 0.04), parts=shifted(item.parts, z=-0.04)
    )


def bag(dice: Dice) -> Item:
    """Return a holdall, a sack, or a shopping bag that stands open."""
    width, depth, height = size = dice(0.25, 0.65), dice(0.15, 0.36), dice(0.2, 0.48)
    material = dice.pick(0, 0, Look.BUSY, Look.WHITE)
    if dice.chance(0.3):
        parts = [part._replace(lumps=0.012) for part in tray(size, 0.02, material)]
        parts.append(lump(dice, (0, 0, 0), (0.8 * width, 0.8 * depth, dice(0.5, 1.1) * height), 2))
    else:
        parts = [lump(dice, (0, 0, -0.02), size, material)._replace(taper=dice(-0.5, 0.2))]
        knot = (dice(0.2, 0.7) * width, 0.4 * depth, 0.4 * height)
        parts.append(lump(dice, (dice.about(0.04), 0, 0.7 * height), knot, material))
    return Item(Label.BAG, size, parts)


def shoes(dice: Dice) -> Item:
    """Return a pair of shoes or boots, or two pairs."""
    count, length, height = dice.pick(2, 2, 4), dice(0.24, 0.31), dice.pick(0.09, 0.12, 0.28)
    parts = []
    for index, x in enumerate(spaced(count, 0.12 * count)):
        toe = Part((0, 0, 0), (0.1, length, 0.07), index // 2 * 2, 0.04)
        heel = Part((0, -0.25 * length, 0), (0.09, 0.12, height), toe.material, 0.04)
        parts += shifted([toe, heel], x, dice.about(0.025), yaw=dice.about(0.2))
    return Item(Label.SHOES, (0.12 * count, length, height), parts)


def toy(dice: Dice) -> Item:
    """Return a soft toy that sits."""
    width = dice(0.16, 0.38)
    head, limb = (0.7 * width,) * 3, (0.3 * width, 0.7 * width, 0.3 * width)
    parts = [lump(dice, (0, 0, 0), (width, 0.8 * width, width))]
    parts.append(lump(dice, (0, 0.1 * width, 0.85 * width), head, 1))
    parts += [Part((0.4 * i * width, 0.3 * width, 0), limb, 0, 0.1, yaw=-0.4 * i) for i in SIDES]
    return Item(Label.OTHER_PROP, (1.1 * width, 1.1 * width, 1.5 * width), parts)
