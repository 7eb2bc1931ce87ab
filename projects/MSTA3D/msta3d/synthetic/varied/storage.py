"""Cabinets and shelves."""

from dataclasses import replace

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, legs
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied.parts import CORNERS, Look, lump, shifted, spaced


def contents(dice: Dice, size: Vector, filled: float, books: bool = True) -> list[Part]:
    """Return runs of books, or boxes and bundles, for a shelf with this much space."""
    width, depth, height = size
    parts, x = [], -width / 2
    while x < width / 2 - 0.08:
        w = min(dice(0.1, 0.45), width / 2 - x)
        if dice.chance(filled):
            base = (x + w / 2, dice(-0.1, 0.1) * depth, 0)
            size = (
                w,
                depth * dice(0.6, 0.9),
                min(height, 0.4) * dice(0.5 if books else 0.25, 0.92),
            )
            material = dice.pick(Look.BUSY, dice.count(2, 7))
            if books or dice.chance(0.5):
                parts.append(Part(base, size, material, lumps=0.006))
            else:
                parts.append(lump(dice, base, size, material))
        x += w
    return parts


def cupboard(dice: Dice, size: Vector, label: int = Label.CABINET, lift: float = 0.0) -> Item:
    """Return a closed case, with doors or drawers that barely stand out, on legs if lifted."""
    width, depth, height = size
    body, drawers = height - lift, label != Label.CABINET or dice.chance(0.35)
    rows = min(max(1, round(body / dice(0.2, 0.35))), 4) if drawers else dice.pick(1, 1, 2)
    columns = max(1, round(width / (dice(0.6, 1) if drawers else dice(0.38, 0.6))))
    seam, grip, face = dice(0.005, 0.03), dice.chance(0.5), int(dice.chance(0.25))
    parts = [Part((0, -0.01, lift), (width, depth - 0.02, body), 0, dice(0.005, 0.025))]
    for x in spaced(columns, width):
        for z in spaced(rows, body):
            z, w, h = z + lift + body / 2, width / columns - seam, body / rows - seam
            parts.append(Part((x, depth / 2 - 0.02, z - h / 2), (w, 0.025, h), face))
            if grip:
                handle = (0.14, 0.03, 0.03) if drawers else (0.03, 0.03, 0.14)
                parts.append(Part((x + (not drawers) * 0.35 * w, depth / 2, z), handle, 2))
    if lift:
        parts += legs(dice, width, depth, lift)
    if dice.chance(0.35):
        parts.append(Part((0, 0.01, height - 0.03), (width + 0.02, depth + 0.03, 0.035), 1))
    return Item(label, size, parts, surface=height if height < 2 else None, clearance=0.25)


def cabinet(dice: Dice) -> Item:
    """Return a sideboard, a cupboard or a wardrobe."""
    if dice.chance(0.1):
        return furniture.cabinet(dice)
    if dice.chance(0.4):
        return cupboard(dice, (dice(0.5, 1.5), dice(0.4, 0.65), dice(1.4, 2.2)))
    size = (dice(0.5, 1.9), dice(0.35, 0.6), dice(0.5, 1.15))
    return cupboard(dice, size, lift=dice.pick(0, 0, dice(0.05, 0.25)))


def file_cabinet(dice: Dice) -> Item:
    """Return a filing cabinet of two to four drawers."""
    size = (dice.pick(dice(0.36, 0.48), dice(0.7, 0.95)), dice(0.45, 0.7), dice.pick(0.68, 1, 1.33))
    return replace(cupboard(dice, size, Label.DRESSER), label=Label.CABINET)


def dresser(dice: Dice) -> Item:
    """Return a chest of drawers."""
    size = (dice(0.7, 1.6), dice(0.42, 0.58), dice(0.7, 1.3))
    return cupboard(dice, size, Label.DRESSER, dice.pick(0, 0.1))


def night_stand(dice: Dice) -> Item:
    """Return a bedside cabinet, closed or open."""
    size = (dice(0.38, 0.65), dice(0.35, 0.5), dice(0.48, 0.75))
    if dice.chance(0.25):
        return replace(shelving(dice, size), label=Label.NIGHT_STAND, clearance=0)
    return replace(cupboard(dice, size, Label.NIGHT_STAND, dice.pick(0, 0.1, 0.3)), clearance=0)


def shelving(dice: Dice, size: Vector | None = None) -> Item:
    """Return a bookcase or a rack of one or more bays. What fills it belongs to it."""
    size = size or (dice.pick(dice(0.55, 1.1), dice(0.8, 2.4)), dice(0.25, 0.48), dice(0.75, 2.2))
    width, depth, height = size
    books, filled = dice.chance(0.6), dice.pick(dice(0.1, 0.7), dice(0.7, 1))
    board = dice(0.02, 0.04)
    rows, bays = max(1, round(height / dice(0.3, 0.48))), max(1, round(width / dice(0.45, 1)))
    if books or dice.chance(0.5):
        edges = spaced(bays + 1, (width - board) * (bays + 1) / bays)
        parts = [Part((x, 0, 0), (board, depth, height)) for x in edges]
        if dice.chance(0.7):
            parts.append(Part((0, 0.01 - depth / 2, 0), (width, 0.02, height)))
    else:
        x, y = width / 2 - 0.02, depth / 2 - 0.02
        parts = [Part((i * x, j * y, 0), (0.035, 0.035, height), 1) for i, j in CORNERS]
    pitch, closed = (height - 0.05 - board) / rows, 2 * (rows > 3 and dice.chance(0.2))
    if closed:
        parts += cupboard(dice, (width, depth + 0.04, closed * pitch + 0.05)).parts
    for row in range(closed, rows + 1):
        z = 0.05 + row * pitch
        parts.append(Part((0, 0, z), (width, depth, board)))
        if row < rows:
            space = (width - 0.06, depth, pitch - board)
            parts += shifted(contents(dice, space, filled, books), z=z + board)
    label = Label.BOOKSHELF if books else Label.SHELVES
    return Item(label, size, parts, surface=height if height < 1.9 else None, clearance=0.3)


def wall_unit(dice: Dice) -> Item:
    """Return one wide piece whose bays are cupboards and open shelves."""
    bays, bay, depth, height = dice.count(2, 4), dice(0.55, 0.95), dice(0.35, 0.6), dice(1.6, 2.3)
    parts, closed = [], dice(0.2, 1)
    for x in spaced(bays, bays * bay):
        size = (bay, depth, height)
        unit = cupboard(dice, size) if dice.chance(closed) else shelving(dice, size)
        parts += shifted(unit.parts, x)
    return Item(Label.CABINET, (bays * bay, depth, height), parts, clearance=0.25)


def wall_shelf(dice: Dice) -> Item:
    """Return one to three boards on brackets, with what stands on them."""
    width, depth, rows, pitch = dice(0.6, 1.8), dice(0.2, 0.35), dice.count(1, 3), dice(0.3, 0.4)
    rail = (0.03, 0.03, rows * pitch - 0.2)
    parts = [Part((i * 0.35 * width, 0.015 - depth / 2, 0), rail, 1) for i in SIDES]
    for row in range(rows):
        things = contents(dice, (width, depth, pitch), dice(0.2, 0.9), dice.chance(0.5))
        parts += shifted([Part((0, 0, -0.03), (width, depth, 0.03)), *things], z=0.1 + row * pitch)
    return Item(Label.SHELVES, (width, depth, rows * pitch + 0.1), parts, clearance=0.2)
