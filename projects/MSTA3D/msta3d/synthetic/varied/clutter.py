"""Putting loose things on, in, under and against the furniture of a room."""

import cmath
import math
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Ledge, Use
from msta3d.synthetic.varied import devices, oddities, props, textiles
from msta3d.synthetic.varied.parts import Maker, shifted
from msta3d.synthetic.varied.reshaping import stretched
from msta3d.synthetic.varied.space import CLEARANCE, Space, boxes_of

TRIES = 5  # Places tried for a thing.
HIGHEST = 2.4  # Nothing is piled above this; no ceiling is lower.
MOST_SUPPORTS = 3  # Things under a thing, itself on furniture or the floor.

_SOFT = (
    *(textiles.cushion,) * 3, textiles.pillow, textiles.heap, textiles.heap, textiles.folded,
    textiles.backpack, textiles.backpack, textiles.bag, textiles.toy, props.books, props.box,
    devices.laptop,
)  # fmt: skip
_GOODS = (
    *(props.jumble,) * 5, *(props.box,) * 4, props.books, props.vessel, props.bottle, props.basket,
    props.photo, textiles.folded, textiles.heap, textiles.bag, devices.machine, oddities.trinket,
)  # fmt: skip
_PILED = (props.box, props.box, props.box, props.books, textiles.heap, textiles.bag, props.jumble)
_STRAYS = (*_SOFT, *_GOODS, props.plant, props.lamp, devices.fan, devices.monitor, textiles.shoes)


class Stock(NamedTuple):
    """The loose things of a kind of room.

    Attributes:
        mess: How many there are, relative to a home.
        tops: What stands on its furniture.
        floor: What stands on its floor.
    """

    mess: float
    tops: tuple[Maker, ...]
    floor: tuple[Maker, ...]


