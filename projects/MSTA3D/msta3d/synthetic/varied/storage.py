"""Cabinets and shelves."""

from dataclasses import replace

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, legs
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use, Vector
from msta3d.synthetic.varied.parts import CORNERS, Look, shifted, spaced


def cupboard(dice: Dice, size: Vector, label: int = Label.CABINET, lift: float = 0.0) -> Item:
    """Return a closed case, with doors or drawers that barely stand out, on legs if lifted."""
    width, depth, height = size
    body, drawers = height - lift, label != Label.CABINET or dice.chance(0.35)
    rows = min(max(1, round(body / dice(0.2, 0.35))), 4) if drawers else dice.pick(1, 1, 2)
    columns = max(1, round(width / (dice(0.6, 1) if drawers else dice(0.38, 0.6))))
    seam, grip, face = dice(0.003, 0.03), dice.chance(0.5), int(dice.chance(0.25))
    # Some fronts have a raised panel, or a pane of glass.
    inlay, gaps = dice.pick(*[(None, 0.0)] * 5, (face, 0.0), (face, 0.0), (Look.BUSY, 0.3))
    parts = [Part((0, -0.01, lift), (width, depth - 0.02, body), 0, dice(0.005, 0.025))]
    if dice.chance(0.3):  # Its seams are too fine for a scanner.
        rows, columns, grip, inlay = 1, 1, False, None
    for x in spaced(columns, width):
        for z in spaced(rows, body):
            z, w, h = z + lift + body / 2, width / columns - seam, body / rows - seam
            parts.append(Part((x, depth / 2 - 0.02, z - h / 2), (w, 0.025, h), face))
            if inlay is not None and min(w, h) > 0.3:
                base, pane = (x, depth / 2 - 0.005, z - h / 2 + 0.07), (w - 0.14, 0.012, h - 0.14)
                parts.append(Part(base, pane, inlay, gaps=gaps))
            if grip:
                handle = (0.14, 0.03, 0.03) if drawers else (0.03, 0.03, 0.14)
                parts.append(Part((x + (not drawers) * 0.35 * w, depth / 2, z), handle, 2))
    if lift:
        parts += legs(dice, width, depth, lift)
    if dice.chance(0.35):
        parts.append(Part((0, 0.01, height - 0.03), (width + 0.02, depth + 0.03, 0.035), 1))
    return Item(label, size, parts, surface=height if height < 2.15 else None, clearance=0.25)


def with_niche(dice: Dice, base: Item, rise: float) -> Item:
    """Return a low cupboard that goes on upwards, around an open space `rise` high."""
    (width, depth, height), crown = base.size, dice.pick(0.04, dice(0.25, 0.5))
    parts = [Part((i * (width / 2 - 0.02), 0, 0), (0.04, depth, rise)) for i in SIDES]
    parts.append(Part((0, 0.01 - depth / 2, 0), (width, 0.02, rise)))
    parts.append(Part((0, 0, rise), (width, depth, crown)))
    niche, top = Ledge((0, 0, height), (width - 0.08, depth, rise), Use.TOP), height + rise + crown
    parts = base.parts + shifted(parts, z=height)
    return replace(base, size=(width, depth, top), parts=parts, surface=top, ledges=(niche,))


def cabinet(dice: Dice) -> Item:
    """Return a sideboard, a cupboard or a wardrobe."""
    if dice.chance(0.1):
        return furniture.cabinet(dice)
    if dice.chance(0.4):
        return cupboard(dice, (dice(0.45, 2), dice(0.35, 0.65), dice(1.4, 2.38)))
    size = (dice(0.5, 1.9), dice(0.35, 0.6), dice(0.5, 1.15))
    item = cupboard(dice, size, lift=dice.pick(0, 0, dice(0.05, 0.25)))
    return with_niche(dice, item, dice(0.35, 0.7)) if dice.chance(0.15) else item


def file_cabinet(dice: Dice) -> Item:
    """Return a filing cabinet of two to four drawers."""
    size = (dice.pick(dice(0.36, 0.48), dice(0.7, 0.95)), dice(0.45, 0.7), dice.pick(0.68, 1, 1.33))
    return replace(cupboard(dice, size, Label.DRESSER), label=Label.CABINET)


def pedestal(dice: Dice) -> Item:
    """Return a cabinet of drawers that fits under a desk."""
    size = (dice(0.36, 0.45), dice(0.42, 0.58), dice(0.5, 0.66))
    return replace(cupboard(dice, size, Label.DRESSER), label=Label.CABINET)


