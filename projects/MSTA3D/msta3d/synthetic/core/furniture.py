"""One function for each class of object. Each call draws a kind and a size, in metres."""

import math
from enum import IntEnum

from numpy.random import Generator

from msta3d.synthetic.core.shapes import Item, Part, Vector


class Label(IntEnum):
    """The NYU40 ids that rooms use and, from 41, the finer kinds of varied rooms."""

    UNANNOTATED = 0
    WALL = 1
    FLOOR = 2
    CABINET = 3
    BED = 4
    CHAIR = 5
    SOFA = 6
    TABLE = 7
    DOOR = 8
    WINDOW = 9
    BOOKSHELF = 10
    PICTURE = 11
    COUNTER = 12
    BLINDS = 13
    DESK = 14
    SHELVES = 15
    CURTAIN = 16
    DRESSER = 17
    PILLOW = 18
    MIRROR = 19
    FLOOR_MAT = 20
    CLOTHES = 21
    CEILING = 22
    BOOKS = 23
    REFRIGERATOR = 24
    TELEVISION = 25
    PAPER = 26
    TOWEL = 27
    SHOWER_CURTAIN = 28
    BOX = 29
    WHITEBOARD = 30
    NIGHT_STAND = 32
    TOILET = 33
    SINK = 34
    LAMP = 35
    BATHTUB = 36
    BAG = 37
    OTHER_STRUCTURE = 38
    OTHER_FURNITURE = 39
    OTHER_PROP = 40
    BIN = 41
    MONITOR = 42
    PLANT = 43
    KEYBOARD = 44
    STOVE = 45
    MICROWAVE = 46
    WASHING_MACHINE = 47
    RADIATOR = 48
    PRINTER = 49
    COMPUTER = 50
    BOTTLE = 51
    SHOES = 52
    STOOL = 53
    OTTOMAN = 54
    BENCH = 55
    BACKPACK = 56
    SUITCASE = 57
    LAPTOP = 58
    DISHWASHER = 59
    BASKET = 60


# The NYU40 class of each finer kind, as ScanNet's label table has it.
NYU40_OF: dict[int, int] = {
    Label.BIN: Label.OTHER_FURNITURE,
    Label.MONITOR: Label.OTHER_PROP,
    Label.PLANT: Label.OTHER_PROP,
    Label.KEYBOARD: Label.OTHER_PROP,
    Label.STOVE: Label.OTHER_STRUCTURE,
    Label.MICROWAVE: Label.OTHER_PROP,
    Label.WASHING_MACHINE: Label.OTHER_FURNITURE,
    Label.RADIATOR: Label.OTHER_FURNITURE,
    Label.PRINTER: Label.OTHER_PROP,
    Label.COMPUTER: Label.OTHER_PROP,
    Label.BOTTLE: Label.OTHER_PROP,
    Label.SHOES: Label.OTHER_PROP,
    Label.STOOL: Label.OTHER_PROP,
    Label.OTTOMAN: Label.OTHER_FURNITURE,
    Label.BENCH: Label.OTHER_FURNITURE,
    Label.BACKPACK: Label.OTHER_PROP,
    Label.SUITCASE: Label.OTHER_PROP,
    Label.LAPTOP: Label.OTHER_PROP,
    Label.DISHWASHER: Label.OTHER_STRUCTURE,
    Label.BASKET: Label.OTHER_PROP,
}
# The finer kinds that the starter counts as another class than NYU40 does.
COUNTED_AS = {Label.MONITOR: Label.TELEVISION, Label.BACKPACK: Label.BAG}
SIDES = (-1, 1)
UPRIGHT_CYLINDER = (9.0, 9.0, 0.01)


def legs(rng: Generator, width: float, depth: float, height: float) -> list[Part]:
    """Return four straight legs."""
    thick = rng.uniform(0.03, 0.06)
    x, y = width / 2 - thick, depth / 2 - thick
    return [Part((i * x, j * y, 0), (thick, thick, height), 1) for i in SIDES for j in SIDES]


def pedestal(spread: float, height: float, spokes: int) -> list[Part]:
    """Return a post on a star-shaped foot."""
    parts = [Part((0, 0, 0.04), (0.07, 0.07, height - 0.04), 1, UPRIGHT_CYLINDER)]
    for spoke in range(spokes):
        angle = 2 * math.pi * spoke / spokes
        base = (spread / 2 * math.cos(angle), spread / 2 * math.sin(angle), 0.02)
        parts.append(Part(base, (spread, 0.05, 0.05), 1, yaw=angle))
    return parts


