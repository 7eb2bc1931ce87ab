"""What fusion, noise and drift do to scanned points, and what annotators do to their labels."""

import numpy as np
from scipy.spatial.transform import Rotation

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.varied.frames import Frames, Points
from msta3d.synthetic.varied.melting import Contacts
from msta3d.synthetic.varied.noise import noise
from msta3d.synthetic.varied.sensors import Scanner


def thicken(dice: Dice, solids: Solids, plain: np.ndarray, reach: float) -> None:
    """Swell and round the parts that are not `plain`, (P,), in place, to suit a melt's `reach`."""
    solids.half[~plain] += dice(0.01, 0.08) * reach
    rounding = np.minimum(dice(0.2, 0.35) * reach, solids.half)
    solids.radius[~plain] = np.maximum(solids.radius, rounding)[~plain]


def annotate(dice: Dice, points: Points, solids: Solids, contacts: Contacts) -> np.ndarray:
    """Return each point's item, (N,). Where two touch, one takes a strip of the other."""
    owner, greed = (
        solids.item[points.part],
        dice.normal(0, dice(0.006, 0.026), solids.item.max() + 1),
    )
    rows = np.flatnonzero(contacts.item != owner)
    own, other = owner[rows], contacts.item[rows]
    strip = greed[other] - greed[own] + 0.016 * noise(dice, points.xyz.take(rows, 1), 0.3, 1)[0]
    owner[rows] = np.where(contacts.distance[rows] < strip, other, own)
    return owner


def _with_relief(dice: Dice, points: Points, solids: Solids) -> np.ndarray:
    """Return the positions, (3, N), moved by the waves and lumps of their parts."""
    xyz, part = points.xyz.copy(), points.part
    soft = np.flatnonzero((solids.lumps > 0)[part])
    lumps = noise(dice, xyz.take(soft, 1), 0.35, 1) + 0.4 * noise(dice, xyz.take(soft, 1), 0.14, 1)
    xyz[:, soft] += points.normal.take(soft, 1) * (lumps * solids.lumps[part[soft]])
    rows = np.flatnonzero((solids.wave[:, 0] != 0)[part])
    axes, (amplitude, wavelength) = solids.axes[part[rows]], solids.wave[part[rows]].T
    x = np.einsum("ij,ij->i", xyz.T[rows] - solids.centre[part[rows]], axes[:, 0])
    xyz[:, rows] += axes[:, 1].T * amplitude * np.cos(2 * np.pi * x / wavelength)
    return xyz


def reconstruct(
    dice: Dice, points: Points, frames: Frames, scanner: Scanner, plain: np.ndarray
) -> np.ndarray:
    """Return the positions that the scanner delivers, (N, 3), in any heading.

    `plain` tells which parts are walls, floors or ceilings, (P,). They come out smoother.
    """
    solids, part = frames.solids, points.part
    xyz = _with_relief(dice, points, solids)
    grain = (dice.random((4, len(part)), np.float32) - 0.5) * 12**0.5
    whole, broad = noise(dice, xyz, 6, 4), noise(dice, xyz, 1.4, 5)
    middling = noise(dice, xyz + 0.15 * broad[:3], 0.35, 5)  # Bent, the waves show no grid.
    fine = noise(dice, xyz + 0.04 * middling[:3], 0.11, 4)
    poor, tilt = dice.random(), 0.004  # A poor scan is poor in every way.

    def level(span: tuple[float, float]) -> float:
        return span[0] * (span[1] / span[0]) ** (0.7 * poor + 0.3 * dice.random())

    if scanner.flat:
        # Most of a surface is calm. What was seen briefly, or reflects, is crumpled.
        crumpled = (1.5 * (broad[4] + 0.4 * middling[4] - dice(0.7, 1.8))).clip(0, 1)
        bumps = (0.6 * fine[3] + middling[3] + 0.4 * grain[3]) * np.exp(0.5 * broad[3])
        xyz += points.normal * (level(scanner.rough) * bumps)
        # Each object is also bent and frayed by an amount of its own.
        worn = dice.lognormal(0, 0.45, solids.item.max() + 1)[solids.item] * np.where(plain, 0.6, 1)
        worn = level(scanner.frayed) * worn.astype(np.float32)[part]
        frayed = np.maximum(points.edge * (0.75 + 0.35 * middling[4]), crumpled) + 0.08
        xyz += worn * (
            0.55 * middling[:3] * ~plain[part] + frayed * (0.8 * fine[:3] + 0.45 * grain[:3])
        )
    elif len(frames.rig.eyes) > 1:
        xyz += points.normal * (level(scanner.rough) * 1.5 * grain[3])
    else:  # A depth camera measures the inverse of depth, with noise and in steps.
        eye, gaze = frames.rig.eyes[0, :, None], frames.rig.gazes[0]
        inverse, step = np.linalg.norm(gaze) / (gaze @ (xyz - eye)), dice(0.0005, 0.003)
        measured = step * np.round(inverse / step + 0.3 * (grain[3] + middling[3]))
        xyz, tilt = eye + (xyz - eye) * inverse / measured, 0.02
    drift = level(scanner.drift)
    xyz += drift * (whole[:3] + 0.3 * broad[:3])
    if scanner.drift[1] > 0.01:
        if dice.chance(poor):  # Two passes that do not line up leave a double surface.
            xyz[:, (whole[3] > 0.8) & (middling[4] > 0)] += dice.normal(0, dice(0.01, 0.03), (3, 1))
        if dice.chance(0.25):  # Tracking drifts, so that one end curls up or down.
            heading = dice(0, 2 * np.pi)
            out = np.cos(heading) * xyz[0] + np.sin(heading) * xyz[1]
            out = (out - out.mean()).clip(0)
            xyz[2] += dice.side() * dice(0.05, 0.35) * (out / max(out.max(), 2.5)) ** 2
        tilt = dice.pick(0.008, 0.008, 0.025, 0.05)
    pose = Rotation.from_euler("zxy", (dice(0, 2 * np.pi), dice.about(tilt), dice.about(tilt)))
    xyz[:2] -= xyz[:2].mean(1, keepdims=True)
    return np.asarray(xyz.T @ pose.as_matrix().T)
