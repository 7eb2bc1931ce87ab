"""Three ways to scan: a hand-held depth camera, a laser on a tripod, and one depth view."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.scanning import Surface, ripple, sample, visible
from msta3d.synthetic.core.shapes import Item, Solids, smooth_noise
from msta3d.synthetic.varied.layout import Room

SPARSE = 0.16  # Spacing of the pass that measures how much is seen.
LEAST_DENSITY, MOST_DENSITY = 380, 1900  # Points a square metre.
MOST_POINTS = 70_000


class Rig(NamedTuple):
    """Where a scanner stood and what it could see.

    Attributes:
        eyes, gazes, field, farthest: As `visible` takes them.
        top: Height of the ragged line above which nothing was scanned.
        fused: Whether the views are fused into an even surface. If not, near things are denser.
    """

    eyes: np.ndarray
    gazes: np.ndarray | None
    field: float
    farthest: float
    top: float
    fused: bool


def _eyes(dice: Dice, rooms: list[Room], count: int, low: float, high: float) -> np.ndarray:
    spots = np.concatenate([room.spots(count) for room in rooms])
    return np.stack([spots.real, spots.imag, dice.uniform(low, high, len(spots))], 1)


def _towards(
    dice: Dice, eyes: np.ndarray, items: list[Item], count: int, best: float
) -> np.ndarray:
    """Return unit directions, (E, count, 3), to things that are about `best` metres away."""
    targets = np.array(
        [(*item.position[:2], item.position[2] + item.size[2] / 2) for item in items]
    )
    offsets = targets - eyes[:, None]
    distance = np.linalg.norm(offsets[..., :2], axis=2)
    chosen = (
        abs(distance - best)[:, None] + 2 * dice.random((len(eyes), count, len(items)))
    ).argmin(2)
    gazes = np.take_along_axis(offsets, chosen[..., None], 1) + dice.normal(
        0, 0.2, (len(eyes), count, 3)
    )
    return np.asarray(gazes / np.linalg.norm(gazes, axis=2, keepdims=True))


def hand_held(dice: Dice, rooms: list[Room], ceiling: bool) -> Rig:
    """Return a walk through the rooms that looks mostly at the furniture, and seldom up."""
    eyes = _eyes(dice, rooms, dice.count(6, 24) // len(rooms) + 2, 1.15, 1.8)
    yaw = dice.uniform(0, 2 * np.pi, (len(eyes), 2))
    pitch = dice.uniform(-0.9, dice(0.3, 0.7) if ceiling else dice(-0.4, 0.2), yaw.shape)
    around = np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)], 2)
    aimed = _towards(dice, eyes, [item for room in rooms for item in room.items], 2, 1.6)
    top = 9.0 if ceiling else dice.pick(dice(1.3, 2), dice(1.9, 2.6), dice(2.1, 2.8))
    return Rig(eyes, np.hstack([around, aimed]), dice(0.48, 0.62), dice(2.8, 4.5), top, True)


def laser(dice: Dice, rooms: list[Room]) -> Rig:
    """Return a few stations that see all around."""
    return Rig(_eyes(dice, rooms, dice.count(1, 4), 1.2, 1.7), None, np.pi, 15.0, 9.0, False)


def single_view(dice: Dice, rooms: list[Room]) -> Rig:
    """Return one look across the first room."""
    eyes, middle = _eyes(dice, rooms[:1], 4, 1.2, 1.7), rooms[0].corners.mean()
    eye = eyes[[abs(eyes[:, 0] + 1j * eyes[:, 1] - middle).argmax()]]
    gaze = np.array([middle.real, middle.imag, 0.8]) - eye[0]
    gaze[2] = -dice(0.15, 0.45) * np.hypot(*gaze[:2])
    return Rig(eye, gaze[None, None] / np.linalg.norm(gaze), dice(0.6, 0.75), 7.0, 9.0, False)


def capture(dice: Dice, solids: Solids, rig: Rig, plain: np.ndarray, count: int) -> Surface:
    """Return about `count` points that the rig sees, with holes, in random order.

    Args:
        dice: The source of randomness.
        solids: The P parts.
        rig: The scanner.
        plain: Which parts are walls, floors or ceilings, (P,). Meshes have fewer vertices there.
        count: The aim, which gives way where the density would be unusual.
    """
    kept = np.where(plain, dice(0.35, 0.6), dice(0.4, 0.7))
    kept *= dice(0.3, 0.6) if dice.chance(0.08) else 1  # A mesh that was simplified hard.

    boxes = solids.centre, solids.half - dice(0.015, 0.035), solids.axes

    def seen(spacing: float) -> Surface:
        surface = sample(dice, solids, rig.eyes, spacing)
        if rig.fused:  # A simplified mesh keeps its vertices along edges.
            chance = np.where(_near_edge(surface.xyz, surface.part, *boxes), 1, kept[surface.part])
        else:
            chance = _falloff(surface, rig.eyes)
        keep = (dice.random(len(chance)) < chance) & (surface.xyz[:, 2] < rig.top + 0.4)
        surface = surface.select(np.flatnonzero(keep))
        found = visible(surface, solids, rig.eyes, rig.gazes, rig.field, rig.farthest)
        return surface.select(np.flatnonzero(found))

    area = max(len(seen(SPARSE).xyz), 1) * SPARSE**2
    density = min(np.clip(count / area, LEAST_DENSITY, MOST_DENSITY) * 1.1, MOST_POINTS / area)
    surface = seen(density**-0.5)
    rows = np.flatnonzero(_returned(dice, surface, solids, rig))
    xyz, normal, part = surface = surface.select(dice.permutation(rows))

    rows = np.flatnonzero(solids.taper[part])
    own = part[rows]
    offset, up, taper = xyz[rows] - solids.centre[own], solids.axes[own, 2], solids.taper[own]
    along = np.einsum("ij,ij->i", offset, up)
    shrink = (abs(taper) - taper * along / solids.half[own, 2]) / 2
    xyz[rows] -= (offset - along[:, None] * up) * shrink[:, None]
    xyz += normal * (0.4 * solids.lumps[part] * smooth_noise(dice, xyz, 0.14))[:, None]
    return ripple(dice, surface, solids)


@kernel()
def _near_edge(
    xyz: np.ndarray, part: np.ndarray, centre: np.ndarray, core: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """Return which points lie beyond their part's core, of half sizes (P, 3), on two axes, (N,)."""
    beyond = np.zeros(len(xyz), np.int8)
    for i, p in enumerate(part):
        for axis in range(3):
            along = 0.0
            for k in range(3):
                along += (xyz[i, k] - centre[p, k]) * axes[p, axis, k]
            beyond[i] += abs(along) > core[p, axis]
    return beyond > 1


