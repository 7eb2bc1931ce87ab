"""Parts, the objects made of them, and points on their surfaces."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

Vector = tuple[float, float, float]


class Part(NamedTuple):
    """A box with rounded edges, in its object's frame. Full rounding gives cylinders and balls.

    Attributes:
        base: The middle of the underside, before tilting.
        size: Width, depth and height.
        material: Parts of one object with the same number have the same colour.
        rounding: Edge radius, for all axes or for each; at most half the size takes effect.
        tilt: Turn about the part's own x axis; positive leans the top backwards.
        yaw: Turn about z.
        wave: Amplitude and wavelength of a ripple along x: a curved back, or a curtain's folds.
        lumps: Height of the smooth bumps on something soft.
        taper: Share by which it narrows towards the bottom or, if negative, towards the top.
        gaps: Share of its surface that returns no depth, like glass.
        spin: Turn about the part's own z axis, before tilting. Only varied rooms have tapers,
            gaps and spins.
    """

    base: Vector
    size: Vector
    material: int = 0
    rounding: float | Vector = 0.008
    tilt: float = 0.0
    yaw: float = 0.0
    wave: tuple[float, float] = (0.0, 1.0)
    lumps: float = 0.0
    taper: float = 0.0
    gaps: float = 0.0
    spin: float = 0.0


class Use(Enum):
    """What a ledge is for."""

    TOP = auto()
    SEAT = auto()
    BELOW = auto()  # The floor under a piece of furniture.
    BOOKS = auto()
    GOODS = auto()


class Ledge(NamedTuple):
    """A space in or under an item where other things can stand, in the item's frame.

    Attributes:
        base: The middle of its bottom.
        size: Width, depth and headroom.
        use: What goes there.
    """

    base: Vector
    size: Vector
    use: Use


@dataclass(frozen=True)
class Item:
    """One instance. In its own frame it stands on the origin and faces +y.

    Attributes:
        label: NYU40 id, or a finer kind of `Label`.
        size: Width, depth and height of the space that it takes.
        parts: Its shape.
        surface: Height of a top that clutter can stand on, or None.
        clearance: Depth in front of it that other furniture leaves free.
        recessed: Whether it sits in an opening of the wall behind it.
        position: Where its origin is.
        yaw: Its turn about z.
        finish: Items with the same number have the same colours.
        ledges: Where else than on its top things can stand.
    """

    label: int
    size: Vector
    parts: list[Part]
    surface: float | None = None
    clearance: float = 0.0
    recessed: bool = False
    position: Vector = (0.0, 0.0, 0.0)
    yaw: float = 0.0
    finish: int = 0
    ledges: tuple[Ledge, ...] = ()

    def moved(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> "Item":
        """Return a copy that is turned about the origin and then shifted."""
        px, py, pz = self.position
        cos, sin = math.cos(yaw), math.sin(yaw)
        position = (x + cos * px - sin * py, y + sin * px + cos * py, z + pz)
        moved = object.__new__(Item)  # Several times as fast as `dataclasses.replace`.
        vars(moved).update(vars(self), position=position, yaw=self.yaw + yaw)
        return moved


def turn(xyz: np.ndarray, yaw: float | np.ndarray) -> np.ndarray:
    """Turn (..., 3) vectors about z by angles that broadcast against (...)."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    x, y, z = np.moveaxis(xyz, -1, 0)
    return np.stack(np.broadcast_arrays(cos * x - sin * y, sin * x + cos * y, z), -1)


def smooth_noise(rng: np.random.Generator, xyz: np.ndarray, wavelength: float) -> np.ndarray:
    """Return a random smooth field of variance 1 at (N, 3) positions, as (N,)."""
    waves = (rng.normal(size=(8, 3)) * 3.6 / wavelength).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, (8, 1)).astype(np.float32)
    return np.sin(waves @ xyz.T.astype(np.float32) + phases).sum(0) / 2


class Solids:
    """The P parts of all items as arrays, in the room's frame.

    Attributes:
        item: Index of each part's item, (P,).
        centre: (P, 3).
        half: Half sizes, (P, 3).
        radius: Edge radii, (P, 3).
        axes: Rows are the part's own axes, (P, 3, 3).
        material, wave, lumps, taper, gaps: As in `Part`; `wave` is (P, 2) and the others (P,).
    """

    def __init__(self, items: list[Item]) -> None:
        parts = [part for item in items for part in item.parts]
        base, size, material, rounding, tilt, yaw, wave, lumps, *rest = zip(*parts, strict=True)
        self.item = np.repeat(np.arange(len(items)), [len(item.parts) for item in items])
        self.material, self.wave, self.lumps = np.array(material), np.array(wave), np.array(lumps)
        self.taper, self.gaps, spin = np.array(rest)
        self.half = np.array(size) / 2
        radius = [r if isinstance(r, tuple) else (r, r, r) for r in rounding]
        self.radius = np.minimum(radius, self.half)

        item_yaw = np.array([item.yaw for item in items])[self.item]
        self.centre = turn(np.array(base) + self.half * (0, 0, 1), item_yaw)
        self.centre += np.array([item.position for item in items])[self.item]
        spun = turn(np.eye(3), spin[:, None])
        tilted = np.roll(turn(np.roll(spun, -1, 2), np.array(tilt)[:, None]), 1, 2)
        self.axes = turn(tilted, (item_yaw + yaw)[:, None])
