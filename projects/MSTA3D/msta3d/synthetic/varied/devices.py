"""Screens, computers and small machines."""

import math

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied.parts import (
    Look,
    drum,
    shifted,
)


def screen(dice: Dice, width: float, stand: bool = True, label: int = Label.TELEVISION) -> Item:
    """Return a flat screen, whose glass often returns no depth."""
    height, thick, lift = width * dice(0.56, 0.8), dice(0.025, 0.09), dice(0.05, 0.16) * stand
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
        back = (0.6 * width, dice(0.03, 0.08), 0.6 * height)
        parts.append(Part((0, -thick / 2, lift + 0.2 * height), back, case, 0.03))
    return Item(label, (width, 0.2 if stand else thick, lift + height), parts)


def monitor(dice: Dice) -> Item:
    """Return a computer's screen."""
    return screen(dice, dice(0.38, 0.68), label=Label.MONITOR)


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
    return Item(
        Label.COMPUTER, size, [Part((0, 0, 0), size, dice.pick(Look.BLACK, 0), 0.02)], size[2]
    )


def keyboard(dice: Dice) -> Item:
    """Return a keyboard."""
    size = (dice(0.36, 0.48), dice(0.13, 0.19), dice(0.02, 0.04))
    keys = Part((0, 0, 0), size, dice.pick(Look.BLACK, Look.BLACK, 0), tilt=-dice(0, 0.1))
    return Item(Label.KEYBOARD, size, [keys])


def laptop(dice: Dice) -> Item:
    """Return an open laptop."""
    width, depth, lean = dice(0.29, 0.4), dice(0.2, 0.27), dice(0.1, 0.55)
    base, gaps = (0, -depth / 2 * (1 + lean), 0), dice.pick(0, dice(0, 0.4))
    lid = Part(base, (width, 0.02, depth), dice.pick(Look.BLACK, 0), tilt=lean, gaps=gaps)
    parts = shifted([Part((0, 0, 0), (width, depth, 0.025)), lid], y=0.04)
    return Item(Label.LAPTOP, (width, depth + 0.08, depth), parts)


def telephone(dice: Dice) -> Item:
    """Return a desk telephone or a radio."""
    width, depth, height = size = dice(0.17, 0.28), dice(0.16, 0.24), dice(0.09, 0.17)
    case, slope = dice.pick(Look.BLACK, 0), -dice(0.1, 0.6)
    parts = [
        Part((0, 0, 0.02), (width, depth, 0.5 * height), case, 0.02, slope),
        Part((-0.35 * width, 0, 0.5 * height), (0.06, depth, 0.05), case, 0.02, slope),
    ]
    return Item(Label.OTHER_PROP, size, parts)


def fan(dice: Dice) -> Item:
    """Return a fan on a short or a long stem."""
    width, lift = dice(0.25, 0.48), dice.pick(dice(0.04, 0.15), dice(0.04, 0.15), dice(0.5, 0.9))
    cage = (width, dice(0.08, 0.16), width)
    parts = [drum(0, 0.7 * width, 0.04), drum(0, 0.05, lift + width / 2)]
    parts.append(Part((0, 0.05, lift), cage, 0, (1.0, 0.04, 1.0), dice(0, 0.3), gaps=dice(0, 0.3)))
    return Item(Label.OTHER_PROP, (width, 0.7 * width, lift + width), parts)
