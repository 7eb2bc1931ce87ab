"""Which colour words fit what a scanner recorded, which is duller and darker than the thing."""

import numpy as np
from matplotlib.colors import rgb_to_hsv
from scipy.special import expit

# The usual hue in degrees with its tolerance, and the ranges of saturation and of value.
RANGES = dict(
    black=((0, 360), (-1, 2), (-1, 0.26)),
    dark=((0, 360), (-1, 2), (-1, 0.35)),
    white=((0, 360), (-1, 0.28), (0.55, 2)),
    pale=((0, 360), (-1, 2), (0.5, 2)),
    grey=((0, 360), (-1, 0.25), (0.22, 0.65)),
    brown=((25, 22), (0.27, 2), (0.15, 0.8)),
    beige=((35, 20), (0.15, 0.5), (0.42, 2)),
    red=((355, 18), (0.38, 2), (0.15, 2)),
    orange=((24, 13), (0.55, 2), (0.45, 2)),
    yellow=((52, 14), (0.38, 2), (0.4, 2)),
    green=((120, 60), (0.17, 2), (0.12, 2)),
    blue=((215, 40), (0.17, 2), (0.12, 2)),
    purple=((285, 40), (0.17, 2), (0.12, 2)),
    pink=((340, 28), (0.17, 0.6), (0.45, 2)),
)
HUE_BLUR, BLUR = 4.0, 0.04


def colour_shares(rgb: np.ndarray) -> dict[str, np.ndarray]:
    """Return the share of I objects, (I,), that has each colour, from P points each, (I, P, 3)."""
    hue, saturation, value = np.moveaxis(rgb_to_hsv(rgb / 255), 2, 0)
    shares = {}
    for name, ((usual, tolerance), *ranges) in RANGES.items():
        fits = expit((tolerance - np.abs((360 * hue - usual + 180) % 360 - 180)) / HUE_BLUR)
        for own, (low, high) in zip((saturation, value), ranges, strict=True):
            fits *= expit((own - low) / BLUR) * expit((high - own) / BLUR)
        shares[name] = fits.mean(1)
    return shares
