"""Furnishing one room, or up to four that adjoin, on one storey or two."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item
from msta3d.synthetic.varied import doors, fittings
from msta3d.synthetic.varied.clutter import Clutter
from msta3d.synthetic.varied.kinds import KINDS, Kind, Place
from msta3d.synthetic.varied.shell import THICKNESS, Wall, enclose, outline, outside
from msta3d.synthetic.varied.space import CLEARANCE, Space, boxes_of, fits

POSES, DRAWS = 40, 4  # Places tried for an arrangement, and arrangements drawn before giving up.
NARROWEST = 2.2  # Of a room behind another.
STOREY = fittings.FULL_HEIGHT + 0.12  # From floor to floor.
TWO_STOREYS = 0.08  # The share of buildings, among those whose ceilings are scanned.
_KINDS = [kind for kind in KINDS.values() for _ in range(kind.share)]


class Room:
    """A room that is being furnished.

    Attributes:
        kind: What it is to hold.
        walls: Anticlockwise.
        corners: Where the walls start, (C,) complex.
        items: What has been placed. Some have no parts, and only take up space for another.
        level: The height of its floor in the building. `items` stand on z = 0.
    """

    level = 0.0

    def __init__(self, dice: Dice, behind: Wall | None = None) -> None:
        """Draw an empty room, which lies behind a stretch of another's wall if one is given."""
        self.dice, self._fullness = dice, dice(0.6, 1.35)
        widest = behind.length if behind else np.inf
        self.kind: Kind = dice.pick(*(kind for kind in _KINDS if kind.width[0] <= widest))
        width, depth = min(dice(*self.kind.width), widest), dice(*self.kind.depth)
        if behind:
            depth = min(depth, 4)
        elif dice.chance(0.08):  # An unusually large one.
            scale = dice(1.2, 1.6)
            width, depth, self._fullness = scale * width, scale * depth, scale**2 * self._fullness
        self.corners = np.array(outline(dice, width, depth))
        if behind:
            middle = (behind.start + behind.end) / 2 - 2j * THICKNESS * behind.heading
            self.corners = middle - (self.corners - width / 2) * behind.heading
        ends = zip(self.corners, np.roll(self.corners, -1), strict=True)
        self.walls = [Wall(complex(start), complex(end)) for start, end in ends]
        barriers = []
        for wall in self.walls:
            middle = (wall.start + wall.end) / 2 - 0.05j * wall.heading
            yaw = cmath.phase(wall.heading)
            barriers.append((middle.real, middle.imag, 0, wall.length, 0.1, 9, yaw, 0))
        self._space = Space(self.corners, np.array(barriers, float))
        self.items = self._space.items

    def outer_walls(self) -> list[Wall]:
        """Return the walls that lie on the rectangle around the room."""
        return [
            wall
            for wall in self.walls
            if abs(((wall.heading / self.walls[0].heading) ** 2).imag) < 1e-6
            and ((self.corners - wall.start) / wall.heading).imag.min() > -1e-6
        ]

    def join(self, wall: Wall, count: int) -> list["Room"]:
        """Return empty rooms side by side behind an outer wall, with a door to each."""
        dice, pitch, others = self.dice, wall.length / count, []
        for index in range(count):
            start = wall.start + wall.heading * (index * pitch + THICKNESS)
            stretch = Wall(start, start + wall.heading * (pitch - 2 * THICKNESS))
            other = Room(dice, stretch)
            wall.shared = other.walls[0].shared = True
            for side in other.walls[1:]:
                facing = (side.heading / wall.heading).imag
                side.shared = (index > 0 and facing < -0.5) or (index < count - 1 and facing > 0.5)
            group = doors.doorway(dice, dice.pick(0, dice(1.2, 1.7)))
            spare = max(other.walls[0].length - group[0].size[0] - 0.2, 0)
            at = (stretch.start + stretch.end + wall.heading * dice(-1, 1) * spare) / 2
            door = self._add(group, (at.real, at.imag, cmath.phase(wall.heading)), wall)[0]
            other.walls[0].openings.append(door)
            other._space.add([replace(door, parts=[], yaw=door.yaw + np.pi)])
            others.append(other)
        return others

    def furnish(self) -> None:
        """Place the furniture of the room's kind, and then loose things."""
        dice, fullness = self.dice, self._fullness
        for arrange, place, mean in self.kind.plan:
            for _ in range(int(mean * (1 if mean == 1 else fullness) + dice.random())):
                any(self._place(arrange(dice), place) for _ in range(DRAWS))
        Clutter(dice, self._space, self.kind.stock).scatter()

    def spots(self, count: int) -> np.ndarray:
        """Return places for a scanner, (count,) complex, where one can stand if possible."""
        places = self._anywhere(8 * count)
        poses = np.stack([places.real, places.imag, np.zeros(len(places))], 1)
        taken = self._space.boxes * (np.arange(8) != CLEARANCE)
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
            poses = np.stack([at.real, at.imag, yaw], 1)
        else:
            poses, walls = self._along_walls(group, place)
        free = self._space.free(boxes, poses, 1)
        if not free.any():
            return False
        pose, wall = poses[free.argmax()], walls[free.argmax()] if walls else None
        snug = 0.7 if place is Place.WALL or group[0].label == Label.DOOR else 0.3
        if wall and place is not Place.CORNER and dice.chance(snug):
            # Slide it along the wall until it meets a neighbour or a corner.
            step = 0.03 * dice.side() * np.array([wall.heading.real, wall.heading.imag, 0])
            poses = pose + np.arange(50)[:, None] * step
            free = self._space.free(boxes, poses)
            if not free.all():
                pose = poses[free.argmin() - 1]
        self._add(group, pose.tolist(), wall)
        return True

    def _along_walls(self, group: list[Item], place: Place) -> tuple[np.ndarray, list[Wall]]:
        """Return poses for a group, (T, 3), with the wall of each."""
        dice = self.dice
        left, right = math.inf, -math.inf
        for item in group:
            (width, depth, _), x = item.size, item.position[0]
            reach = (abs(math.cos(item.yaw)) * width + abs(math.sin(item.yaw)) * depth) / 2
            left, right = min(left, x - reach), max(right, x + reach)
        recessed = any(item.recessed for item in group)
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
            return np.empty((0, 3)), []
        rows = (len(walls) * dice.random(POSES)).astype(int)
        gap = dice.pick(0.005, 0.01, dice(0.01, 0.15)) if place is Place.WALL else 0.0
        ends = []  # The first and the last pose along each wall.
        for wall in walls:
            for along in (0, 0) if place is Place.CORNER else (-left, wall.length - right):
                at = wall.start + wall.heading * complex(along, gap)
                ends.append((at.real, at.imag, cmath.phase(wall.heading)))
        first, last = np.array(ends).reshape(-1, 2, 3)[rows].transpose(1, 0, 2)
        return first + dice.random((POSES, 1)) * (last - first), [walls[k] for k in rows.tolist()]

    def _add(self, group: list[Item], pose: Sequence[float], wall: Wall | None) -> list[Item]:
        """Add a group. Copies of an item, and items with one finish, get the same colours."""
        finishes: dict[int, int] = {}
        placed = []
        for item in group:
            finish = finishes.setdefault(item.finish or id(item.parts), self.dice.count(1, 2**30))
            placed.append(replace(item.moved(pose[0], pose[1], yaw=pose[2]), finish=finish))
        if wall:
            wall.openings += [item for item in placed if item.recessed]
            wall.hung += [item for item in placed if item.size[1] < 0.06]
        self._space.add(placed)
        return placed


