"""What is fixed to walls, floors and ceilings. Arrangements have their wall at y = 0."""

from dataclasses import replace

from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Part, Vector
from msta3d.synthetic.varied import devices, storage, textiles
from msta3d.synthetic.varied.parts import Look, drum, lump, rod, spaced
from msta3d.synthetic.varied.reshaping import stretched

FULL_HEIGHT = 3.4  # No ceiling is higher.


def panel(dice: Dice, label: int, width: float, height: float, face: int, gaps: float = 0) -> Item:
    """Return something flat, with a rim or, like a poster, with next to no relief."""
    if dice.chance(0.35):
        size = (width, dice(0.007, 0.025), height)
        return Item(label, size, [Part((0, 0, 0), size, face, 0.002, gaps=gaps)], clearance=0.1)
    depth, rim = dice(0.01, 0.05), dice.pick(0.015, dice(0.02, 0.08))
    parts = frame(width, height, 0, depth, rim)
    parts.append(Part((0, 0, 0), (width, depth + 0.05 * (label == Label.WHITEBOARD), rim), 1))
    parts.append(Part((0, -0.003, 0), (width - rim, depth, height - rim), face, gaps=gaps))
    return Item(label, (width, depth, height), parts, clearance=0.1)


def _picture(dice: Dice, width: float, height: float) -> Item:
    """Return a picture: all one print, or fields of colour on a ground or a mount."""
    item = panel(dice, Label.PICTURE, width, height, dice.pick(Look.BUSY, Look.BUSY, Look.WHITE, 2))
    fields = []
    for index in range(dice.count(item.parts[-1].material != Look.BUSY, 2)):
        w, h = width * dice(0.3, 0.7), height * dice(0.3, 0.7)
        x, z = dice(-0.3, 0.3) * (width - w), dice(0.2, 0.8) * (height - h)
        size = (w, item.size[1] + 0.001 * (index + 1), h)
        fields.append(Part((x, 0, z), size, dice.pick(Look.BUSY, 3 + index), 0.001))
    return replace(item, parts=item.parts + fields)


def pictures(dice: Dice) -> list[Item]:
    """Return pictures or posters: one, a row of like ones, or a gallery of unlike ones."""
    count, like = dice.pick(1, 1, 1, 2, 2, 3, 4), dice.chance(0.5)
    sizes = [(dice(0.24, 0.45 + 0.85 / count), dice(0.26, 0.95)) for _ in range(count)]
    row = [_picture(dice, *size) for size in (sizes[:1] * count if like else sizes)]
    eye, scatter = dice(1.3, 1.8), 0 if like else 0.22
    return [
        item.moved(0, 0, eye - item.size[2] / 2 + dice(-1, 1) * scatter)
        for item in line_up(row, dice(0.04, 0.3))
    ]


def board(dice: Dice) -> list[Item]:
    """Return a whiteboard, a blackboard or a notice board, with what is pinned to it."""
    face = dice.pick(Look.WHITE, Look.WHITE, Look.WHITE, Look.BLACK, Look.BUSY, 2)
    label = Label.WHITEBOARD if face == Look.WHITE else Label.OTHER_STRUCTURE
    width, height = dice.pick(dice(0.6, 1.8), dice(1.2, 4)), dice(0.6, 1.3)
    item, notes = panel(dice, label, width, height, face), []
    for _ in range(dice.pick(0, 0, 2, 6)):
        base = (dice(-0.5, 0.5) * (width - 0.3), item.size[1] / 2, dice(0.05, height - 0.33))
        notes.append(Part(base, (0.21, 0.003, 0.28), dice.pick(Look.WHITE, Look.BUSY, 3), 0.001))
    return line_up([replace(item, parts=item.parts + notes)], z=dice(0.8, 1.05))


def mirror(dice: Dice, width: float | None = None) -> Item:
    """Return a mirror, most of whose glass returns no depth."""
    gaps = dice.pick(0, dice(0.2, 1), dice(0.6, 1))
    return panel(dice, Label.MIRROR, width or dice(0.4, 1), dice(0.6, 1.05), Look.BUSY, gaps)


def wall_mirror(dice: Dice) -> list[Item]:
    """Return a mirror at eye level, or one of full length."""
    if dice.chance(0.3):
        return line_up([stretched(mirror(dice, dice(0.35, 0.7)), 1, 1, 1.7)], z=dice(0.1, 0.4))
    return line_up([mirror(dice)], z=dice(0.7, 1.2))


