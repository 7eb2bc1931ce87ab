"""Objects of no kind at all, and of rare kinds, so that no catalogue can be learnt."""

import math

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use
from msta3d.synthetic.varied.parts import (
    CORNERS,
    Look,
    drum,
    ring,
    rod,
    runners,
    shifted,
    spaced,
    splayed_legs,
    stem,
)
from msta3d.synthetic.varied.reshaping import tipped


def composite(dice: Dice, scale: float | None = None) -> Item:
    """Return random parts that grow out of each other."""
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
    return composite(dice, dice(0.2, 0.45))


def bicycle(dice: Dice) -> Item:
    """Return a bicycle that leans a little."""
    wheel, span, seat = dice(0.55, 0.7), dice(0.45, 0.55), dice(0.8, 1)
    hoop = Item(0, (wheel, wheel, 0.05), ring((wheel, wheel, 0.05), 0.06, Look.BLACK))
    parts = [part for i in SIDES for part in shifted(tipped(hoop, math.pi / 2).parts, i * span)]
    rear, front, crank = (-span, 0.0, wheel / 2), (span, 0.0, wheel / 2), (-0.1, 0.0, 0.3)
    saddle, head = (-0.25, 0.0, seat), (span - 0.15, 0.0, seat)
    bars = [(rear, crank), (rear, saddle), (crank, saddle), (crank, head), (saddle, head)]
    bars += [(front, head), ((head[0], -0.25, seat), (head[0], 0.25, seat))]
    parts += [rod(start, end, 0.045, 0) for start, end in bars]
    parts.append(Part(saddle, (0.26, 0.15, 0.06), Look.BLACK, 0.05))
    return Item(Label.OTHER_PROP, (2 * span + wheel, 0.4, seat + 0.06), parts)


def leaner(dice: Dice) -> Item:
    """Return something tall that leans back: a guitar, a broom, a ladder or a board."""
    kind, height = dice.pick("guitar", "guitar", "broom", "ladder", "board"), dice(0.9, 1.5)
    width, depth, label = dice(0.3, 0.45), dice(0.05, 0.14), Label.OTHER_PROP
    if kind == "guitar":
        height, oval = dice(0.9, 1.1), (1.0, 0.02, 1.0)
        parts = [
            Part((0, 0, 0), (width, depth, 0.36), 0, oval),
            Part((0, 0, 0.25), (0.78 * width, depth, 0.28), 0, oval),
            Part((0, 0, 0.5), (dice(0.06, 0.14), 0.6 * depth, height - 0.5), 1, 0.02),
        ]
    elif kind == "broom":
        body = (dice(0.04, 0.25), depth + 0.04, dice(0.3, 0.7))
        parts = [Part((0, 0, 0), (width, depth, 0.12), 0, 0.03), Part((0, 0, 0.1), body, 2, 0.08)]
        parts.append(drum(0, 0.035, height, 1))
    elif kind == "ladder":
        parts, label = frame(width, height, 0, depth, 0.04), Label.OTHER_FURNITURE
        for z in spaced(round(height / 0.3), height):
            parts.append(Part((0, 0, z + height / 2), (width, depth, 0.04), 1))
    else:
        width, height, depth, soft = dice(0.35, 1), dice(0.5, 1.4), 0.04, dice.pick(0.01, 0.2)
        parts = [Part((0, 0, 0), (width, depth, height), 0, (soft, 0.01, soft))]
    return tipped(Item(label, (width, depth, height), parts), dice(0.08, 0.3))


def cart(dice: Dice) -> Item:
    """Return a trolley or a low rack, whose trays hold things."""
    width, depth, height = size = dice(0.4, 0.95), dice(0.3, 0.55), dice(0.5, 1.05)
    rows = 2 + (height > 0.8)
    pitch, x, y = (height - 0.14) / (rows - 1), width / 2 - 0.02, depth / 2 - 0.02
    parts = [Part((i * x, j * y, 0), (0.035, 0.035, height), 1) for i, j in CORNERS]
    parts += [Part((0, 0, 0.1 + k * pitch), (width, depth, 0.04)) for k in range(rows)]
    space = (width - 0.08, depth, pitch - 0.04)
    ledges = tuple(Ledge((0, 0, 0.14 + k * pitch), space, Use.GOODS) for k in range(rows - 1))
    return Item(Label.OTHER_PROP, size, parts, height, ledges=ledges)
