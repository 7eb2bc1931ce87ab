"""Tables and desks."""

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame, fronts
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use, Vector
from msta3d.synthetic.varied.parts import runners, shifted, spaced, splayed_legs, stem


def table(dice: Dice, size: Vector | None = None, oval: bool = False) -> Item:
    """Return a table on legs, runners, panels, stems or a block."""
    width, depth, height = size = size or (dice(0.8, 1.8), dice(0.55, 0.95), dice(0.7, 0.78))
    thick, corner = dice(0.025, 0.07), 9.0 if oval else dice.pick(0.01, 0.02, dice(0.03, 0.2))
    under, inset = height - thick, 0.72 if oval else dice(0.85, 1)
    w, d = inset * width, inset * depth
    gaps = dice(0.3, 0.8) if dice.chance(0.05) else 0.0
    top = Part((0, 0, under), (width, depth, thick), 0, (corner, corner, 0.012), gaps=gaps)
    kind = dice.pick("legs", "legs", "legs", "runners", "panels", "stems", "block")
    if kind == "stems" or (oval and dice.chance(0.5)):
        support = stem(dice, 0.33 * min(width, depth), under)
        places = spaced(max(1, round(width / depth / 1.2)), width)
        parts = [part for x in places for part in shifted(support, x)]
    elif kind == "runners":
        parts = runners(dice, 0.9 * w, 0.9 * d, under)
    elif kind == "panels":
        panel = (dice(0.03, 0.09), d * dice(0.6, 1), under)
        parts = [Part((i * (w - panel[0]) / 2, 0, 0), panel, 1) for i in SIDES]
    elif kind == "block":
        share = dice(0.7, 1) if height < 0.65 else dice(0.3, 0.55)
        parts = [Part((0, 0, 0), (share * w, share * d, under), 1, (corner, corner, 0.01))]
    else:
        parts = splayed_legs(dice, w, d, under, 0.09)
        if dice.chance(0.45):
            parts.append(Part((0, 0, under - 0.08), (w - 0.04, d - 0.04, 0.08), 1))
    ledges = [Ledge((0, 0, 0), (0.8 * w, d, under - 0.08), Use.BELOW)] * (kind != "block")
    if height < 0.68 and kind in ("legs", "panels") and dice.chance(0.4):
        z = dice(0.08, 0.2)
        parts.append(Part((0, 0, z - 0.03), (w - 0.04, d - 0.04, 0.03)))
        ledges = [Ledge((0, 0, z), (0.8 * w, 0.9 * d, under - z), Use.TOP)]
    return Item(Label.TABLE, size, [top, *parts], surface=height, ledges=tuple(ledges))


def coffee_table(dice: Dice) -> Item:
    """Return a low table."""
    return table(dice, (dice(0.6, 1.3), dice(0.45, 0.75), dice(0.33, 0.52)), dice.chance(0.25))


def end_table(dice: Dice) -> Item:
    """Return a small square or round table."""
    width = dice(0.38, 0.7)
    return table(dice, (width, width * dice(0.85, 1), dice(0.42, 0.68)), dice.chance(0.3))


def desk(dice: Dice) -> Item:
    """Return a desk: on drawers, panels or legs, and at times with a hutch."""
    if dice.chance(0.12):
        return furniture.desk(dice)
    width, depth, height = size = dice(0.95, 2), dice(0.52, 0.85), dice(0.7, 0.79)
    under, top, knees = height - 0.035, height, [-width / 2 + 0.06, width / 2 - 0.06]
    if dice.chance(0.35):
        parts = table(dice, size).parts
    else:
        parts = [Part((0, 0, under), (width, depth, 0.035))]
        for i in SIDES:
            if dice.chance(0.45):
                lift, w = dice.pick(0, 0, 0.3), dice(0.33, 0.45)
                chest = fronts(dice, (w, depth - 0.04, under - lift), 2, 1, i * (width - w) / 2)
                parts += shifted(chest, z=lift)
                knees[i > 0] = i * (width / 2 - w)
            parts.append(Part((i * (width / 2 - 0.02), 0, 0), (0.035, depth - 0.02, under), 1))
    if dice.chance(0.45):
        low = dice(0, 0.45)
        parts.append(Part((0, 0.05 - depth / 2, low), (width - 0.04, 0.03, under - low), 1))
    ledges = [Ledge((sum(knees) / 2, 0, 0), (knees[1] - knees[0], depth, under), Use.BELOW)]
    if dice.chance(0.18):
        rise = dice(0.45, 0.95)
        hutch = [*frame(width, rise, 0, 0.26, 0.03), Part((0, 0, 0.6 * rise), (width, 0.26, 0.03))]
        base = (0, 0.13 - depth / 2, height + 0.6 * rise + 0.03)
        space = (width - 0.08, 0.24, 0.4 * rise - 0.06)
        ledges.append(Ledge(base, space, dice.pick(Use.BOOKS, Use.GOODS)))
        parts, top = parts + shifted(hutch, 0, 0.13 - depth / 2, height), height + rise
    return Item(Label.DESK, (width, depth, top), parts, surface=height, ledges=tuple(ledges))
