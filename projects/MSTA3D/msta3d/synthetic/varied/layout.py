"""Furnishing one room, or two that adjoin."""

import cmath
from dataclasses import replace

import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Part
from msta3d.synthetic.varied import fittings, openings
from msta3d.synthetic.varied.kinds import KINDS, SOFT_CLUTTER, Kind, Place
from msta3d.synthetic.varied.parts import Look
from msta3d.synthetic.varied.shell import THICKNESS, Wall, enclose, outline
from msta3d.synthetic.varied.space import CLEARANCE, DEPTH, WIDTH, YAW, X, boxes_of, fits

POSES, DRAWS = 40, 4  # Places tried for an arrangement, and arrangements drawn before giving up.
_SHARES = np.array([kind.share for kind in KINDS.values()])


class Room:
    """A room that is being furnished.

    Attributes:
        kind: What it is to hold.
        walls: Anticlockwise.
        corners: Where the walls start, (C,) complex.
        items: What has been placed. Some have no parts, and only take up space for another.
    """

    def __init__(self, dice: Dice, behind: Wall | None = None) -> None:
        """Draw an empty room, which lies behind another room's wall if one is given."""
        self.dice = dice
        self.kind: Kind = list(KINDS.values())[dice.choice(len(KINDS), p=_SHARES / _SHARES.sum())]
        width, depth = dice(*self.kind.width), dice(*self.kind.depth)
        if behind:
            width, depth = min(width, 5), min(depth, 3.8)
        self.corners = np.array(outline(dice, width, depth))
        if behind:
            middle = (behind.start + behind.end) / 2 - 2j * THICKNESS * behind.heading
            self.corners = middle - (self.corners - width / 2) * behind.heading
        ends = zip(self.corners, np.roll(self.corners, -1), strict=True)
        self.walls = [Wall(complex(start), complex(end)) for start, end in ends]
        self.items: list[Item] = []
        barriers = []
        for wall in self.walls:
            middle = (wall.start + wall.end) / 2 - 0.05j * wall.heading
            yaw = cmath.phase(wall.heading)
            barriers.append((middle.real, middle.imag, 0, wall.length, 0.1, 9, yaw, 0))
        self._taken = np.array(barriers, float)

    def join(self, wall: Wall) -> "Room":
        """Return an empty room behind one of the walls, with a door to it."""
        other = Room(self.dice, wall)
        wall.shared = other.walls[0].shared = True
        group = openings.doorway(self.dice, self.dice.pick(0, self.dice(1.2, 1.7)))
        spare = max(min(wall.length, other.walls[0].length) - group[0].size[0] - 0.2, 0)
        at = wall.start + wall.heading * (wall.length + self.dice(-1, 1) * spare) / 2
        door = self._add(group, (at.real, at.imag, cmath.phase(wall.heading)), wall)[0]
        other.walls[0].openings.append(door)
        other._taken = np.vstack([other._taken, boxes_of([replace(door, yaw=door.yaw + np.pi)])])
        return other

    def furnish(self) -> None:
        """Place the furniture of the room's kind, and then clutter on it."""
        dice, fullness = self.dice, self.dice(0.9, 1.5)
        for arrange, place, mean in self.kind.plan:
            for _ in range(int(mean * (1 if mean == 1 else fullness) + dice.random())):
                any(self._place(arrange(dice), place) for _ in range(DRAWS))
        mess = dice.pick(dice(0.2, 1), dice(0.8, 2.6))
        for index, host in enumerate(list(self.items)):
            if host.surface is not None:
                self._clutter(host, len(self._taken) - len(self.items) + index, mess)

    def spots(self, count: int) -> np.ndarray:
        """Return places for a scanner, (count,) complex, where one can stand if possible."""
        places = self._anywhere(8 * count)
        poses = np.stack([places.real, places.imag, np.zeros(len(places))], 1)
        taken = self._taken * (np.arange(8) != CLEARANCE)
        rank = sum(
            fits(np.array([[0, 0, z, w, w, 1.8 - z, 0, 0]], float), poses, taken, self.corners, -1)
            for z, w in ((0.3, 0.3), (1.1, 0.5), (1.3, 0.05))
        )
        return np.asarray(places[np.argsort(-np.asarray(rank), kind="stable")[:count]])

    def _anywhere(self, count: int) -> np.ndarray:
        """Return places in the rectangle around the room, (count,) complex."""
        origin, heading = self.walls[0].start, self.walls[0].heading
        own = (self.corners - origin) / heading
        x, y = self.dice.random((2, count))
        return np.asarray(origin + heading * (x * own.real.max() + 1j * y * own.imag.max()))

    def _place(self, group: list[Item], place: Place) -> bool:
        """Add the group at the first of some random poses where it fits, if there is one."""
        dice, boxes = self.dice, boxes_of(group)
        walls: list[Wall] = []
        if place in (Place.FREE, Place.LOOSE):
            at = self._anywhere(2 * POSES)
            yaw = cmath.phase(self.walls[0].heading) + dice.integers(4, size=len(at)) * np.pi / 2
            yaw += dice.about(2 if place is Place.LOOSE else dice.pick(0.02, 0.02, 0.1, 0.6))
        else:
            at, yaw, walls = self._along_walls(boxes, place, any(item.recessed for item in group))
        poses = np.stack([at.real, at.imag, yaw], 1)
        free = fits(boxes, poses, self._taken, self.corners, 1)
        if not free.any():
            return False
        pose, wall = poses[free.argmax()], walls[free.argmax()] if walls else None
        if wall and place is not Place.CORNER and dice.chance(0.55 if place is Place.WALL else 0.2):
            # Slide it along the wall until it meets a neighbour or a corner.
            step = 0.04 * dice.side() * np.array([wall.heading.real, wall.heading.imag, 0])
            poses = pose + np.arange(30)[:, None] * step
            free = fits(boxes, poses, self._taken, self.corners, -1)
            if not free.all():
                pose = poses[free.argmin() - 1]
        self._add(group, tuple(pose), wall)
        return True

    def _along_walls(
        self, boxes: np.ndarray, place: Place, recessed: bool
    ) -> tuple[np.ndarray, np.ndarray, list[Wall]]:
        """Return positions, (T,) complex, and turns, (T,), for a group, with the wall of each."""
        dice = self.dice
        reach = (
            abs(np.cos(boxes[:, YAW])) * boxes[:, WIDTH]
            + abs(np.sin(boxes[:, YAW])) * boxes[:, DEPTH]
        ) / 2
        left, right = (boxes[:, X] - reach).min(), (boxes[:, X] + reach).max()
        walls = [
            wall
            for before, wall in zip(self.walls[-1:] + self.walls, self.walls, strict=False)
            if wall.length > right - left
            and (wall.built or place is Place.WALL)
            and not (recessed and wall.shared)
            and (
                place is not Place.CORNER
                or (before.built and (wall.heading / before.heading).imag > 0.99)
            )
        ]
        if not walls:
            return np.empty(0, complex), np.empty(0), []
        rows = dice.integers(len(walls), size=POSES)
        start, heading, length = np.array([(w.start, w.heading, w.length) for w in walls])[rows].T
        along = dice.random(POSES) * (length.real - right + left) - left
        gap = dice.pick(0.01, dice(0.01, 0.15)) if place is Place.WALL else 0.0
        at = start + heading * (0 if place is Place.CORNER else along + 1j * gap)
        return at, np.angle(heading), [walls[row] for row in rows]

    def _add(self, group: list[Item], pose: tuple[float, ...], wall: Wall | None) -> list[Item]:
        """Add a group. Copies of an item, and items with one finish, get the same colours."""
        finishes: dict[int, int] = {}
        placed = []
        for item in group:
            finish = finishes.setdefault(item.finish or id(item.parts), self.dice.count(1, 2**30))
            placed.append(replace(item.moved(pose[0], pose[1], yaw=pose[2]), finish=finish))
        if wall:
            wall.openings += [item for item in placed if item.recessed]
        self.items += placed
        self._taken = np.vstack([self._taken, boxes_of(placed)])
        return placed

    def _clutter(self, host: Item, row: int, mess: float) -> None:
        """Put things on a host, whose box is this row of the taken space."""
        dice, (width, depth, _) = self.dice, host.size
        soft = host.label in (Label.BED, Label.SOFA)
        rate = (0.5 if soft else 0.5 + min(width * depth, 1.3)) * mess
        for _ in range(dice.poisson(rate * (0.4 if (host.surface or 0) > 1.4 else 1))):
            item = dice.pick(*(SOFT_CLUTTER if soft else self.kind.clutter))(dice)
            spare = np.array([width - item.size[0], depth - item.size[1]])
            if spare.min() < -0.04:
                continue
            x, y = (dice.uniform(-0.5, 0.5, (8, 2)) * spare).T
            at = complex(*host.position[:2]) + (x + 1j * y) * cmath.exp(1j * host.yaw)
            poses = np.stack([at.real, at.imag, host.yaw + dice.normal(0, 0.3, 8)], 1)
            item = item.moved(0, 0, host.position[2] + (host.surface or 0))
            taken = np.delete(self._taken, row, 0) * (np.arange(8) != CLEARANCE)
            free = fits(boxes_of([item]), poses, taken, self.corners, 1)
            if free.any():
                self._add([item], tuple(poses[free.argmax()]), None)


def furnish_rooms(dice: Dice, ceiling: bool) -> tuple[list[Room], list[Item]]:
    """Return one room or two that adjoin, and all that has a surface in them, with the shell."""
    first = Room(dice)
    rooms, height = [first], dice(2.4, 3.1)
    if dice.chance(0.16):
        rooms.append(first.join(first.walls[0]))
    elif first.walls[0].length > 3.5 and dice.chance(0.4):
        for _ in range(dice.pick(1, 1, 2, 3, 6)):
            dice.pick(*first.walls).built = False
    items = []
    for room in rooms:
        room.furnish()
        items += room.items + enclose(dice, room.walls, height, ceiling)
        if ceiling:
            lamp = fittings.ceiling_lamp(dice)
            items += [
                lamp.moved(at.real, at.imag, height) for at in room.spots(3)[: dice.count(0, 3)]
            ]
        for wall in room.walls:
            for door in wall.openings:
                if door.label == Label.DOOR and not wall.shared:  # The floor runs on outside.
                    slab = Part((0, -0.8, -0.11), (door.size[0] + 0.8, 1.6, 0.1), Look.FLOORING)
                    items.append(replace(door, label=Label.FLOOR, parts=[slab], finish=0))
    return rooms, [item for item in items if item.parts]