def fronts(rng: Generator, size: Vector, rows: int, columns: int, x: float = 0) -> list[Part]:
    """Return a carcass with a grid of doors or drawers, each with a handle."""
    width, depth, height = size
    parts = [Part((x, -0.01, 0), (width, depth - 0.02, height))]
    w, h, material = width / columns, (height - 0.06) / rows, int(rng.random() < 0.3)
    for row in range(rows):
        for column in range(columns):
            middle, z = x + (column + 0.5) * w - width / 2, 0.05 + row * h
            parts.append(Part((middle, depth / 2 - 0.01, z), (w - 0.03, 0.02, h - 0.03), material))
            parts.append(Part((middle, depth / 2 + 0.015, z + 0.7 * h), (0.12, 0.03, 0.03), 2))
    return parts


def frame(width: float, height: float, y: float, depth: float, bar: float) -> list[Part]:
    """Return two uprights and a lintel."""
    parts = [Part((i * (width - bar) / 2, y, 0), (bar, depth, height), 1) for i in SIDES]
    return [*parts, Part((0, y, height - bar), (width, depth, bar), 1)]


def _upholstery(rng: Generator, width: float, seats: int) -> tuple[Vector, list[Part]]:
    depth, seat, height, arm, back, soft = rng.uniform(
        (0.7, 0.38, 0.7, 0.1, 0.14, 0.03), (0.95, 0.48, 0.98, 0.22, 0.24, 0.1)
    )
    parts = [
        Part((0, 0, 0.05), (width, depth, seat - 0.17), 0, 0.03),
        Part((0, (back - depth) / 2, 0.1), (width, back, height - 0.15), 0, soft),
    ]
    if rng.random() < 0.85:
        size = (arm, depth, seat + rng.uniform(0.03, 0.18))
        parts += [Part((i * (width - arm) / 2, 0, 0.05), size, 0, soft) for i in SIDES]
        inner = width - 2 * arm
    else:
        inner = width
    w, material = inner / seats, int(rng.random() < 0.3)
    for index in range(seats):
        x = (index + 0.5) * w - inner / 2
        size = (w, depth - back, 0.15)
        parts.append(Part((x, back / 2, seat - 0.14), size, material, soft, lumps=0.008))
        base, size = (x, back + 0.04 - depth / 2, seat), (w, 0.16, height - seat)
        parts.append(Part(base, size, material, soft, tilt=0.22, lumps=0.012))
    return (width, depth, height), parts


def chair(rng: Generator) -> Item:
    """Return a chair on four legs, with a solid or slatted back, or an office chair."""
    width, depth, seat, height, lean = rng.uniform(
        (0.42, 0.42, 0.42, 0.8, 0.03), (0.55, 0.52, 0.5, 1.05, 0.22)
    )
    kind = rng.integers(3)
    pad = rng.uniform(0.06, 0.1) if kind == 2 else rng.uniform(0.03, 0.06)
    soft, rear = rng.uniform(0.02, 0.16), 0.01 - depth / 2
    parts = [Part((0, 0, seat - pad), (width, depth, pad), 0, (soft, soft, 0.03), lumps=0.004)]
    parts += pedestal(0.3, seat - pad, 5) if kind == 2 else legs(rng, width, depth, seat - pad)
    if kind == 1:
        for x in (-0.45, -0.15, 0.15, 0.45):
            parts.append(Part((x * width, rear, seat), (0.05, 0.03, height - seat), 1, tilt=lean))
        parts.append(Part((0, rear - 0.2 * lean, height - 0.12), (width, 0.035, 0.12), tilt=lean))
    else:
        low, bend = seat + rng.uniform(0, 0.14), (-rng.uniform(0, 0.05), 2 * width)
        size = (width, pad, height - low)
        parts.append(Part((0, rear, low), size, 0, (soft, 0.03, soft), tilt=lean, wave=bend))
        parts.append(Part((0, rear, seat - pad), (0.1, 0.03, 0.25), 1))
    if rng.random() < (0.7 if kind == 2 else 0.2):
        for i in SIDES:
            parts.append(Part((i * width / 2, 0, seat + 0.17), (0.06, 0.75 * depth, 0.035), 1))
            parts.append(Part((i * width / 2, 0.05, seat - pad), (0.03, 0.05, 0.17 + pad), 1))
    return Item(Label.CHAIR, (width, depth, height), parts)


def armchair(rng: Generator) -> Item:
    """Return an upholstered chair."""
    return Item(Label.CHAIR, *_upholstery(rng, rng.uniform(0.7, 0.95), 1), clearance=0.2)