def wall_screen(dice: Dice) -> list[Item]:
    """Return a television on a bracket."""
    item = devices.screen(dice, dice(0.8, 1.6), stand=False)
    return [item.moved(0, item.size[1] / 2 + dice(0.01, 0.1), dice(0.95, 1.4))]


def wall_storage(dice: Dice) -> list[Item]:
    """Return shelves or a cabinet on the wall."""
    size = (dice(0.5, 2), dice(0.25, 0.4), dice(0.4, 0.8))
    item = storage.wall_shelf(dice) if dice.chance(0.6) else storage.cupboard(dice, size)
    return line_up([item], z=dice(1.15, 1.5))


def dispenser(dice: Dice) -> list[Item]:
    """Return a small case on the wall: a dispenser, a clock, a telephone or a sconce."""
    size, soft = (dice(0.13, 0.42), dice(0.04, 0.25), dice(0.16, 0.45)), dice.pick(0.02, 0.05, 1.0)
    rounding = dice.pick((soft, 0.03, soft), (soft, soft, 0.03), (0.03, soft, soft))
    material, taper = dice.pick(0, Look.WHITE, Look.METAL), dice.pick(0, dice(0, 0.3))
    parts = [Part((0, 0, 0), size, material, rounding, taper=taper)]
    if dice.chance(0.4):
        parts.append(Part((0, 0.01, dice(-0.08, 0.05)), (0.6 * size[0], size[1], 0.12), 2))
    return line_up([Item(Label.OTHER_PROP, size, parts)], z=dice(0.55, 1.8))


def _hung(row: list[Item], top: float, gap: float) -> list[Item]:
    """Hang items side by side, with their tops at one height."""
    return [item.moved(0, 0, top - item.size[2]) for item in line_up(row, gap)]


def towels(dice: Dice) -> list[Item]:
    """Return towels side by side, like or unlike."""
    first, like = textiles.towel(dice), dice.chance(0.5)
    row = [first if like else textiles.towel(dice) for _ in range(dice.count(1, 3))]
    return _hung(row, dice(1, 1.7), dice(0.01, 0.12))


def hung_clothes(dice: Dice) -> list[Item]:
    """Return coats and bags on hooks."""
    makers = (textiles.coat, textiles.coat, textiles.coat, textiles.bag, textiles.towel)
    row = [dice.pick(*makers)(dice) for _ in range(dice.count(1, 4))]
    return _hung(row, dice(1.4, 1.85), dice(-0.08, 0.1))


def clothes_rail(dice: Dice, width: float | None = None) -> list[Item]:
    """Return garments that hang close together on a rail. They are one object."""
    width, parts = width or dice(0.5, 1.3), []
    for index, x in enumerate(spaced(round(width / 0.14), width - 0.06)):
        drop = dice(0.6, 1.1)
        garment = lump(dice, (x, 0, 1.1 - drop), (0.15, dice(0.4, 0.5), drop), index)
        parts.append(garment._replace(tilt=0, yaw=dice.about(0.1), taper=-0.2))
    return line_up([Item(Label.CLOTHES, (width, 0.5, 1.1), parts)], z=dice(0.5, 0.7))


def radiator(dice: Dice, width: float | None = None) -> list[Item]:
    """Return a ribbed radiator, or a boxed heater or air conditioner."""
    size, lift = (width or dice(0.6, 2.6), dice(0.08, 0.3), dice(0.25, 0.7)), dice(0, 0.15)
    wave, material = dice.pick((0.0, 1.0), (0.012, dice(0.07, 0.14))), dice.pick(Look.WHITE, 0)
    parts = [Part((0, 0, 0), size, material, 0.03, wave=wave)]
    parts.append(Part((0, 0, size[2] - 0.01), (0.8 * size[0], 0.5 * size[1], 0.015), 1))
    return line_up([Item(Label.RADIATOR, size, parts, clearance=0.05)], z=lift)


def fireplace(dice: Dice) -> Item:
    """Return a fireplace with a mantel and a hearth."""
    width, depth, height = dice(1.1, 1.7), dice(0.2, 0.4), dice(1, 1.4)
    parts = frame(width - 0.1, height, -0.03, depth - 0.06, dice(0.2, 0.4))
    parts.append(Part((0, 0, height - 0.05), (width, depth, 0.06)))
    parts.append(Part((0, 0.02 - depth / 2, 0), (width - 0.2, 0.03, height - 0.1), Look.BLACK))
    parts.append(Part((0, 0.15, 0), (width, depth + 0.3, dice(0.02, 0.15)), 2))
    return Item(Label.OTHER_STRUCTURE, (width, depth, height), parts, height, clearance=0.5)


