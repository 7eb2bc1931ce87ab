import numpy as np

from msta3d.structures.palette import instance_colours


def object_palette(shades: np.ndarray) -> np.ndarray:
    """Return the colours of I objects and then that of none, (I + 1, 3), to index by instance."""
    return instance_colours(np.append(shades, -1))
