"""What is fixed to walls, floors and ceilings. Arrangements have their wall at y = 0."""

from msta3d.synthetic.core.arrangements import line_up
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, frame
from msta3d.synthetic.core.shapes import Item, Part
from msta3d.synthetic.varied import props, storage
from msta3d.synthetic.varied.parts import Look, drum, lump, rod, spaced

FULL_HEIGHT = 3.4  # No ceiling is higher.


def panel(dice: Dice, label: int, width: float, height: float, face: int, gaps: float = 0) -> Item:
    """Return something flat with a rim."""
    depth, rim = dice(0.012, 0.055), dice.pick(0.01, dice(0.02, 0.08))
    parts = frame(width, height, 0, depth, rim)
    parts.append(Part((0, 0, 0), (width, depth + 0.05 * (label == Label.WHITEBOARD), rim), 1))
    parts.append(Part((0, -0.003, 0), (width - rim, depth, height - rim), face, gaps=gaps))
    return Item(label, (width, depth, height), parts, clearance=0.1)


def pictures(dice: Dice) -> list[Item]:
    """Return one to three pictures or posters."""
    count = dice.pick(1, 1, 1, 2, 3)
    width, height = dice(0.3, 0.45 + 0.85 / count), dice(0.3, 0.95)
    faces = [dice.pick(Look.BUSY, Look.BUSY, 2) for _ in range(count)]
    row = [panel(dice, Label.PICTURE, width, height, face) for face in faces]
    return line_up(row, dice(0.06, 0.3), dice(1.4, 1.75) - height / 2)


def board(dice: Dice) -> list[Item]:
    """Return a whiteboard, a blackboard or a notice board."""
    face = dice.pick(Look.WHITE, Look.WHITE, Look.WHITE, Look.BLACK, Look.BUSY)
    label = Label.WHITEBOARD if face == Look.WHITE else Label.OTHER_STRUCTURE
    item = panel(dice, label, dice(0.9, 3), dice(0.8, 1.25), face)
    return line_up([item], z=dice(0.8, 1.05))


def mirror(dice: Dice, width: float | None = None) -> Item:
    """Return a mirror, most of whose glass returns no depth."""
    gaps = dice.pick(0, dice(0.2, 1), dice(0.6, 1))
    return panel(dice, Label.MIRROR, width or dice(0.4, 1), dice(0.6, 1.05), Look.BUSY, gaps)


def wall_mirror(dice: Dice) -> list[Item]:
    """Return a mirror at eye level."""
    return line_up([mirror(dice)], z=dice(0.7, 1.2))


def wall_screen(dice: Dice) -> list[Item]:
    """Return a television on a bracket."""
    item = props.screen(dice, dice(0.8, 1.6), stand=False)
    return [item.moved(0, item.size[1] / 2 + dice(0.01, 0.1), dice(0.95, 1.4))]


def wall_storage(dice: Dice) -> list[Item]:
    """Return shelves or a cabinet on the wall."""
    size = (dice(0.5, 2), dice(0.25, 0.4), dice(0.4, 0.8))
    item = storage.wall_shelf(dice) if dice.chance(0.6) else storage.cupboard(dice, size)
    return line_up([item], z=dice(1.15, 1.5))


def dispenser(dice: Dice) -> list[Item]:
    """Return a small case on the wall: a dispenser, a clock, a telephone or a sconce."""
    size, soft = (dice(0.13, 0.42), dice(0.06, 0.25), dice(0.18, 0.45)), dice.pick(0.02, 0.05, 1.0)
    case = Part((0, 0, 0), size, 0, (soft, 0.03, soft), taper=dice.pick(0, dice(0, 0.3)))
    return line_up([Item(Label.OTHER_PROP, size, [case])], z=dice(0.7, 1.7))


def towels(dice: Dice) -> list[Item]:
    """Return towels on a rail."""
    row = []
    for _ in range(dice.count(1, 3)):
        size = (dice(0.22, 0.5), dice(0.04, 0.1), dice(0.35, 0.8))
        material = dice.pick(Look.WHITE, 0)
        cloth = Part((0, 0.03, 0), size, material, 0.04, wave=(0.008, 0.2), lumps=0.008)
        row.append(Item(Label.TOWEL, size, [cloth]))
    top = dice(1, 1.6)
    return [item.moved(0, 0, top - item.size[2]) for item in line_up(row, dice(0.03, 0.12))]


def hung_clothes(dice: Dice) -> list[Item]:
    """Return a coat on a hook, or garments on a rail."""
    count, depth = dice.pick((1, 0.18), (2, 0.2), (dice.count(4, 8), 0.48))
    width, parts = 0.14 * count + 0.25, []
    for index, x in enumerate(spaced(count, width - 0.2)):
        drop = dice(0.6, 1.1)
        size = (0.4 if count < 3 else 0.14, depth, drop)
        parts.append(lump(dice, (x, 0, 1.1 - drop), size, index)._replace(tilt=0, taper=-0.25))
    return line_up([Item(Label.CLOTHES, (width, depth, 1.1), parts)], z=dice(0.5, 0.8))


def radiator(dice: Dice) -> list[Item]:
    """Return a ribbed radiator, or a boxed heater or air conditioner."""
    size, lift = (dice(0.6, 2), dice(0.08, 0.3), dice(0.25, 0.7)), dice(0, 0.15)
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


def pier(dice: Dice) -> list[Item]:
    """Return a piece of wall that juts into the room: a pier, a stub, a ledge or a soffit."""
    size, z = dice.pick(
        ((dice(0.25, 0.9), dice(0.08, 0.45), FULL_HEIGHT), 0.0),
        ((dice(0.25, 0.9), dice(0.08, 0.45), FULL_HEIGHT), 0.0),
        ((dice(0.08, 0.16), dice(0.5, 1.4), dice.pick(FULL_HEIGHT, dice(1, 1.6))), 0.0),
        ((dice(1.5, 4), dice(0.3, 0.6), 1.0), dice(2.05, 2.3)),
        ((dice(1, 3), dice(0.1, 0.3), dice(0.4, 1.2)), 0.0),
    )
    return line_up([Item(Label.WALL, size, [Part((0, 0, 0), size, Look.PAINT)])], z=z)


def partition(dice: Dice) -> Item:
    """Return a free-standing piece of wall, of full or half height."""
    size = (dice(0.6, 2.5), dice(0.08, 0.2), dice.pick(FULL_HEIGHT, dice(0.9, 1.6)))
    return Item(Label.WALL, size, [Part((0, 0, 0), size, Look.PAINT)])


def railing(dice: Dice) -> Item:
    """Return a balustrade or a screen on feet."""
    width, height = dice(1.2, 5.5), dice(0.9, 1.5)
    parts = frame(width, height, 0, 0.05, 0.05)
    if dice.chance(0.5):
        parts += [rod((x, 0, 0), (x, 0, height), 0.03) for x in spaced(int(width / 0.16), width)]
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