def sofa(rng: Generator) -> Item:
    """Return a sofa of two or three seats, sometimes with a chaise at one end."""
    seats = int(rng.integers(2, 4))
    (width, depth, height), parts = _upholstery(rng, seats * rng.uniform(0.62, 0.78) + 0.1, seats)
    if rng.random() < 0.25:
        base = (rng.choice(SIDES) * (width / 2 - 0.35), depth / 2 + 0.2, 0.05)
        parts.append(Part(base, (0.7, 0.6, 0.38), 0, 0.06, lumps=0.008))
        parts = [p._replace(base=(p.base[0], p.base[1] - 0.25, p.base[2])) for p in parts]
        depth += 0.5
    return Item(Label.SOFA, (width, depth, height), parts, clearance=0.2)


def table(rng: Generator, low: bool = False) -> Item:
    """Return a dining or coffee table: round or oblong, on legs, panels or a pedestal."""
    ranges = ((0.6, 0.45, 0.36), (1.1, 0.65, 0.52)) if low else ((0.9, 0.7, 0.7), (1.7, 1, 0.78))
    width, depth, height = rng.uniform(ranges[0], ranges[1])
    thick, kind, corner = rng.uniform(0.025, 0.06), rng.integers(4), rng.uniform(0.01, 0.12)
    if kind == 0:
        width = depth = (width + depth) / 2 * 0.9
        corner, parts = width, pedestal(0.3 * width, height - thick, 4)
    elif kind == 1:
        size = (0.04, 0.7 * depth, height - thick)
        parts = [Part((i * 0.42 * width, 0, 0), size, 1) for i in SIDES]
    else:
        parts = legs(rng, width - 0.05, depth - 0.05, height - thick)
        if kind == 2:
            parts.append(Part((0, 0, height - thick - 0.08), (width - 0.12, depth - 0.12, 0.08), 1))
    parts.append(Part((0, 0, height - thick), (width, depth, thick), 0, (corner, corner, 0.01)))
    return Item(Label.TABLE, (width, depth, height), parts, surface=height)


def desk(rng: Generator) -> Item:
    """Return a desk with drawers under one or both ends, and sometimes a raised shelf."""
    width, depth, height = rng.uniform((1.1, 0.55, 0.71), (1.7, 0.78, 0.78))
    parts = [Part((0, 0, height - 0.035), (width, depth, 0.035))]
    drawers = rng.choice(SIDES)
    for i in SIDES:
        if i == drawers or rng.random() < 0.2:
            parts += fronts(rng, (0.36, depth - 0.04, height - 0.035), 3, 1, i * (width / 2 - 0.2))
        else:
            parts.append(Part((i * (width / 2 - 0.03), 0, 0), (0.035, depth, height - 0.035), 1))
    top = height
    if rng.random() < 0.25:
        top += rng.uniform(0.3, 0.55)
        shelf = frame(width, top - height, 0.12 - depth / 2, 0.24, 0.03)
        parts += [p._replace(base=(p.base[0], p.base[1], p.base[2] + height)) for p in shelf]
    return Item(Label.DESK, (width, depth, top), parts, surface=height)


def bed(rng: Generator) -> Item:
    """Return a single or double bed with pillows and a rumpled cover."""
    width, depth, top, head = rng.uniform((0.9, 1.9, 0.42, 0.7), (1.7, 2.1, 0.65, 1.2))
    parts = [
        Part((0, 0, 0.08), (width - 0.04, depth, top - 0.28), 1),
        Part((0, 0, top - 0.22), (width, depth - 0.08, 0.22), 0, 0.08, lumps=0.008),
        *legs(rng, width, depth, 0.1),
    ]
    cover, drop = rng.uniform(0.4, 0.75) * depth, rng.uniform(0.15, 0.35)
    base, size = (0, (depth - cover) / 2 - 0.03, top - drop), (width + 0.06, cover, drop + 0.06)
    parts.append(Part(base, size, 2, 0.1, lumps=rng.uniform(0.01, 0.03)))
    for end, height, chance in ((-1, head, 0.8), (1, top + 0.12, 0.3)):
        if rng.random() < chance:
            size, corner = (width, 0.06, height), rng.uniform(0.01, 0.2)
            parts.append(Part((0, end * (depth / 2 - 0.03), 0), size, 1, (corner, 0.02, corner)))
    for x in (-width / 4, width / 4) if width > 1.25 else (0,):
        tilt, yaw = rng.uniform((-0.5, -0.25), (0, 0.25))
        base = (x, 0.32 - depth / 2, top - 0.01)
        parts.append(Part(base, (0.58, 0.38, 0.15), 3, 0.12, tilt, yaw, lumps=0.01))
    return Item(Label.BED, (width, depth, head), parts)


