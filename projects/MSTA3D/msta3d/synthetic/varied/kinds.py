"""Kinds of room: how large each is and what it holds."""

from enum import Enum, auto
from typing import NamedTuple

from msta3d.synthetic.varied import (
    bathroom,
    bedroom,
    fittings,
    groups,
    kitchen,
    openings,
    props,
    seating,
    storage,
    tables,
)
from msta3d.synthetic.varied.groups import alone, row
from msta3d.synthetic.varied.parts import Arrangement, Maker


class Place(Enum):
    """Where an arrangement goes."""

    WALL = auto()  # On the floor, with its back to a wall.
    FIXED = auto()  # On or in a wall.
    CORNER = auto()
    FREE = auto()  # Anywhere, mostly square to the walls.
    LOOSE = auto()  # Anywhere, at any angle.


WALL, FIXED, CORNER, FREE, LOOSE = Place
Plan = list[tuple[Arrangement, Place, float]]  # With the mean number of tries, in order.


class Kind(NamedTuple):
    """A kind of room.

    Attributes:
        share: How often it is drawn, relative to the others.
        width: Its least and greatest width.
        depth: Likewise.
        plan: Its furniture, the largest first.
        clutter: What stands on its furniture.
    """

    share: float
    width: tuple[float, float]
    depth: tuple[float, float]
    plan: Plan
    clutter: tuple[Maker, ...]


_ANY = (props.trinket, props.trinket, props.vessel, props.box, props.books)
_HOME = (*_ANY, props.lamp, props.lamp, props.plant, props.heap, props.bag)
_WORK = (
    *_ANY,
    props.books,
    props.machine,
    props.machine,
    props.monitor,
    props.keyboard,
    props.lamp,
)
_COOK = (*_ANY, props.vessel, props.machine, props.machine, kitchen.microwave, kitchen.microwave)
_WASH = (props.vessel, props.vessel, props.trinket)
SOFT_CLUTTER = (props.pillow, props.heap, props.heap, props.bag, props.books)

_DOORS: Plan = [(openings.doorway, FIXED, 1.05)]
_WINDOWS: Plan = [
    (openings.drapes, FIXED, 0.22),
    (openings.window, FIXED, 0.95),
    (alone(storage.wall_unit), WALL, 0.15),
    (fittings.pier, FIXED, 0.8),
    (alone(fittings.partition), FREE, 0.12),
]
_ODDS: Plan = [
    (fittings.radiator, FIXED, 0.35),
    (row(props.waste_bin, 1, 2), WALL, 0.8),
    (alone(props.composite, props.composite, props.framework), WALL, 1.1),
    (alone(props.composite), LOOSE, 0.35),
    (alone(props.box, props.bag, props.waste_bin, seating.ottoman), WALL, 1.3),
    (alone(props.box, props.bag, props.heap, props.trinket), LOOSE, 0.6),
    (fittings.pictures, FIXED, 1.1),
    (fittings.dispenser, FIXED, 0.6),
]
_HOME_ODDS: Plan = [
    (alone(props.floor_lamp, props.tall_plant), WALL, 0.8),
    (alone(seating.ottoman, seating.stool, seating.any_chair, tables.end_table), LOOSE, 0.8),
    (fittings.wall_storage, FIXED, 0.5),
    (fittings.hung_clothes, FIXED, 0.4),
    (fittings.wall_mirror, FIXED, 0.25),
    *_ODDS,
]
_WORK_ODDS: Plan = [
    (fittings.board, FIXED, 1.0),
    (fittings.wall_screen, FIXED, 0.35),
    (alone(fittings.column), FREE, 0.15),
    (alone(seating.any_chair), LOOSE, 1.0),
    *_ODDS,
]

