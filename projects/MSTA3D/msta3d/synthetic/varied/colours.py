"""Colours as a scan shows them: materials, patterns, shadows and uneven exposure."""

import numpy as np
from scipy.ndimage import gaussian_filter

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.scanning import Surface
from msta3d.synthetic.core.shapes import smooth_noise
from msta3d.synthetic.varied.parts import Look

CELL = 0.07  # Of the height map that casts soft shadows.
PATTERNS = (0.07, 0.2, 0.55)  # Wavelengths.


def _colour(dice: Dice, family: str) -> np.ndarray:
    """Return a colour, (3,) from 0 to 1."""
    if family == "wood":
        warmth = dice(0.4, 1.2)
        return dice(0.2, 0.85) * np.array([1, 1 - 0.3 * warmth, 1 - 0.56 * warmth])
    if family == "dyed":
        return dice(0.2, 0.75) * (1 - dice(0.2, 0.8) * dice.permutation([0, dice.random(), 1]))
    low, high = {"white": (0.72, 0.95), "grey": (0.3, 0.65), "black": (0.06, 0.22)}[family]
    return dice(low, high) * (1 - dice(-0.2, 1) * np.array([0, 0.06, 0.17]))


def _looks(dice: Dice, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return colours, (M, 3), and pattern strengths, (M,), of sorted (finish, material) rows."""
    families = 3 * ["wood"] + 2 * ["white"] + 2 * ["grey"] + 2 * ["black"] + 2 * ["dyed"]
    palette = [_colour(dice, dice.pick(*families)) for _ in range(dice.count(4, 9))]
    paint = _colour(dice, dice.pick(*["white"] * 5, "grey", "wood", "wood", "dyed"))
    paint += dice(0, 0.6) * (0.78 - paint)
    flooring = _colour(dice, dice.pick("wood", "wood", "grey", "grey", "white", "black", "dyed"))
    flooring += dice(0, 0.4) * (0.4 - flooring)
    shared = {
        Look.PAINT: (paint, 0.02 + 0.16 * dice.random() ** 2),
        Look.FLOORING: (flooring, dice(0.03, 0.25)),
    }
    usual = {Look.WHITE: "white", Look.BLACK: "black", Look.METAL: "grey"}
    colours, strengths, previous = np.empty((len(keys), 3)), np.empty(len(keys)), None
    for row, (finish, material) in enumerate(keys.tolist()):
        strength = 0.06 + 0.36 * dice.random() ** 3
        if material in shared:
            colour, strength = shared[material]
        elif material in usual:
            colour, strength = _colour(dice, usual[material]), 0.3 * strength
        elif material == Look.LEAF:
            colour, strength = dice(0.2, 0.5) * np.array([0.7, 1, 0.45]), 0.3
        elif material == Look.BUSY:
            colour, strength = 0.2 + 0.55 * _colour(dice, dice.pick(*families)), dice(0.25, 0.65)
        elif material == 1 and previous == (finish, 0) and dice.chance(0.6):
            colour = colours[row - 1]
        elif dice.chance(0.6):
            colour = dice.pick(*palette) * dice(0.9, 1.1)
        else:
            colour = _colour(dice, dice.pick(*families))
        colours[row], strengths[row], previous = colour, strength, (finish, material)
    return colours, strengths


def _shelter(xyz: np.ndarray, casts: np.ndarray) -> np.ndarray:
    """Return how far each point lies below the things around it, from 0 to 1, (N,)."""
    x, y = (((axis - axis.min()) / CELL).astype(np.intp) for axis in xyz.T[:2])
    heights = np.zeros((x.max() + 1, y.max() + 1))
    np.maximum.at(heights.ravel(), (x * heights.shape[1] + y)[casts], xyz[casts, 2])
    return np.asarray(((gaussian_filter(heights, 1.6)[x, y] - xyz[:, 2]) / 0.45).clip(0, 1))


def paint(dice: Dice, surface: Surface, materials: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Return colours, (N, 3) float from 0 to about 1.

    Args:
        dice: The source of randomness.
        surface: The N points.
        materials: Each part's finish and material, (P, 2). Equal rows get the same look.
        plain: Which parts are walls, floors or ceilings, (P,). They cast no shadows.
    """
    xyz, normal, part = surface
    keys, look = np.unique(materials, axis=0, return_inverse=True)
    colours, strengths = _looks(dice, keys)
    look = look.ravel()[part]
    # Everything that multiplies a colour is summed as its logarithm.
    gain = np.zeros((len(xyz), 3), np.float32)
    for wavelength in PATTERNS:
        tint = dice.normal(0, 0.7, (len(keys), 1)) + dice.normal(0, 0.22, (len(keys), 3))
        tint = (tint * strengths[:, None]).astype(np.float32)
        gain += tint.take(look, 0) * np.tanh(2 * smooth_noise(dice, xyz, wavelength))[:, None]
    light = normal @ (dice.about(0.1), dice.about(0.1), dice(0, 0.22))
    light -= dice(0.2, 0.9) * _shelter(xyz, ~plain[part] & (xyz[:, 2] < 1.7))
    # Edges and small things catch highlights and the colours of what lies behind them.
    speckle = dice(0.03, 0.3) * (np.sin(np.pi * normal[:, 2]) ** 2 + 0.4 * ~plain[part])
    light += speckle * smooth_noise(dice, xyz, 0.12)
    light += dice(0.06, 0.28) * smooth_noise(dice, xyz, 3.5)
    light += dice(0.02, 0.15) * np.tanh(5 * smooth_noise(dice, xyz, 1.3))  # Steps in exposure.
    warmth = dice(-0.08, 0.16) + dice(0.01, 0.1) * smooth_noise(dice, xyz, 2.2)
    gain += (light + dice(-0.3, 0.2))[:, None] + warmth[:, None] * (0.6, 0, -1)
    grain = dice(0.01, 0.06) + 0.25 * strengths[look]
    gain += (grain * dice.standard_normal(len(xyz)))[:, None]
    glare = (smooth_noise(dice, xyz, 0.6) - 1.2).clip(0)
    glare = glare * (0.25 * dice.random(len(keys)) ** 3)[look]
    return np.asarray(colours.take(look, 0) * np.exp(gain) + glare[:, None])