def furnish_building(dice: Dice, ceiling: bool) -> tuple[list[Room], list[Item]]:
    """Return what `furnish_rooms` does, at times with a second storey above a `ceiling`."""
    rooms, items = furnish_rooms(dice, ceiling)
    if ceiling and dice.chance(TWO_STOREYS):
        upper_rooms, upper_items = furnish_rooms(dice, ceiling)
        for room in upper_rooms:
            room.level = STOREY
        return rooms + upper_rooms, items + [item.moved(0, 0, STOREY) for item in upper_items]
    return rooms, items


def furnish_rooms(dice: Dice, ceiling: bool) -> tuple[list[Room], list[Item]]:
    """Return up to four rooms that adjoin, and all that has a surface in them, with the shell."""
    first = Room(dice)
    rooms, height = [first], dice(2.4, 3.1)
    if dice.chance(0.18):
        walls = [wall for wall in first.outer_walls() if wall.length > NARROWEST + 2 * THICKNESS]
        wanted = dice.pick(2, 2, 2, 3, 4)
        for wall in sorted(walls, key=lambda _: dice.random())[:2]:
            if count := min(wanted - len(rooms), int(wall.length / 2.6) or 1):
                rooms += first.join(wall, count)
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
            hall = len(rooms) == 1 and wall in room.outer_walls()
            for door in wall.openings:
                if door.label == Label.DOOR and not wall.shared:
                    items += outside(dice, door, hall and dice.chance(0.5))
    return rooms, [item for item in items if item.parts]
