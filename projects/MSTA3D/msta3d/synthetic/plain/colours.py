"""Surface colours. Nothing here knows an object's class, so colour cannot give it away."""

import numpy as np
from numpy.random import Generator

from msta3d.synthetic.core.scanning import Surface
from msta3d.synthetic.core.shapes import smooth_noise

PALETTE_SIZE = 9  # Few enough that neighbours often share a colour.


def _palette(rng: Generator) -> np.ndarray:
    """Return (PALETTE_SIZE, 3) colours in [0, 1]: mostly greys and browns, some strong ones."""
    shape = (PALETTE_SIZE, 1)
    warm = 1 - rng.random(shape) ** 2 * np.array([0, 0.35, 0.65])
    tint = np.where(rng.random(shape) < 0.3, rng.uniform(0.3, 1, (PALETTE_SIZE, 3)), warm)
    return rng.uniform(0.28, 1, shape) * tint


def paint(rng: Generator, surface: Surface, materials: np.ndarray, lamp: np.ndarray) -> np.ndarray:
    """Return textured and shaded colours, (N, 3) float from 0 to about 1.

    Args:
        rng: The source of randomness.
        surface: The N points.
        materials: For each part a row of integers, (P, 2). Equal rows get the same look.
        lamp: The light's position, (3,).
    """
    xyz, normal, part = surface
    unique, look = np.unique(materials, axis=0, return_inverse=True)
    count, look = len(unique), look.ravel()[part]
    colours = _palette(rng)[rng.integers(PALETTE_SIZE, size=count)]
    colours *= rng.normal(1, 0.03, (count, 3))

    stripes = np.einsum("ij,ij->i", xyz, rng.normal(0, 14, (count, 3)).take(look, 0))
    patterns = [np.sin(stripes.astype(np.float32))]
    patterns += [smooth_noise(rng, xyz, wavelength) for wavelength in (0.15, 0.6)]
    texture = 1 + 0.03 * rng.standard_normal(len(xyz))
    for pattern in patterns:
        texture += pattern * (0.16 * rng.random(count) ** 3)[look]

    to_lamp = lamp - xyz
    distance = np.sqrt(np.einsum("ij,ij->i", to_lamp, to_lamp))
    direct = np.einsum("ij,ij->i", to_lamp, normal).clip(0) / distance / (1 + 0.04 * distance**2)
    light = 0.65 + 0.45 * direct + 0.05 * smooth_noise(rng, xyz, 2)
    return colours.take(look, 0) * (texture * light)[:, None]