class Clutter:
    """Adds loose things to a furnished room, which may be anything from bare to very untidy."""

    def __init__(self, dice: Dice, space: Space, stock: Stock) -> None:
        self.dice, self.space, self.stock = dice, space, stock
        self.mess = stock.mess * dice.pick(dice(0.1, 0.8), dice(0.7, 1.8), dice(1.5, 3.6))
        self._supports: dict[int, tuple[int, ...]] = {}  # What each thing rests on or in.

    def scatter(self) -> None:
        """Put things beside the furniture, and then on it and on each other."""
        dice, items = self.dice, self.space.items
        self.space.boxes[: len(items), CLEARANCE] *= [item.label == Label.DOOR for item in items]
        standing = [k for k, item in enumerate(items) if item.position[2] < 0.2 and item.parts]
        standing = [k for k in standing if items[k].label not in (Label.DOOR, Label.FLOOR_MAT)]
        for _ in range(dice.poisson(0.25 * self.mess * len(standing))):
            # Piles grow where something was last put down.
            anchor = standing[-1] if dice.chance(0.35) else dice.pick(*standing)
            if self._put_beside(anchor, self._draw(self.stock.floor)):
                standing.append(len(items) - 1)
        for index, host in enumerate(items):  # The list grows meanwhile.
            filled = dice.pick(dice(0.25, 0.8), dice(0.7, 1), dice(0.85, 1))
            for ledge in _ledges(host):
                if ledge.use in (Use.BOOKS, Use.GOODS):
                    self._stock_shelf(index, ledge, filled)
                else:
                    self._strew(index, ledge)
            if host.label == Label.CHAIR and dice.chance(0.07 * self.mess):
                self._drape(index)

    def _draw(self, makers: tuple[Maker, ...]) -> Item:
        """Return a thing from one of the makers, or at times one that has no business there."""
        return self.dice.pick(*(_STRAYS if self.dice.chance(0.12) else makers))(self.dice)

    def _put_beside(self, index: int, thing: Item) -> bool:
        """Put a thing on the floor with its back to an item, if there is room."""
        dice, anchor, poses = self.dice, self.space.items[index], []
        for _ in range(TRIES):
            side = dice.count(0, 3)
            along, out = anchor.size[side % 2], anchor.size[1 - side % 2] + thing.size[1]
            yaw = anchor.yaw + side * math.pi / 2
            at = complex(dice(-0.5, 0.5) * along, out / 2 + dice(-0.03, 0.03))
            at = complex(*anchor.position[:2]) + at * cmath.rect(1, yaw)
            poses.append((at.real, at.imag, yaw + dice.about(0.15)))
        free = self.space.free(boxes_of([thing]), np.array(poses), 1, (index,))
        for x, y, yaw in compress(poses, free):
            self._add(thing.moved(x, y, yaw=yaw), ())
            return True
        return False

    def _strew(self, index: int, ledge: Ledge) -> None:
        """Put things on a ledge: along its back, next to each other, or anywhere."""
        dice, host, (width, depth, headroom) = self.dice, self.space.items[index], ledge.size
        supports, area = (*self._supports.get(index, ()), index), width * depth
        makers, rate = self.stock.tops, 0.7 + 2 * min(area, 1.5)
        if ledge.use is Use.SEAT:
            makers, rate = _SOFT, 0.9 * min(area, 2)
        elif ledge.use is Use.BELOW:
            makers, rate = self.stock.floor, 0.9 * min(area, 1.5) * (headroom > 0.2)
        elif index in self._supports:
            makers, rate = _PILED, 0.5 * (len(supports) <= MOST_SUPPORTS)
        edge = None  # Of the thing that was last put down.
        for _ in range(dice.poisson(rate * self.mess)):
            thing = self._draw(makers)
            w, d, h = thing.size
            if w > 1.25 * width or d > 1.25 * depth or h > headroom:
                continue
            spare_x, spare_y, places = max(width - w, 0) / 2, max(depth - d, 0) / 2, []
            backed = thing.label == Label.PILLOW or dice.chance(0.45)
            for _ in range(TRIES):
                y = -spare_y + dice(0, 0.03) if backed else dice(-spare_y, spare_y)
                turn = dice.about(0.06 if backed else dice.pick(0.1, 0.6))
                places.append((dice(-spare_x, spare_x), y, turn))
            if edge and edge[0] + w / 2 < spare_x and dice.chance(0.6):
                places[0] = (edge[0] + w / 2, min(max(edge[1], -spare_y), spare_y), 0.0)
            places = [(x + ledge.base[0], y + ledge.base[1], turn) for x, y, turn in places]
            poses = [_in_room(host, *place) for place in places]
            box = np.array([[0, 0, host.position[2] + ledge.base[2], w, d, h, 0, 0]], float)
            free = self.space.free(box, np.array(poses), 1, supports)
            for x, y, turn in compress(places, free):
                self._put_on(index, thing.moved(x, y, ledge.base[2], turn))
                edge = (x - ledge.base[0] + w / 2, y - ledge.base[1])

    def _stock_shelf(self, index: int, ledge: Ledge, filled: float) -> None:
        """Fill a compartment from one end. A run of books is one object, as in ScanNet."""
        dice, (width, depth, headroom) = self.dice, ledge.size
        used, side, books = 0.0, dice.side(), ledge.use is Use.BOOKS and dice.chance(0.9)
        while (left := width - used) > 0.14 and headroom > 0.1:
            if not dice.chance(filled):
                used += dice(0.2, 0.6)
                continue
            if books:  # Only one run, since nothing would tell where a second starts.
                length = min(left * dice(0.4, 0.9 + filled), left)
                size = (length, depth * dice(0.7, 0.98), min(headroom * dice(0.7, 0.95), 0.34))
                thing, books = props.book_run(dice, size), False
            else:
                thing = dice.pick(*_GOODS)(dice)
                limits = zip((left, depth + 0.03, headroom), thing.size, strict=True)
                scales = [min(limit / length, 1) for limit, length in limits]
                if min(scales) < 0.55:
                    thing = props.jumble(dice)
                    scales = [min(left / thing.size[0], 1), 1, 1]
                if min(scales) < 1:
                    thing = stretched(thing, *scales)
            x, y, z = ledge.base
            x += side * (used + (thing.size[0] - width) / 2)
            y += dice(0, 0.5) * max(depth - thing.size[1], 0)
            self._put_on(index, replace(thing, surface=None).moved(x, y, z))
            used += thing.size[0] + dice.pick(0.005, dice(0, 0.15))

    def _drape(self, index: int) -> None:
        """Hang a coat over the back of a chair."""
        width, depth, height = self.space.items[index].size
        coat = textiles.coat(self.dice, min(width, 0.55))
        coat = stretched(coat, 1, 0.2 / coat.size[1], self.dice(0.4, 0.7) / coat.size[2])
        self._put_on(index, coat.moved(0, 0.09 - depth / 2, height + 0.04 - coat.size[2]))

    def _put_on(self, index: int, thing: Item) -> None:
        """Add a thing that is posed in its host's frame. One without a label joins the host."""
        host = self.space.items[index]
        if thing.label != Label.UNANNOTATED:
            supports = (*self._supports.get(index, ()), index)
            self._add(thing.moved(*host.position, host.yaw), supports)
        elif host.parts:
            parts = host.parts + shifted(thing.parts, *thing.position, thing.yaw)
            self.space.items[index] = replace(host, parts=parts)

    def _add(self, thing: Item, supports: tuple[int, ...]) -> None:
        self._supports[len(self.space.items)] = supports
        self.space.add([replace(thing, finish=self.dice.count(1, 2**30), clearance=0)])


def _ledges(item: Item) -> tuple[Ledge, ...]:
    """Return an item's ledges, with its top."""
    if item.surface is None:
        return item.ledges
    space = (*item.size[:2], HIGHEST - item.position[2] - item.surface)
    return (*item.ledges, Ledge((0, 0, item.surface), space, Use.TOP))


def _in_room(host: Item, x: float, y: float, yaw: float) -> tuple[float, float, float]:
    """Return a pose in the room's frame from one in the host's."""
    at = complex(*host.position[:2]) + complex(x, y) * cmath.rect(1, host.yaw)
    return at.real, at.imag, host.yaw + yaw
