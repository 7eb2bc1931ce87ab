"""Windows and what hangs before them, in a frame whose wall is y = 0."""

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Part
from msta3d.synthetic.varied import fittings
from msta3d.synthetic.varied.parts import Look, shifted, spaced


def curtain(dice: Dice, width: float, height: float, label: int = Label.CURTAIN) -> Item:
    """Return cloth in uneven folds."""
    parts, pieces, fold = [], max(1, round(width / 0.5)), dice(0.008, 0.06)
    for x in spaced(pieces, width):
        w = width / pieces
        wave = (fold * dice(0.7, 1.2), w / max(1, round(w / dice(0.12, 0.35))))
        parts.append(Part((x, 0, 0), (w + 0.01, 0.012, height), wave=wave, lumps=0.3 * fold))
    return Item(label, (width, 0.12, height), parts, clearance=0.05)


def drapes(dice: Dice) -> list[Item]:
    """Return a curtain or a run of blinds that covers much of a wall."""
    width, hem = dice(1.8, 6.5), dice.pick(0.03, dice(0.05, 0.9))
    drop = dice(2.1, 2.5) - hem
    blinds = Item(Label.BLINDS, (width, 0.06, drop), _blinds(dice, width, drop))
    return [dice.pick(curtain(dice, width, drop), blinds).moved(0, dice(0.07, 0.2), hem)]


def _blinds(dice: Dice, width: float, height: float) -> list[Part]:
    """Return a roller blind, or slats through which some depth is lost."""
    wave = dice.pick((0.0, 1.0), (0.0, 1.0), (0.015, 0.11))
    lumps, gaps = dice(0.002, 0.014), dice.pick(0, dice(0, 0.3))
    material = dice.pick(Look.WHITE, 3)
    sheet = Part((0, 0, 0), (width, 0.02, height), material, wave=wave, lumps=lumps, gaps=gaps)
    return [sheet, Part((0, 0.01, height - 0.06), (width, 0.06, 0.06), material)]


def window(dice: Dice) -> list[Item]:
    """Return a window with scraps of depth on its glass, and perhaps blinds or curtains."""
    width = dice.pick(dice(0.6, 1.4), dice(1, 2.2), dice(1.6, 3.4), dice(1, 5.5))
    sill = dice.pick(dice(0.7, 1.1), dice(0.7, 1.1), dice(0.1, 0.7), dice(1.1, 1.5))
    height, bar, deep = (
        dice(1.95, 2.35) - sill,
        dice(0.03, 0.1),
        dice.pick(dice(0.01, 0.08), dice(0.04, 0.3)),
    )
    trim, proud = dice.pick(Look.WHITE, Look.PAINT, 0, 0), dice(0, 0.03)
    parts = frame(width, height, (proud - deep) / 2 - 0.02, deep + proud + 0.04, 0.03)
    parts += frame(width, height, -deep, 0.06, bar + 0.03)
    ledge = dice.pick(0.01, dice(0.02, 0.12))
    parts.append(Part((0, (ledge - deep) / 2 - 0.02, 0), (width, deep + ledge + 0.04, 0.04)))
    parts.append(Part((0, -deep, 0), (width, 0.06, bar + 0.03)))
    panes = max(1, round(width / dice(0.5, 1.2)))
    parts += [
        Part((x + width / panes / 2, -deep, 0), (bar, 0.07, height))
        for x in spaced(panes, width)[:-1]
    ]
    if dice.chance(0.5):
        parts.append(Part((0, -deep, height * dice(0.3, 0.7)), (width, 0.06, bar)))
    parts = [part._replace(material=trim) for part in parts]
    glass = dice.pick(Look.WHITE, Look.BLACK, Look.BUSY)
    gaps = dice.pick(1, dice(0, 1), dice(0.4, 1))
    pane, lumps = (width, 0.01, height), 0.003 + 0.07 * dice.random() ** 2
    parts.append(Part((0, -deep - 0.03, 0), pane, glass, lumps=lumps, gaps=gaps))
    items = []
    dressing = dice.pick("bare", "bare", "inner", "inner", "blinds", "curtains", "curtains")
    if dressing == "inner":
        drop = min(dice(0.2, 1.5), 1) * (height - 0.08)
        parts += shifted(_blinds(dice, width - 0.08, drop), 0, -deep / 2, height - drop - 0.03)
    elif dressing == "blinds":
        drop = height * dice(0.7, 1.05)
        blinds = Item(Label.BLINDS, (width + 0.1, 0.06, drop), _blinds(dice, width + 0.1, drop))
        items.append(blinds.moved(0, ledge + 0.05, sill + height + 0.05 - drop))
    elif dressing == "curtains":
        hem, y = dice.pick(0.04, max(0.04, sill - 0.15)), ledge + dice(0.08, 0.16)
        drop, drawn = sill + height + 0.12 - hem, dice.chance(0.35)
        w = width + 0.4 if drawn else dice(0.3, 0.1 + 0.45 * width)
        cloth = curtain(dice, w, drop)
        places = (0.0,) if drawn else [i * (width / 2 + 0.2 - w / 2) for i in SIDES]
        items += [cloth.moved(x, y, hem) for x in places]
    if dressing != "curtains" and sill > 0.85 and width > 1 and dice.chance(0.3):
        items += fittings.radiator(dice, width * dice(0.6, 1))
    framed = Item(Label.WINDOW, (width, 0.02, height), parts, clearance=0.15, recessed=True)
    return [framed.moved(0, 0.01, sill), *items]