def cabinet(rng: Generator, size: Vector | None = None) -> Item:
    """Return a cupboard or chest of drawers, low or tall unless `size` is given."""
    if size is None:
        height = rng.uniform(1.3, 2) if rng.random() < 0.35 else rng.uniform(0.6, 1.1)
        size = (rng.uniform(0.45, 0.95), rng.uniform(0.38, 0.6), height)
    width, depth, height = size
    drawers = rng.random() < 0.4
    rows, columns = (round(height / 0.3), 1) if drawers else (1, max(1, round(width / 0.45)))
    parts = fronts(rng, size, rows, columns)
    if rng.random() < 0.4:
        parts.append(Part((0, 0.01, height - 0.025), (width, depth + 0.03, 0.03), 1))
    return Item(Label.CABINET, size, parts, height if height < 1.4 else None, clearance=0.3)


def counter(rng: Generator, width: float, depth: float) -> Item:
    """Return a worktop with a rim along the wall."""
    thick = rng.uniform(0.035, 0.06)
    rim = Part((0, 0.015 - depth / 2, thick), (width, 0.03, rng.uniform(0.03, 0.14)))
    parts = [Part((0, 0, 0), (width, depth, thick), 0, 0.015), rim]
    return Item(Label.COUNTER, (width, depth, 0.2), parts, surface=thick)


def refrigerator(rng: Generator) -> Item:
    """Return a refrigerator with bulging doors, one above the other or side by side."""
    width, depth, height, soft = rng.uniform((0.58, 0.62, 1.4, 0.015), (0.9, 0.78, 1.9, 0.05))
    parts = [Part((0, -0.04, 0.02), (width, depth - 0.08, height - 0.02), 0, soft)]
    if width > 0.8:
        doors = [(i * width / 4, 0.06, width / 2, height - 0.06, i * 0.05) for i in SIDES]
    else:
        split, grip = rng.choice((0.35, 0.68)) * height, rng.choice(SIDES) * 0.4 * width
        doors = [(0, 0.06, width, split - 0.08, grip), (0, split, width, height - split, grip)]
    for x, z, w, h, grip in doors:
        parts.append(Part((x, depth / 2 - 0.05, z), (w, 0.07, h), 0, soft, wave=(0.015, 2 * w)))
        parts.append(Part((grip, depth / 2 + 0.02, z + 0.25 * h), (0.035, 0.05, 0.5 * h), 1))
    return Item(Label.REFRIGERATOR, (width, depth, height), parts, clearance=0.4)


def bookshelf(rng: Generator) -> Item:
    """Return open shelves, partly filled with runs of books that belong to the instance."""
    width, depth, height = rng.uniform((0.6, 0.26, 0.9), (1.2, 0.38, 2))
    parts = [part._replace(material=0) for part in frame(width, height, 0, depth, 0.03)]
    if rng.random() < 0.7:
        parts.append(Part((0, 0.01 - depth / 2, 0), (width, 0.02, height)))
    rows, filled = round(height / rng.uniform(0.3, 0.42)), rng.uniform(0.5, 0.95)
    pitch = (height - 0.06) / rows
    for row in range(rows):
        z, x = 0.06 + row * pitch, 0.03 - width / 2
        parts.append(Part((0, 0, z - 0.03), (width - 0.04, depth, 0.03)))
        while x < width / 2 - 0.1:
            w = min(0.08 + 0.2 * rng.random(), width / 2 - 0.03 - x)
            if rng.random() < filled:
                size = (w, depth * rng.uniform(0.6, 0.9), pitch * rng.uniform(0.45, 0.85))
                parts.append(Part((x + w / 2, 0, z), size, 1 + len(parts) % 7))
            x += w
    return Item(Label.BOOKSHELF, (width, depth, height), parts, clearance=0.4)


def door(rng: Generator) -> Item:
    """Return a framed door, shut or ajar."""
    width, height = rng.uniform((0.85, 1.98), (1.05, 2.12))
    angle = rng.uniform(0.15, 0.8) if rng.random() < 0.3 else 0.0
    leaf, hinge, inset = width - 0.12, rng.choice(SIDES), -rng.uniform(0.03, 0.1)
    parts = frame(width, height, -0.06, 0.14, 0.07)
    for along, out, z, size, material in (
        (0.5, 0, 0.01, (leaf, 0.04, height - 0.07), 0),
        (0.88, 0.05, 1, (0.13, 0.05, 0.04), 2),
    ):
        x = hinge * leaf * (0.5 - along * math.cos(angle))
        y = inset + out + along * leaf * math.sin(angle)
        parts.append(Part((x, y, z), size, material, yaw=-hinge * angle))
    return Item(Label.DOOR, (width, 0.04, height), parts, clearance=0.65, recessed=True)