def _falloff(surface: Surface, eyes: np.ndarray) -> np.ndarray:
    """Return the share of points to keep where rays spread with distance and slant, (N,)."""
    total = np.full(len(surface.xyz), 0.08)
    for eye in eyes:
        ray = eye - surface.xyz
        facing = np.einsum("ij,ij->i", ray, surface.normal).clip(0)
        total += 4 / len(eyes) ** 0.5 * facing / np.einsum("ij,ij->i", ray, ray) ** 1.5
    return total


def _returned(dice: Dice, surface: Surface, solids: Solids, rig: Rig) -> np.ndarray:
    """Return which points are not lost to glass, dark or thin things, or the scan's edge, (N,)."""
    xyz, _, part = surface
    items = solids.item.max() + 1
    # Some objects return little depth, and the thin parts of some return less.
    dark = np.where(dice.random(items) < 0.18, dice.uniform(0.05, 0.3, items), dice(0, 0.04))
    wiry = np.where(dice.random(items) < 0.4, dice.uniform(0.2, 0.9, items), 0) * rig.fused
    thin = np.sort(solids.half, 1)[:, 1] < 0.024
    gaps = np.maximum(solids.gaps, np.maximum(dark[solids.item], wiry[solids.item] * thin))
    fine = smooth_noise(dice, xyz, 0.2)
    keep = 0.92 * smooth_noise(dice, xyz, 0.7) + 0.4 * fine > ndtri(gaps)[part]
    ragged = smooth_noise(dice, xyz * (1, 1, 0), 2) * dice(0.05, 0.25) + 0.03 * fine
    keep &= xyz[:, 2] < rig.top + ragged
    if rig.fused and dice.chance(0.25):  # One end was never visited.
        across = xyz[:, :2] @ dice.normal(size=2)
        across = across / (across.std() + 1e-9) + ragged
        keep &= across < np.quantile(across, dice(0.75, 0.95))
    return np.asarray(keep)