def column(dice: Dice) -> Item:
    """Return a free-standing round or square column."""
    width, soft = dice(0.2, 0.6), dice.pick(0.01, 1.0)
    size = (width, width, FULL_HEIGHT)
    shaft = Part((0, 0, 0), size, dice.pick(Look.PAINT, 0), (soft, soft, 0.01))
    return Item(Label.OTHER_STRUCTURE, size, [shaft])


def masonry(size: Vector, material: int = Look.PAINT) -> Item:
    """Return a block that counts as wall."""
    return Item(Label.WALL, size, [Part((0, 0, 0), size, material)])


def tiles(dice: Dice, width: float, height: float) -> Item:
    """Return a patch of tiles, which counts as wall whatever its colour."""
    return masonry((width, 0.008, height), dice.pick(0, Look.WHITE, Look.BUSY)).moved(0, 0.004)


def pier(dice: Dice) -> list[Item]:
    """Return a piece of wall that juts into the room: a pier, a stub, a ledge or a soffit."""
    size, z = dice.pick(
        ((dice(0.25, 0.9), dice(0.08, 0.45), FULL_HEIGHT), 0.0),
        ((dice(0.25, 0.9), dice(0.08, 0.45), FULL_HEIGHT), 0.0),
        ((dice(0.08, 0.16), dice(0.5, 1.4), dice.pick(FULL_HEIGHT, dice(1, 1.6))), 0.0),
        ((dice(1.5, 4), dice(0.3, 0.6), 1.0), dice(2.05, 2.3)),
        ((dice(1, 3), dice(0.1, 0.3), dice(0.4, 1.2)), 0.0),
    )
    top = size[2] if z + size[2] < 1.3 else None
    material = dice.pick(*[Look.PAINT] * 4, Look.WHITE) if z == 0 else Look.PAINT
    return line_up([replace(masonry(size, material), surface=top)], z=z)


def partition(dice: Dice) -> Item:
    """Return a free-standing piece of wall, of full or half height."""
    size = (dice(0.6, 2.5), dice(0.08, 0.2), dice.pick(FULL_HEIGHT, dice(0.9, 1.6)))
    return masonry(size)


def railing(dice: Dice) -> Item:
    """Return a balustrade or a screen on feet."""
    width, height = dice(1.2, 7), dice(0.9, 1.5)
    parts = frame(width, height, 0, 0.05, 0.05)
    if dice.chance(0.35):
        parts += [rod((x, 0, 0), (x, 0, height), 0.03) for x in spaced(int(width / 0.16), width)]
    elif dice.chance(0.4):
        bars = spaced(dice.count(3, 10), height)
        parts += [Part((0, 0, z + height / 2), (width, 0.03, 0.04)) for z in bars]
    else:
        parts.append(Part((0, 0, 0.1), (width, 0.04, height - 0.15)))
        parts += [Part((i * width / 2, 0, 0), (0.05, 0.4, 0.04), 1) for i in SIDES]
    return Item(Label.OTHER_STRUCTURE, (width, 0.1, height), parts)


def stairs(dice: Dice) -> Item:
    """Return a flight of steps that rises along x."""
    steps, depth = dice.count(3, 9), dice(0.8, 1.3)
    parts = [
        Part((x, 0, 0), (0.28, depth, 0.18 * (index + 1)), 0, 0.015)
        for index, x in enumerate(spaced(steps, 0.28 * steps))
    ]
    return Item(Label.OTHER_STRUCTURE, (0.28 * steps, depth, 0.18 * steps), parts)


def ceiling_lamp(dice: Dice) -> Item:
    """Return a light that hangs down from z = 0: a strip, a dome or a pendant."""
    width, drop = dice(0.25, 0.5), dice.pick(0, dice(0.2, 0.6))
    parts = [drum(-drop - 0.15, width, 0.15, Look.WHITE, dice(-0.6, 0.6)), drum(-drop, 0.03, 1, 1)]
    if dice.chance(0.5):
        parts = [Part((0, 0, -0.08 - drop / 2), (dice(0.6, 1.4), width, 0.08), Look.WHITE)]
    return Item(Label.LAMP if drop else Label.OTHER_STRUCTURE, (width, width, 0.1), parts)