def wall_cupboard(dice: Dice) -> list[Item]:
    """Return a cupboard that is sunk into the wall, so that only its front shows."""
    width, height = dice(0.45, 1.6), dice(0.6, 1.9)
    parts = shifted(cupboard(dice, (width, 0.08, height)).parts, y=dice(-0.025, 0))
    item = Item(Label.CABINET, (width, 0.02, height), parts, clearance=0.3)
    return line_up([item], z=dice(0.17, 2.3 - height))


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


def shelving(dice: Dice, size: Vector | None = None, books: bool | None = None) -> Item:
    """Return a bookcase or a rack of one or more bays, with a ledge for each compartment."""
    size = size or (dice.pick(dice(0.5, 1.1), dice(0.8, 2.4)), dice(0.25, 0.48), dice(0.7, 2.2))
    width, depth, height = size
    books, board = dice.chance(0.55) if books is None else books, dice(0.02, 0.045)
    rows = max(1, round(height / (dice(0.3, 0.42) if books else dice(0.32, 0.55))))
    bays = max(1, round(width / dice.pick(dice(0.35, 0.6), dice(0.6, 1), dice(0.7, 1))))
    if books or dice.chance(0.5):
        edges = spaced(bays + 1, (width - board) * (bays + 1) / bays)
        parts = [Part((x, 0, 0), (board, depth, height)) for x in edges]
        if dice.chance(0.7):
            parts.append(Part((0, 0.01 - depth / 2, 0), (width, 0.02, height)))
    else:
        bays, x, y = 1, width / 2 - 0.02, depth / 2 - 0.02
        parts = [Part((i * x, j * y, 0), (0.035, 0.035, height), 1) for i, j in CORNERS]
    pitch, closed = (height - 0.05 - board) / rows, 2 * (rows > 3 and dice.chance(0.2))
    if closed:
        parts += cupboard(dice, (width, depth + 0.04, closed * pitch + 0.05)).parts
    levels = [0.05 + row * pitch for row in range(closed, rows + 1)]
    parts += [Part((0, 0, z), (width, depth, board)) for z in levels]
    label, use = (Label.BOOKSHELF, Use.BOOKS) if books else (Label.SHELVES, Use.GOODS)
    space = ((width - board) / bays - board, depth - 0.02, pitch - board)
    ledges = tuple(
        Ledge((x, 0.01, z + board), space, use)
        for z in levels[:-1]
        for x in spaced(bays, width - board)
    )
    return Item(label, size, parts, height if height < 2.15 else None, 0.3, ledges=ledges)


def book_wall(dice: Dice) -> Item:
    """Return a long bookcase."""
    return shelving(dice, (dice(1.8, 5), dice(0.26, 0.38), dice(1, 2.3)), books=True)


def wall_unit(dice: Dice) -> Item:
    """Return one wide piece whose bays are cupboards and open shelves."""
    bays, bay, depth, height = dice.count(2, 4), dice(0.55, 0.95), dice(0.35, 0.6), dice(1.6, 2.3)
    parts, ledges, closed = [], [], dice(0.2, 1)
    for x in spaced(bays, bays * bay):
        size = (bay, depth, height)
        unit = cupboard(dice, size) if dice.chance(closed) else shelving(dice, size)
        parts += shifted(unit.parts, x)
        ledges += [one._replace(base=(x + one.base[0], *one.base[1:])) for one in unit.ledges]
    size = (bays * bay, depth, height)
    return Item(Label.CABINET, size, parts, clearance=0.25, ledges=tuple(ledges))


def wall_shelf(dice: Dice) -> Item:
    """Return one to three boards on brackets."""
    width, depth, rows, pitch = dice(0.6, 1.8), dice(0.2, 0.35), dice.count(1, 3), dice(0.3, 0.4)
    rail, use = (0.03, 0.03, rows * pitch - 0.2), dice.pick(Use.BOOKS, Use.GOODS, Use.GOODS)
    levels = [0.1 + row * pitch for row in range(rows)]
    parts = [Part((i * 0.35 * width, 0.015 - depth / 2, 0), rail, 1) for i in SIDES]
    parts += [Part((0, 0, z - 0.03), (width, depth, 0.03)) for z in levels]
    ledges = tuple(Ledge((0, 0, z), (width, depth, pitch - 0.03), use) for z in levels)
    size = (width, depth, rows * pitch + 0.1)
    return Item(Label.SHELVES, size, parts, clearance=0.2, ledges=ledges)
