"""The light that is baked into a scan's colours, and what its camera adds."""

import numpy as np
from scipy.ndimage import gaussian_filter

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.varied.frames import Points
from msta3d.synthetic.varied.noise import noise

CELL = 0.11  # Of the grid that casts soft shadows.
WARM = np.array([[0.65], [0.05], [-1]], np.float32)  # From daylight to a bulb, as logarithms.


@kernel(fastmath=True)
def _interpolate(grid: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return a grid's values at (3, N) places inside it, as `map_coordinates` does, but faster."""
    values = np.zeros(places.shape[1], np.float32)
    for i in range(len(values)):
        x, y, z = int(places[0, i]), int(places[1, i]), int(places[2, i])
        u, v, w = places[0, i] - x, places[1, i] - y, places[2, i] - z
        for a, across in enumerate((1 - u, u)):
            for b, along in enumerate((1 - v, v)):
                low, high = grid[x + a, y + b, z], grid[x + a, y + b, z + 1]
                values[i] += across * along * (low + w * (high - low))
    return values


def _shelter(points: Points) -> np.ndarray:
    """Return how much stands before and above each point, from 0 to about 1, (N,)."""
    places = (points.xyz - points.xyz.min(1, keepdims=True)) / CELL + 3
    filled = np.zeros(places.max(1).astype(int) + 4, np.float32)
    filled[tuple((places + 0.5).astype(int))] = 1
    for z in range(filled.shape[2] - 2, -1, -1):  # Light comes from above.
        filled[..., z] = np.maximum(filled[..., z], 0.88 * filled[..., z + 1])
    filled = gaussian_filter(filled, 0.8, truncate=1.5)
    return np.asarray(_interpolate(filled, places + 1.9 * points.normal))


def illuminate(dice: Dice, points: Points, rgb: np.ndarray) -> np.ndarray:
    """Return (3, N) colours under a room's lamps and windows."""
    xyz, normal = points[:2]
    broad, patches = noise(dice, xyz, 3.5, 5), noise(dice, xyz, 0.7, 2)
    # Light slants differently from place to place, so that the faces of one object differ.
    slant = (
        dice.normal((0, 0, 0.16), 0.09)[:, None].astype(np.float32) + dice(0.06, 0.24) * broad[:3]
    )
    light = (normal * slant).sum(0) + dice(0.08, 0.3) * broad[3] + dice(0.02, 0.1) * patches[0]
    shelter = _shelter(points)
    light -= dice(0.5, 1.3) * (shelter - 0.15)
    warmth = dice(-0.11, 0.22) + dice(0.02, 0.1) * broad[4] + dice(-0.05, 0.2) * shelter
    warmth += dice.normal(0, 0.05, 3).astype(np.float32) @ normal  # A window lights one side.
    lit = rgb * np.exp(light + dice(-0.45, 0.12) + WARM * warmth)
    # Tops and edges mirror the lamps.
    sheen = (patches[1] + 0.7 * broad[3] + points.edge - 0.8).clip(0) * (0.25 + normal[2].clip(0))
    return np.asarray(lit + dice(0.01, 0.09) * sheen * (1 - shelter))


def photograph(dice: Dice, points: Points, rgb: np.ndarray) -> np.ndarray:
    """Return (3, N) colours as frames of differing exposure and white balance record them."""
    count = points.frame.max() + 1
    gain = dice.normal(0, dice(0.02, 0.12), count) + WARM * dice.normal(0, dice(0, 0.05), count)
    gain += dice.normal(0, 0.02, (3, 1))
    rgb = rgb * np.exp(gain).astype(np.float32).take(points.frame, 1)
    grain = (dice.random((4, len(points.frame)), np.float32) - 0.5) * dice(0.02, 0.09)
    # Edges catch highlights and flicker from frame to frame.
    grain *= 1 + dice(0.5, 3) * points.edge
    return np.asarray(rgb + np.sqrt(rgb.mean(0)) * (grain[3] + 0.3 * grain[:3]))
