"""Assemblies of parts that many objects share."""

import math
from collections.abc import Callable
from enum import IntEnum

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, UPRIGHT_CYLINDER, pedestal
from msta3d.synthetic.core.shapes import Item, Part, Vector

Maker = Callable[[Dice], Item]
Arrangement = Callable[[Dice], list[Item]]
CORNERS = [(i, j) for i in SIDES for j in SIDES]


class Look(IntEnum):
    """Materials with a usual colour. Materials from 0 up take any; 1 is often the same as 0."""

    WHITE = -1
    BLACK = -2
    METAL = -3
    BUSY = -4  # Print, or many small things.
    PAINT = -5  # That of the walls.
    FLOORING = -6
    LEAF = -7


def shifted(
    parts: list[Part], x: float = 0, y: float = 0, z: float = 0, yaw: float = 0
) -> list[Part]:
    """Return the parts turned about the origin and then shifted."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    result = []
    for part in parts:
        px, py, pz = part.base
        base = (x + cos * px - sin * py, y + sin * px + cos * py, z + pz)
        result.append(Part._make((base, *part[1:5], part.yaw + yaw, *part[6:])))  # Beats _replace.
    return result


def spaced(count: int, length: float) -> list[float]:
    """Return the middles of `count` equal pieces of a length that is centred on 0."""
    return [(index + 0.5) * length / count - length / 2 for index in range(count)]


def rod(start: Vector, end: Vector, thick: float, material: int = 1) -> Part:
    """Return a bar between two points."""
    x, y, z = (b - a for a, b in zip(start, end, strict=True))
    length = math.hypot(x, y, z)
    base = (start[0] + x / 2, start[1] + y / 2, start[2] + (z - length) / 2)
    tilt, yaw = math.atan2(math.hypot(x, y), z), math.atan2(x, -y)
    return Part(base, (thick, thick, length), material, 0.012, tilt, yaw)


def drum(z: float, width: float, height: float, material: int = 0, taper: float = 0.0) -> Part:
    """Return an upright cylinder or cone around the z axis."""
    return Part((0, 0, z), (width, width, height), material, UPRIGHT_CYLINDER, taper=taper)


def lump(dice: Dice, base: Vector, size: Vector, material: int = 0) -> Part:
    """Return something soft and shapeless."""
    soft, lumps = dice(0.04, 0.2), dice(0.008, 0.028)
    return Part(base, size, material, soft, dice.about(0.15), dice.about(0.3), lumps=lumps)


def tray(size: Vector, thick: float, material: int = 0, filled: float = 0.03) -> list[Part]:
    """Return a box that is open at the top, with its bottom `filled` high."""
    width, depth, height = size
    parts = [Part((0, 0, 0), (width - thick, depth - thick, filled), material)]
    for i in SIDES:
        x, y = i * (width - thick) / 2, i * (depth - thick) / 2
        parts.append(Part((0, y, 0), (width, thick, height), material, thick / 3))
        parts.append(Part((x, 0, 0), (thick, depth, height), material, thick / 3))
    return parts


def ring(
    size: Vector, thick: float, material: int = 0, flare: float = 0.0, staves: range = range(10)
) -> list[Part]:
    """Return an oval wall that leans out by `flare`. Staves 0 to 4 of the ten are its rear half."""
    width, depth, height = size
    a, b = ((side - thick - flare * height) / 2 for side in (width, depth))
    parts = []
    for index in staves:
        (x0, y0), (x1, y1) = (
            (-a * math.cos(k * math.pi / 5), -b * math.sin(k * math.pi / 5))
            for k in (index, index + 1)
        )
        stave = (math.hypot(x1 - x0, y1 - y0) + 0.6 * (thick + flare * height), thick, height)
        base, yaw = ((x0 + x1) / 2, (y0 + y1) / 2, 0), math.atan2(y1 - y0, x1 - x0)
        parts.append(Part(base, stave, material, thick / 3, flare, yaw))
    return parts


def splayed_legs(dice: Dice, width: float, depth: float, height: float, most: float) -> list[Part]:
    """Return four legs up to `most` thick, sometimes with rungs."""
    thick, splay = dice(0.025, most), dice.pick(0, dice(0, 0.14)) * height
    x, y = (width - thick) / 2, (depth - thick) / 2
    parts = [
        rod((i * x, j * y, 0), (i * (x - splay), j * (y - splay), height), thick)
        for i, j in CORNERS
    ]
    if dice.chance(0.25):
        z, x, y = dice(0.2, 0.5) * height, x - splay / 3, y - splay / 3
        parts += [rod((i * x, -y, z), (i * x, y, z), 0.03) for i in SIDES]
        parts += [rod((-x, j * y, z), (x, j * y, z), 0.03) for j in SIDES[: dice.count(0, 2)]]
    return parts


def runners(dice: Dice, width: float, depth: float, height: float) -> list[Part]:
    """Return a sled, cantilever or T-shaped support at each side."""
    thick, posts = dice(0.025, 0.055), dice.pick((-0.47, 0.47), (0.47,), (0.0,), (-0.15, 0.15))
    parts = []
    for i in SIDES:
        x = i * (width - thick) / 2
        parts.append(Part((x, 0, 0), (thick, depth, thick), 1))
        parts += [Part((x, y * depth, 0), (thick, thick, height), 1) for y in posts]
    return parts


def stem(dice: Dice, spread: float, height: float) -> list[Part]:
    """Return a central post on a disc or a star."""
    if height > 0.1 and dice.chance(0.5):
        return pedestal(spread, height, dice.count(3, 5))
    return [drum(0, 1.6 * spread, 0.04, 1), drum(0, dice(0.05, 0.06 + spread / 2), height, 1)]
