"""The kinds of scanner, where each looks, and which points it returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.varied.frames import Frames, Points, Rig
from msta3d.synthetic.varied.layout import Room
from msta3d.synthetic.varied.noise import noise

SPARSE = 0.16  # Spacing of the pass that measures how much is seen.
USUAL_POINTS = (32_000, 52_000)
RIM = 0.03  # A simplified mesh keeps all its vertices this near to an edge.
SPARE = 1.2  # For the points that are lost later.
Span = tuple[float, float]


def _eyes(dice: Dice, rooms: list[Room], count: int, low: float, high: float) -> np.ndarray:
    spots = np.concatenate([room.spots(count) for room in rooms])
    heights = np.repeat([room.level for room in rooms], count) + dice.uniform(low, high, len(spots))
    return np.stack([spots.real, spots.imag, heights], 1)


def walk(dice: Dice, rooms: list[Room], ceiling: bool) -> Rig:
    """Return a walk through the rooms that looks mostly at the furniture, and seldom up."""
    eyes = _eyes(dice, rooms, dice.count(12, 26) // len(rooms) + 3, 1.1, 1.8)
    yaw = 2.4 * np.arange(len(eyes)) + dice(0, 2 * np.pi)  # The golden angle spreads them evenly.
    slope = dice.uniform(-1.4, dice(0.6, 1.4) if ceiling else dice(-0.3, 0.2), len(eyes))
    around = np.stack([np.cos(yaw), np.sin(yaw), slope], 1)
    items = [item.moved(0, 0, room.level) for room in rooms for item in room.items]
    large = sorted(items, key=lambda item: -sum(item.size))[:40]
    targets = np.array(
        [(*item.position[:2], item.position[2] + item.size[2] / 2) for item in large]
    )
    offsets = targets - eyes[:, None]
    awkward = abs(np.linalg.norm(offsets[..., :2], axis=2) - 1.6)
    awkward += 9 * ((offsets[..., 2] < -1.85) | (offsets[..., 2] > 1.7))  # On another storey.
    chosen = (awkward + 2 * dice.random((2, *awkward.shape))).argmin(2)
    aimed = offsets[np.arange(len(eyes)), chosen] + dice.normal(0, 0.2, (2, len(eyes), 3))
    eyes = np.tile(eyes, (3, 1)) + dice.normal(0, 0.06, (3 * len(eyes), 3))
    gazes = np.vstack([around, *aimed])
    # It works its way from one end to the other, so that a walk cut short leaves a whole piece.
    ahead = eyes + 1.5 * gazes / np.linalg.norm(gazes, axis=1, keepdims=True)
    order = np.argsort(ahead[:, :2] @ dice.normal(size=2))
    return Rig(eyes[order], gazes[order], dice(0.55, 0.72), dice(2.8, 4.5), 80)


def tripod(dice: Dice, rooms: list[Room], ceiling: bool) -> Rig:
    """Return a few stations that see all around."""
    eyes = _eyes(dice, rooms, dice.count(1, 4), 1.2, 1.7)
    cube = np.vstack([np.eye(3), -np.eye(3)])
    return Rig(eyes.repeat(6, 0), np.tile(cube, (len(eyes), 1)), 1.1, 15.0, 192)


def glance(dice: Dice, rooms: list[Room], ceiling: bool) -> Rig:
    """Return one look across the first room."""
    eyes, middle = _eyes(dice, rooms[:1], 4, 1.2, 1.7), rooms[0].corners.mean()
    eye = eyes[[abs(eyes[:, 0] + 1j * eyes[:, 1] - middle).argmax()]]
    gaze = np.array([middle.real, middle.imag, 0.8]) - eye[0]
    gaze[2] = -dice(0.15, 0.45) * np.hypot(*gaze[:2])
    return Rig(eye, gaze[None], dice(0.5, 0.7), 7.0, 320)


class Scanner(NamedTuple):
    """A kind of scanner. Each scan draws a value from each span; lengths are metres.

    Attributes:
        share: Of all scans.
        rig: Draws its frames.
        ceiling: The chance that it sees the ceiling.
        colourless: The chance that it gives no colour.
        density: The least and the most points a square metre.
        most_points: About where it stops, though it has not seen all.
        flat: The share of vertices that its mesh keeps on flat faces. If None, the views are not
            fused into a mesh, and near things are denser.
        melt: How far from a crease its fillet reaches.
        rough: The noise of a flat face.
        frayed: The noise of edges and thin things.
        drift: How far the whole room is bent.
        blur: How far colours lie from where they belong.
    """

    share: float
    rig: Callable[[Dice, list[Room], bool], Rig] = walk
    ceiling: float = 0.2
    colourless: float = 0.02
    density: Span = (320, 1900)
    most_points: int = 70_000
    flat: Span | None = (0.35, 0.65)
    melt: Span = (0.05, 0.11)
    rough: Span = (0.001, 0.006)
    frayed: Span = (0.005, 0.02)
    drift: Span = (0.005, 0.05)
    blur: Span = (0.012, 0.04)


_STILL = Scanner(0, tripod, 1, melt=(0.01, 0.02), frayed=(0.001, 0.003), drift=(0.001, 0.003))
SCANNERS = {
    "depth camera": Scanner(0.43),
    "short walk": Scanner(0.17, density=(900, 1900), most_points=55_000),
    "full mesh": Scanner(0.1, density=(2400, 3300), most_points=110_000),
    "phone": Scanner(
        0.15, colourless=0.55, density=(300, 1100), flat=(0.15, 0.45), melt=(0.09, 0.17)
    ),
    "tablet": Scanner(0.04, ceiling=0.7, flat=(0.7, 1), melt=(0.08, 0.14), rough=(0.002, 0.007)),
    "panorama": _STILL._replace(
        share=0.03, flat=(0.6, 1), melt=(0.05, 0.1), rough=(0.0005, 0.002), blur=(0.005, 0.015)
    ),
    "laser": _STILL._replace(share=0.05, colourless=0.5, flat=None, blur=(0.003, 0.015)),
    "one view": _STILL._replace(share=0.03, rig=glance, flat=None, blur=(0.005, 0.02)),
}


def capture(
    dice: Dice, frames: Frames, scanner: Scanner, plain: np.ndarray, ceiling: bool
) -> Points:
    """Return the points that a scanner delivers, with holes. It stops before they are too many.

    `plain` tells which parts are walls, floors or ceilings, (P,). Meshes have fewer vertices there.
    """
    eyes, kept = frames.rig.eyes, np.ones(len(plain))
    rim = RIM * ~(plain & (np.median(frames.solids.half, 1) > 0.1))  # A wall's slabs are one.
    if scanner.flat:
        kept *= dice(*scanner.flat) * np.where(plain, dice(0.7, 1), 1)

    def seen(spacing: float, count: int) -> Points:
        points = frames.sample(dice, spacing, kept, rim, count)
        if scanner.flat:
            return points
        return points.where(dice.random(len(points.part)) < _falloff(points, eyes))

    trial = seen(SPARSE, len(eyes))
    area = SPARSE**2 * (1 + np.where(trial.edge > 0.5, 1, 1 / kept[trial.part]).sum())
    least, most = scanner.density
    aim = np.clip(dice(*USUAL_POINTS), least * dice(1, 1.3) * area, most * area) * SPARE
    growth = aim / (len(trial.part) + 1)
    totals = np.bincount(trial.frame).cumsum() * growth / SPARE
    points = seen(SPARSE / growth**0.5, max(int(np.searchsorted(totals, scanner.most_points)), 1))
    margin = _margin_to_holes(dice, points, frames.solids, scanner, plain)
    if not ceiling:
        margin = np.minimum(margin, _margin_to_top(dice, points, plain))
    np.maximum(points.edge, 1 - margin, out=points.edge)
    return points.where(margin > 0)


def _falloff(points: Points, eyes: np.ndarray) -> np.ndarray:
    """Return the share of points to keep where rays spread with distance and slant, (N,)."""
    total, stations = np.full(len(points.part), 0.08), np.unique(eyes, axis=0).astype(np.float32)
    for eye in stations:
        ray = eye[:, None] - points.xyz
        facing = (ray * points.normal).sum(0).clip(0)
        total += 4 / len(stations) ** 0.5 * facing / (ray * ray).sum(0) ** 1.5
    return total


def _margin_to_holes(
    dice: Dice, points: Points, solids: Solids, scanner: Scanner, plain: np.ndarray
) -> np.ndarray:
    """Return a number that is below 0 where depth is lost, and below 1 around there, (N,)."""
    items = solids.item.max() + 1
    # Glass and some objects return little depth, and the thin parts of some return less.
    dark = np.where(dice.random(items) < 0.12, dice.uniform(0.03, 0.25, items), 0)
    wiry = np.where(dice.random(items) < 0.4, dice.uniform(0.2, 0.9, items), 0) * bool(scanner.flat)
    thin = np.sort(solids.half, 1)[:, 1] < 0.024
    gaps = np.maximum(solids.gaps, np.maximum(dark[solids.item], wiry[solids.item] * thin) * ~plain)
    gaps = np.maximum(gaps, 0.03 * dice.random() ** 4)
    field = 0.92 * noise(dice, points.xyz, 0.7, 1) + 0.4 * noise(dice, points.xyz, 0.17, 1)
    return np.asarray(2.5 * (field[0] - ndtri(gaps).astype(np.float32)[points.part]))


def _margin_to_top(dice: Dice, points: Points, plain: np.ndarray) -> np.ndarray:
    """Return the same for the ragged line where a scan with no ceiling ends."""
    top = np.full_like(points.edge, dice.pick(dice(1.4, 2), dice(1.9, 2.6), dice(2.1, 2.8)))
    if dice.chance(0.35):  # It only glanced at the walls, and left scraps of them.
        sweep = noise(dice, points.xyz * np.array([[1], [1], [0.3]], np.float32), dice(2, 5), 1)[0]
        top += dice(0.4, 1.1) * sweep - dice(0.2, 0.8)
        top = np.maximum(top, np.where(plain[points.part], np.float32(0.3), np.float32(1.1)))
    rows = np.flatnonzero(points.xyz[2] > top - 0.8)
    high = points.xyz.take(rows, 1)
    top[rows] += (dice(0.05, 0.25) * noise(dice, high, 2, 1) + 0.03 * noise(dice, high, 0.2, 1))[0]
    return np.asarray((top - points.xyz[2]) / 0.2)
