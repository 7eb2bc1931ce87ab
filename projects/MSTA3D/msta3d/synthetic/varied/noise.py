import numpy as np

from msta3d.synthetic.core.dice import Dice

WAVES = 12


def noise(dice: Dice, xyz: np.ndarray, wavelength: float, count: int) -> np.ndarray:
    """Return `count` unrelated smooth fields of variance 1 at (3, N) positions, (count, N) float32.

    They are mixed from one set of waves, so that up to `WAVES` cost no more than one.
    """
    waves = dice.normal(0, 3.6 / wavelength, (WAVES, 3)).astype(np.float32)
    mix = np.linalg.qr(dice.standard_normal((WAVES, count), np.float32))[0].T * 2**0.5
    phases = waves @ xyz
    phases += 2 * np.pi * dice.random((WAVES, 1), np.float32)
    return np.asarray(mix @ np.sin(phases, out=phases))
