"""New shapes from old ones: items that are stretched or tipped over before they are placed."""

import math
from dataclasses import replace

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.shapes import Item, Vector


def stretched(item: Item, x: float, y: float, z: float) -> Item:
    """Return an item that is scaled along its axes. Slanted parts stay boxes, so they shift."""

    def scale(vector: Vector) -> Vector:
        return x * vector[0], y * vector[1], z * vector[2]

    parts = []
    for part in item.parts:
        (px, py, pz), (width, depth, height) = part.base, part.size
        cos, sin = math.cos(part.yaw), math.sin(part.yaw)
        along, across = math.hypot(x * cos, y * sin), math.hypot(x * sin, y * cos)
        cos, sin = math.cos(part.tilt), math.sin(part.tilt)
        tall = height * math.hypot(across * sin, z * cos)
        base = (x * px, y * py, z * (pz + height / 2) - tall / 2)
        size = (width * along, depth * math.hypot(across * cos, z * sin), tall)
        parts.append(part._replace(base=base, size=size, tilt=math.atan2(across * sin, z * cos)))
    ledges = tuple(one._replace(base=scale(one.base), size=scale(one.size)) for one in item.ledges)
    surface = item.surface and z * item.surface
    return replace(item, size=scale(item.size), parts=parts, surface=surface, ledges=ledges)


def distorted(dice: Dice, item: Item) -> Item:
    """Return the item, or at times one with unusual proportions."""
    if dice.chance(0.6):
        return item
    return stretched(item, dice(0.75, 1.3), dice(0.8, 1.25), dice(0.82, 1.15))


def tipped(item: Item, angle: float) -> Item:
    """Return an item that leans backwards, or at a right angle lies on its back."""
    (width, depth, height), cos, sin = item.size, math.cos(angle), math.sin(angle)
    size = (width, depth * cos + height * sin, depth * sin + height * cos)
    parts = []
    for part in item.parts:
        (x, y, z), half = part.base, part.size[2] / 2
        z += half - height / 2
        base = (x, cos * y - sin * z, sin * y + cos * z + size[2] / 2 - half)
        # The part's new axes, as turns about z, x and z again.
        cy, sy = math.cos(part.yaw), math.sin(part.yaw)
        ct, st = math.cos(part.tilt), math.sin(part.tilt)
        out, back = sy * st, cos * cy * st + sin * ct
        tilt = math.atan2(math.hypot(out, back), cos * ct - sin * cy * st)
        spin = part.spin + math.atan2(sin * sy, sin * cy * ct + cos * st)
        parts.append(part._replace(base=base, tilt=tilt, yaw=math.atan2(out, back), spin=spin))
    return replace(item, size=size, parts=parts, surface=None, ledges=())
