from collections.abc import Sequence

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.fields import label_points, to_bytes
from msta3d.synthetic.core.scanning import reconstruct, scan_surfaces
from msta3d.synthetic.core.shapes import Solids, turn
from msta3d.synthetic.plain.colours import paint
from msta3d.synthetic.plain.layout import Layout


def generate_room(seed: int | Sequence[int]) -> Scan:
    """Furnish a room and scan it. The same seed gives the same room.

    Args:
        seed: One or more non-negative integers, as `numpy.random.default_rng` takes them.
            Trailing zeros may be ignored there, so use sequences of one length.

    Returns:
        Coloured points in random order, in metres, with the floor near z = 0. The field `semantic`
        holds NYU40 ids and `instance` ids from 1 in random order, also for walls and the floor.
        Both are (N,) int64, and 0 at unannotated points.
    """
    rng = np.random.default_rng(seed)
    layout = Layout(rng)
    solids = Solids(layout.items)
    eyes = layout.viewpoints(int(rng.integers(5, 14)))
    surface = scan_surfaces(rng, solids, eyes, int(rng.integers(27_000, 38_000)))

    finish = np.array([item.finish for item in layout.items])[solids.item]
    lamp = np.append(rng.uniform(-0.6, 0.6, 2) * layout.half, 2.9)
    rgb = paint(rng, surface, np.stack([finish, solids.material], 1), lamp)
    xyz, rgb = reconstruct(rng, surface, rgb)

    labels = np.array([item.label for item in layout.items], np.int64)
    fields = label_points(rng, labels, solids.item[surface.part])
    return Scan(turn(xyz, rng.uniform(0, 2 * np.pi)), to_bytes(rgb), fields=fields)
