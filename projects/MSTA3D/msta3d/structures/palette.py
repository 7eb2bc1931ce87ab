"""The colours in which results show their objects, and by which they are known again."""

import numpy as np
from matplotlib.colors import hsv_to_rgb

NO_INSTANCE = (190, 190, 190)
# Paler than any object's.
STRUCTURE_COLOURS = dict(wall=(222, 208, 180), floor=(138, 160, 184), ceiling=(176, 204, 180))


def instance_colours(instance: np.ndarray) -> np.ndarray:
    """Give each instance a strong colour that depends on its id alone.

    Args:
        instance: Ids, (N,). A negative id means no instance, and gets grey.

    Returns:
        Colours, (N, 3) uint8. Ids that are close get colours that are far apart.
    """
    ids, rows = np.unique(instance, return_inverse=True)
    # Irrational steps spread any run of ids evenly over hue, saturation and value.
    steps = ids[:, None] * np.array([(5**0.5 - 1) / 2, 2**0.5, 3**0.5]) % 1
    colours = (255 * hsv_to_rgb((0, 1, 1) + steps * (1, -0.5, -0.4))).round().astype(np.uint8)
    colours[ids < 0] = NO_INSTANCE
    return colours[rows]
