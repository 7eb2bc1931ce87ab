"""Kinds of room: how large each is and what it holds."""

from enum import Enum, auto
from typing import NamedTuple

from msta3d.synthetic.varied import (
    bathroom,
    bedroom,
    devices,
    doors,
    fittings,
    groups,
    kitchen,
    oddities,
    props,
    seating,
    storage,
    tables,
    textiles,
    windows,
)
from msta3d.synthetic.varied.clutter import Stock
from msta3d.synthetic.varied.groups import alone, huddle, row
from msta3d.synthetic.varied.parts import Arrangement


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
        stock: Its loose things.
    """

    share: int
    width: tuple[float, float]
    depth: tuple[float, float]
    plan: Plan
    stock: Stock


_ANY = (
    *(props.jumble, props.papers, props.box, props.books, oddities.trinket) * 2,
    props.vessel, props.bottle, textiles.bag,
)  # fmt: skip
_DROPPED = (*(props.box,) * 3, textiles.bag, textiles.backpack, props.waste_bin, oddities.trinket)
_HOME = Stock(
    1.0,
    (*_ANY, *(props.lamp, props.plant, props.photo) * 2, props.book_run, textiles.heap,
     textiles.folded, textiles.toy, devices.laptop, devices.fan, devices.telephone),
    (*_DROPPED, *(textiles.shoes, textiles.backpack, textiles.heap) * 2, textiles.bag,
     textiles.cushion, props.basket, props.suitcase, oddities.leaner, devices.fan),
)  # fmt: skip
_WORK = Stock(
    0.9,
    (*_ANY, *(devices.machine, devices.monitor, devices.telephone, props.book_run) * 2, props.lamp,
     props.papers, props.plant, devices.keyboard, devices.laptop, devices.computer),
    (*_DROPPED, *(devices.computer, props.waste_bin, textiles.backpack, storage.pedestal) * 2,
     oddities.leaner),
)  # fmt: skip
_PUBLIC = Stock(0.35, (*_ANY, props.lamp, props.plant, devices.telephone, devices.laptop), _DROPPED)
_COOK = Stock(
    1.1, (*_ANY, *(props.vessel, props.bottle, devices.machine, kitchen.microwave) * 3), _DROPPED
)
_WASH = Stock(
    0.8,
    (*(props.jumble, props.bottle, props.vessel, textiles.folded) * 2, oddities.trinket),
    (props.waste_bin, props.bottle, props.vessel, props.basket, oddities.trinket, textiles.heap),
)
_FURNITURE = (
    storage.cabinet, storage.cabinet, storage.dresser, storage.shelving, storage.file_cabinet,
    storage.night_stand, tables.desk, tables.table, tables.end_table, seating.any_chair,
    seating.armchair, seating.ottoman, kitchen.refrigerator, oddities.cart, oddities.composite,
)  # fmt: skip

_DOORS: Plan = [(doors.doorway, FIXED, 1.0), (doors.doorway, FIXED, 0.35)]
_CLOSETS: Plan = [
    (doors.closet, CORNER, 0.14),
    (doors.built_in, CORNER, 0.14),
    (doors.closet_doors, FIXED, 0.25),
]
_WINDOWS: Plan = [
    (windows.drapes, FIXED, 0.22),
    (windows.window, FIXED, 0.95),
    (alone(storage.wall_unit, storage.wall_unit, storage.book_wall), WALL, 0.2),
    (doors.built_in, CORNER, 0.06),
    (storage.wall_cupboard, FIXED, 0.08),
    (fittings.pier, FIXED, 0.8),
    (alone(fittings.partition), FREE, 0.12),
]
_ODDS: Plan = [
    (fittings.radiator, FIXED, 0.35),
    (huddle(*_FURNITURE), WALL, 0.35),
    (row(props.waste_bin, 1, 2), WALL, 0.7),
    (alone(oddities.composite, oddities.composite, oddities.framework, oddities.cart), WALL, 0.7),
    (alone(oddities.composite, *_FURNITURE[6:]), LOOSE, 0.3),
    (alone(props.box, textiles.bag, oddities.leaner, props.suitcase), WALL, 0.7),
    (alone(*_DROPPED), LOOSE, 0.3),
    (fittings.pictures, FIXED, 0.75),
    (fittings.dispenser, FIXED, 0.7),
]
_HOME_ODDS: Plan = [
    (alone(props.floor_lamp, props.tall_plant), WALL, 0.8),
    (alone(seating.ottoman, seating.stool, seating.any_chair, tables.end_table), LOOSE, 0.6),
    (alone(oddities.bicycle, oddities.leaner, props.basket), WALL, 0.3),
    (fittings.wall_storage, FIXED, 0.5),
    (fittings.hung_clothes, FIXED, 0.4),
    (fittings.clothes_rail, FIXED, 0.1),
    (fittings.wall_mirror, FIXED, 0.3),
    (fittings.pictures, FIXED, 0.4),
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
    "bedroom": Kind(18, (3.1, 5.8), (2.7, 4.6), [
        (bedroom.sleeping, WALL, 1.0), (bedroom.sleeping, WALL, 0.25),
        *_DOORS, *_CLOSETS, *_WINDOWS,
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
        (groups.lounge, FREE, 0.9), *_CLOSETS, *_WINDOWS,
        (groups.dining, FREE, 0.6),
        (kitchen.island, FREE, 0.3),
        (groups.bar, FREE, 0.3),
        (groups.workplace, WALL, 0.7),
        (groups.television, WALL, 0.6),
        (alone(storage.shelving, storage.cabinet, storage.dresser), WALL, 2.0),
        *_HOME_ODDS,
    ], _HOME),
    "kitchen": Kind(12, (3, 5.5), (2.4, 4.4), [
        (kitchen.corner_kitchen, CORNER, 0.5), (kitchen.galley, FIXED, 1.0),
        (kitchen.galley, FIXED, 0.3), *_DOORS, *_WINDOWS,
        (alone(kitchen.refrigerator), WALL, 0.5),
        (kitchen.island, FREE, 0.3),
        (groups.wall_table, WALL, 0.3),
        (groups.dining, FREE, 0.8),
        (alone(storage.cabinet, storage.shelving), WALL, 0.7),
        (alone(props.waste_bin), WALL, 0.7),
        *_ODDS,
    ], _COOK),
    "bathroom": Kind(12, (2.2, 3.4), (1.8, 2.8), [
        (bathroom.bath, CORNER, 0.75), (bathroom.shower, CORNER, 0.25),
        (doors.doorway, FIXED, 1.0),
        (bathroom.washstand, FIXED, 1.0),
        (bathroom.lavatory, FIXED, 1.0),
        (windows.window, FIXED, 0.25),
        (fittings.towels, FIXED, 1.5),
        (alone(props.waste_bin), WALL, 0.9),
        (fittings.dispenser, FIXED, 1.2),
        (fittings.wall_storage, FIXED, 0.3),
        (fittings.pictures, FIXED, 0.3),
        (alone(bathroom.mat), FREE, 0.5),
        (alone(storage.night_stand, props.box, oddities.composite), WALL, 0.7),
    ], _WASH),
    "washroom": Kind(2, (3.2, 5), (2.8, 4), [
        (bathroom.stalls, CORNER, 1.0), *_DOORS,
        (bathroom.washstand, FIXED, 1.5),
        (fittings.dispenser, FIXED, 3.0),
        (row(props.waste_bin, 1, 2), WALL, 1.3),
    ], _WASH),
    "office": Kind(16, (3.2, 6.2), (2.8, 5), [
        *_DOORS, (groups.desk_row, WALL, 0.5), (groups.workplace, WALL, 1.4), *_WINDOWS,
        (groups.workplace, FREE, 0.5),
        (alone(storage.shelving, storage.shelving, storage.cabinet), WALL, 1.5),
        (row(storage.file_cabinet, 1, 3), WALL, 0.8),
        (groups.dining, FREE, 0.3),
        (alone(seating.sofa, seating.armchair, tables.table, devices.copier), WALL, 0.6),
        (fittings.wall_storage, FIXED, 0.7),
        *_WORK_ODDS,
    ], _WORK),
    "meeting room": Kind(9, (4.4, 7), (3.4, 5), [
        (groups.conference, FREE, 1.0), *_DOORS, *_WINDOWS,
        (groups.wall_table, WALL, 0.4),
        (row(seating.any_chair, 2, 5), WALL, 0.7),
        (alone(storage.cabinet, tables.table, storage.shelving), WALL, 0.9),
        (groups.dining, FREE, 0.3),
        *_WORK_ODDS,
    ], _WORK._replace(mess=0.35)),
    "classroom": Kind(5, (5, 7), (4.2, 6), [
        (groups.classroom, FREE, 1.0), *_DOORS, *_WINDOWS,
        (groups.wall_table, WALL, 0.7),
        (groups.dining, FREE, 0.5),
        (alone(storage.cabinet, storage.shelving, tables.desk), WALL, 1.0),
        *_WORK_ODDS,
    ], _PUBLIC),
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
    ], _PUBLIC),
    "library": Kind(5, (4.4, 6.5), (3.6, 5), [
        *_DOORS, (alone(storage.book_wall), WALL, 1.2), (groups.stacks, FREE, 0.5), *_WINDOWS,
        (alone(storage.shelving), WALL, 1.2),
        (groups.dining, FREE, 1.0),
        (groups.waiting, FREE, 0.7),
        *_WORK_ODDS,
    ], _PUBLIC),
    "utility room": Kind(5, (2.8, 5), (2.2, 3.8), [
        *_DOORS, (kitchen.galley, FIXED, 0.5),
        (kitchen.laundry, WALL, 0.6),
        (alone(devices.copier), WALL, 1.0),
        (alone(storage.shelving, storage.cabinet, tables.table), WALL, 2.5),
        (row(props.waste_bin, 1, 3), WALL, 0.7),
        (row(props.box, 1, 3), WALL, 1.0),
        (fittings.wall_storage, FIXED, 0.8),
        (fittings.hung_clothes, FIXED, 0.4),
        *_WORK_ODDS,
    ], _WORK),
    "store room": Kind(5, (2.6, 6), (2.2, 4.6), [
        *_DOORS, *_CLOSETS, (huddle(*_FURNITURE), WALL, 2.0), *_WINDOWS,
        (huddle(*_FURNITURE, oddities.framework), FREE, 1.0),
        (alone(*_FURNITURE, seating.sofa, bedroom.bed, *_HOME.floor), LOOSE, 4.0),
        *_HOME_ODDS,
    ], Stock(1.4, _HOME.tops + _WORK.tops + _COOK.tops, _HOME.floor + _WORK.floor)),
    "corridor": Kind(4, (6, 10), (1.7, 3), [
        (alone(fittings.railing), WALL, 0.4), (doors.doorway, FIXED, 2.2),
        (alone(fittings.stairs), WALL, 0.2), *_WINDOWS, *_WINDOWS,
        (groups.waiting, WALL, 1.2),
        (row(seating.chair, 2, 5), WALL, 0.7),
        (alone(seating.bench, tables.table, storage.cabinet, fittings.railing), WALL, 1.6),
        *_WORK_ODDS,
    ], _PUBLIC),
}  # fmt: skip