def window(rng: Generator) -> Item:
    """Return a window with a sill. Glass leaves no points, but a blind may cover it."""
    width, height = rng.uniform((0.8, 0.8), (1.6, 1.25))
    panes = int(rng.integers(1, 4))
    parts = frame(width, height, -0.07, 0.14, 0.07)
    parts.append(Part((0, -0.04, 0), (width, rng.uniform(0.16, 0.3), 0.05), 1))
    for pane in range(1, panes):
        parts.append(Part(((pane / panes - 0.5) * width, -0.11, 0), (0.06, 0.05, height), 1))
    blind = min(rng.uniform(0.15, 1.4), 1) * (height - 0.1)
    parts.append(Part((0, -0.1, height - 0.05 - blind), (width - 0.1, 0.02, blind), lumps=0.006))
    return Item(Label.WINDOW, (width, 0.04, height), parts, clearance=0.3, recessed=True)


def curtain(rng: Generator, height: float) -> Item:
    """Return a folded curtain."""
    width, fold, pitch = rng.uniform((0.45, 0.025, 0.16), (1.1, 0.055, 0.32))
    cloth = Part((0, 0.02, 0), (width, 0.01, height), wave=(fold, pitch), lumps=0.01)
    return Item(Label.CURTAIN, (width, 0.18, height), [cloth], clearance=0.1)


def picture(rng: Generator) -> Item:
    """Return a framed picture with a few fields of colour."""
    width, depth, height = rng.uniform((0.55, 0.025, 0.5), (1.1, 0.06, 0.85))
    parts = [Part((0, 0, 0), (width, depth, height))]
    fields = int(rng.integers(1, 4))
    w = (width - 0.1) / fields
    for index in range(fields):
        base = ((index + 0.5 - fields / 2) * w, depth / 2, 0.05)
        parts.append(Part(base, (w, 0.008, height - 0.1), 1 + index, 0.001))
    return Item(Label.PICTURE, (width, depth, height), parts, clearance=0.35)


def other_furniture(rng: Generator) -> Item:
    """Return an open bin, a pouffe or a radiator."""
    kind = rng.integers(3)
    if kind == 0:
        width, depth, height = rng.uniform((0.33, 0.3, 0.42), (0.48, 0.4, 0.75))
        parts = [Part((0, 0, 0), (width - 0.02, depth - 0.02, 0.5 * height), 1, lumps=0.01)]
        for i in SIDES:
            bulge = (i * 0.025, 2 * width)
            parts.append(Part((0, i * depth / 2, 0), (width, 0.02, height), wave=bulge))
            parts.append(Part((i * width / 2, 0, 0), (0.02, depth, height)))
    elif kind == 1:
        width, depth, height, soft = rng.uniform((0.42, 0.42, 0.36, 0.04), (0.7, 0.6, 0.48, 0.3))
        parts = [Part((0, 0, 0.02), (width, depth, height), 0, (soft, soft, 0.07), lumps=0.008)]
    else:
        width, depth, height = rng.uniform((0.7, 0.12, 0.55), (1.3, 0.2, 0.8))
        parts = [Part((0, 0, 0.1), (width, depth, height - 0.1), 0, 0.03, wave=(0.012, 0.14))]
    return Item(Label.OTHER_FURNITURE, (width, depth, height), parts, clearance=0.25)


def clutter(rng: Generator) -> Item:
    """Return a box, a jar, a bag, a lamp or a screen. One in eight is left unannotated."""
    width, depth, height = rng.uniform((0.14, 0.12, 0.06), (0.38, 0.3, 0.32))
    kind = rng.integers(5)
    if kind < 3:
        rounding, lumps = ((0.01, 0.0), (UPRIGHT_CYLINDER, 0.0), (0.12, 0.02))[kind]
        parts = [Part((0, 0, 0), (width, depth, height), 0, rounding, lumps=lumps)]
    else:
        head = (depth, depth, 0.2) if kind == 3 else (width + 0.15, 0.04, 0.3)
        stem = 0.06 + height / 2
        parts = [
            Part((0, 0, 0), (0.15, 0.15, 0.025), 1, UPRIGHT_CYLINDER),
            Part((0, 0, 0), (0.04, 0.035, stem), 1),
            Part((0, 0, stem), head, 0, UPRIGHT_CYLINDER if kind == 3 else 0.01),
        ]
        width, depth, height = head[0], max(head[1], 0.15), stem + head[2]
    label = Label.UNANNOTATED if rng.random() < 1 / 8 else Label.OTHER_PROP
    return Item(label, (width, depth, height), parts)
