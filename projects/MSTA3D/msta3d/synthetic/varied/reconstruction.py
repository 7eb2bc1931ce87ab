"""What noise, fusion and drift do to scanned points and their colours."""

import numpy as np
from scipy.spatial.transform import Rotation

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.scanning import Surface, smooth
from msta3d.synthetic.core.shapes import Solids, smooth_noise, turn
from msta3d.synthetic.varied.sensors import Rig


def thicken(dice: Dice, solids: Solids, plain: np.ndarray) -> None:
    """Swell and round the parts that are not `plain`, (P,), in place, as fusing views does."""
    solids.half[~plain] += dice(0.001, 0.008)
    rounding = np.minimum(dice(0.01, 0.028), solids.half)
    solids.radius[~plain] = np.maximum(solids.radius, rounding)[~plain]


def _field(dice: Dice, xyz: np.ndarray, wavelength: float) -> np.ndarray:
    """Return a smooth random vector at each position, (N, 3)."""
    return np.stack([smooth_noise(dice, xyz, wavelength) for _ in range(3)], 1)


def _misregister(dice: Dice, xyz: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Mix into each colour that of a place a few centimetres off, so that colours cross edges."""
    size, steps = 2**18, np.array([1, 521, 52_361])
    table = np.full(size, -1, np.int32)
    table[(xyz / 0.04).astype(np.int64) @ steps % size] = np.arange(len(xyz))
    there = xyz + dice(0.008, 0.035) * _field(dice, xyz, 1.2)
    rows = table[(there / 0.04).astype(np.int64) @ steps % size]
    near = (rows >= 0) & (abs(xyz.take(rows, 0) - there) @ np.ones(3) < 0.12)
    return np.asarray(rgb + (dice(0.3, 0.8) * near)[:, None] * (rgb.take(rows, 0) - rgb))


def reconstruct(
    dice: Dice, surface: Surface, rgb: np.ndarray, rig: Rig, plain: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and colours that the rig delivers, each (N, 3), in any heading.

    `plain` tells which parts are walls, floors or ceilings, (P,). They come out smoother.
    `owner` is the item of each part, (P,).
    """
    xyz, normal, part = surface
    noise, tilt = dice.standard_normal(len(xyz)), 0.004
    if rig.fused:
        rough = dice.pick(dice(0.0015, 0.005), dice(0.003, 0.011))
        bumps = 0.7 * smooth_noise(dice, xyz, 0.13) + smooth_noise(dice, xyz, 0.3) + 0.7 * noise
        bumps *= rough * np.where(plain, 0.75, 1)[part] * np.exp(0.45 * smooth_noise(dice, xyz, 2))
        xyz = xyz + bumps[:, None] * normal
        # Each object is also bent and frayed by an amount of its own.
        worn = (dice(0.006, 0.02) * dice.random(owner.max() + 1))[owner] * ~plain
        xyz += worn[part, None] * (_field(dice, xyz, 0.4) + 0.6 * _field(dice, xyz, 0.14))
        for _ in range(
            dice.pick(0, 0, 1, 2)
        ):  # Two passes that do not line up leave a double surface.
            ghost = (smooth_noise(dice, xyz, 4) > 0.8) & (smooth_noise(dice, xyz, 0.3) > 0)
            xyz[ghost] += dice.normal(0, dice(0.012, 0.04), 3)
        values = smooth(np.hstack([xyz, _misregister(dice, xyz, rgb)]), dice(0.028, 0.055))
        # Along the surface, averaging would gather sparse points into clumps.
        sunk = np.einsum("ij,ij->i", values[:, :3] - xyz, normal)
        xyz, rgb = xyz + sunk[:, None] * normal, values[:, 3:]
        xyz = xyz + dice(0.003, 0.012) * _field(dice, xyz, 1.1)
        xyz += dice.pick(dice(0.005, 0.025), dice(0.01, 0.06)) * _field(dice, xyz, 6)
        if dice.chance(0.3):  # Tracking drifts, so that one end curls up or down.
            out = (xyz - xyz.mean(0)) @ turn(np.array([1.0, 0, 0]), dice(0, 2 * np.pi))
            xyz[:, 2] += dice.side() * dice(0.08, 0.4) * (out.clip(0) / max(out.max(), 2.5)) ** 2
        tilt = dice.pick(0.008, 0.008, 0.025, 0.06)
    elif rig.gazes is None:
        xyz = xyz + (dice(0.001, 0.008) * noise)[:, None] * normal
    else:  # A depth camera measures the inverse of depth, with noise and in steps.
        ray, step = xyz - rig.eyes[0], dice(0.0005, 0.003)
        inverse = 1 / (ray @ rig.gazes[0, 0])
        measured = step * np.round(inverse / step + 0.3 * (noise + smooth_noise(dice, xyz, 0.2)))
        xyz, tilt = rig.eyes[0] + ray * (inverse / measured)[:, None], 0.02
    pose = Rotation.from_euler("zxy", (dice(0, 2 * np.pi), dice.about(tilt), dice.about(tilt)))
    centred = (xyz - (*xyz[:, :2].mean(0), 0)) * (dice.side(), 1, 1)
    return centred @ pose.as_matrix().T, rgb + dice.normal(0, dice(0.004, 0.025), (len(rgb), 1))
