import numpy as np

from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.segmentation import Segmentation


def result_palette(result: Segmentation) -> np.ndarray:
    """Return the colours of nothing, the I objects, wall, floor and ceiling, (I + 4, 3) uint8."""
    objects = instance_colours(np.append(-1, result.shades))
    return np.vstack([objects, np.array([*STRUCTURE_COLOURS.values()], np.uint8)])


def palette_rows(result: Segmentation, points: slice | np.ndarray) -> np.ndarray:
    """Return the row of `result_palette` for each of some points."""
    rows = result.instance[points] + 1
    if result.structure is None:
        return rows
    structure = result.structure[points].astype(rows.dtype)
    return np.where((rows == 0) & (structure >= 0), len(result) + 1 + structure, rows)