KINDS = {
    "bedroom": Kind(14, (3.4, 5.8), (3, 4.6), [
        (bedroom.sleeping, WALL, 1.3), *_DOORS, *_WINDOWS,
        (groups.workplace, WALL, 0.9),
        (alone(storage.dresser, storage.cabinet), WALL, 1.6),
        (groups.television, WALL, 0.4),
        (alone(storage.shelving), WALL, 0.7),
        (alone(seating.armchair, seating.armchair, seating.sofa, kitchen.refrigerator), WALL, 0.7),
        *_HOME_ODDS,
    ], _HOME),
    "living room": Kind(14, (3.8, 6.5), (3.4, 5.2), [
        (groups.lounge, WALL, 1.0), *_DOORS, (groups.lounge, FREE, 0.45), *_WINDOWS,
        (groups.television, WALL, 0.7),
        (groups.dining, FREE, 0.5),
        (alone(fittings.fireplace), FIXED, 0.2),
        (alone(storage.shelving, storage.cabinet), WALL, 1.8),
        (groups.waiting, FREE, 0.3),
        (alone(seating.armchair), LOOSE, 0.8),
        (groups.workplace, WALL, 0.3),
        *_HOME_ODDS,
    ], _HOME),
    "studio": Kind(7, (5.5, 7.5), (4.2, 6), [
        (kitchen.galley, FIXED, 0.9), (bedroom.sleeping, WALL, 0.8), *_DOORS,
        (groups.lounge, FREE, 0.9), *_WINDOWS,
        (groups.dining, FREE, 0.6),
        (kitchen.island, FREE, 0.3),
        (groups.bar, FREE, 0.3),
        (groups.workplace, WALL, 0.7),
        (groups.television, WALL, 0.6),
        (alone(storage.shelving, storage.cabinet, storage.dresser), WALL, 2.0),
        *_HOME_ODDS,
    ], _HOME),
    "kitchen": Kind(12, (3, 5.5), (2.4, 4.4), [
        (kitchen.corner_kitchen, CORNER, 0.5), (kitchen.galley, FIXED, 1.3), *_DOORS, *_WINDOWS,
        (alone(kitchen.refrigerator), WALL, 0.5),
        (kitchen.island, FREE, 0.3),
        (groups.wall_table, WALL, 0.3),
        (groups.dining, FREE, 0.8),
        (alone(storage.cabinet, storage.shelving), WALL, 0.7),
        (alone(props.waste_bin), WALL, 0.7),
        *_ODDS,
    ], _COOK),
    "bathroom": Kind(8, (2.2, 3.4), (1.8, 2.8), [
        (bathroom.bath, CORNER, 0.75), (bathroom.shower, CORNER, 0.25),
        (openings.doorway, FIXED, 1.0),
        (bathroom.washstand, FIXED, 1.0),
        (alone(bathroom.toilet), FIXED, 1.0),
        (openings.window, FIXED, 0.25),
        (fittings.towels, FIXED, 1.5),
        (alone(props.waste_bin), WALL, 0.9),
        (fittings.dispenser, FIXED, 1.2),
        (fittings.wall_storage, FIXED, 0.3),
        (fittings.pictures, FIXED, 0.3),
        (alone(bathroom.mat), FREE, 0.5),
        (alone(storage.night_stand, props.box, props.composite), WALL, 0.7),
    ], _WASH),
    "washroom": Kind(2, (3.2, 5), (2.8, 4), [
        (bathroom.stalls, CORNER, 1.0), *_DOORS,
        (bathroom.washstand, FIXED, 1.5),
        (fittings.dispenser, FIXED, 3.0),
        (row(props.waste_bin, 1, 2), WALL, 1.3),
    ], _WASH),
    "office": Kind(14, (3.2, 6.2), (2.8, 5), [
        *_DOORS, (groups.desk_row, WALL, 0.5), (groups.workplace, WALL, 1.4), *_WINDOWS,
        (groups.workplace, FREE, 0.5),
        (alone(storage.shelving, storage.shelving, storage.cabinet), WALL, 1.5),
        (row(storage.file_cabinet, 1, 3), WALL, 0.8),
        (groups.dining, FREE, 0.3),
        (alone(seating.sofa, seating.armchair, tables.table, props.copier), WALL, 0.6),
        (fittings.wall_storage, FIXED, 0.7),
        *_WORK_ODDS,
    ], _WORK),
    "meeting room": Kind(8, (4.4, 7), (3.4, 5), [
        (groups.conference, FREE, 1.0), *_DOORS, *_WINDOWS,
        (groups.wall_table, WALL, 0.4),
        (row(seating.any_chair, 2, 5), WALL, 0.7),
        (alone(storage.cabinet, tables.table, storage.shelving), WALL, 0.9),
        (groups.dining, FREE, 0.3),
        *_WORK_ODDS,
    ], _WORK),
    "classroom": Kind(5, (5, 7), (4.2, 6), [
        (groups.classroom, FREE, 1.0), *_DOORS, *_WINDOWS,
        (groups.wall_table, WALL, 0.7),
        (groups.dining, FREE, 0.5),
        (alone(storage.cabinet, storage.shelving, tables.desk), WALL, 1.0),
        *_WORK_ODDS,
    ], _ANY),
    "lounge": Kind(10, (4.4, 7.5), (3.6, 6), [
        *_DOORS, (groups.lounge, WALL, 0.8), (groups.circle, FREE, 0.5), *_WINDOWS,
        (alone(seating.sofa), FREE, 0.7),
        (groups.waiting, WALL, 1.0),
        (alone(fittings.railing), WALL, 0.3),
        (groups.wall_table, WALL, 0.8),
        (groups.bar, FREE, 0.2),
        (groups.waiting, FREE, 0.9),
        (groups.dining, FREE, 1.0),
        (alone(seating.armchair, tables.coffee_table, tables.end_table), FREE, 1.5),
        (alone(fittings.column, fittings.railing, props.tall_plant, seating.ottoman), FREE, 1.0),
        *_WORK_ODDS,
    ], (*_ANY, props.lamp, props.plant)),
    "library": Kind(3, (4.4, 6.5), (3.6, 5), [
        (groups.stacks, FREE, 0.8), *_DOORS, *_WINDOWS,
        (alone(storage.shelving), WALL, 3.0),
        (groups.dining, FREE, 1.0),
        (groups.waiting, WALL, 0.5),
        *_WORK_ODDS,
    ], _WORK),
    "utility room": Kind(5, (2.8, 5), (2.2, 3.8), [
        *_DOORS, (kitchen.galley, FIXED, 0.5),
        (kitchen.laundry, WALL, 0.35),
        (alone(props.copier), WALL, 1.0),
        (alone(storage.shelving, storage.cabinet, tables.table), WALL, 2.5),
        (row(props.waste_bin, 1, 3), WALL, 0.7),
        (row(props.box, 1, 3), WALL, 1.0),
        (fittings.wall_storage, FIXED, 0.8),
        (fittings.hung_clothes, FIXED, 0.4),
        *_WORK_ODDS,
    ], _WORK),
    "corridor": Kind(4, (6, 10), (1.7, 3), [
        (alone(fittings.railing), WALL, 0.4), (openings.doorway, FIXED, 2.2),
        (alone(fittings.stairs), WALL, 0.2), *_WINDOWS, *_WINDOWS,
        (groups.waiting, WALL, 1.2),
        (row(seating.chair, 2, 5), WALL, 0.7),
        (alone(seating.bench, tables.table, storage.cabinet, fittings.railing), WALL, 1.6),
        *_WORK_ODDS,
    ], _ANY),
}  # fmt: skip
