from collections.abc import Sequence

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.fields import label_kinds, to_bytes
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.varied import sensors
from msta3d.synthetic.varied.colours import paint
from msta3d.synthetic.varied.layout import furnish_rooms
from msta3d.synthetic.varied.reconstruction import reconstruct, thicken

LASER_SHARE, SINGLE_VIEW_SHARE = 0.07, 0.03
LEAST_POINTS, LEAST_OBJECT_SHARE = 5_000, 0.1


def generate_varied_room(seed: int | Sequence[int]) -> Scan:
    """Furnish a room of any kind and scan it as real scanners do. The seed decides the room.

    Args:
        seed: As for `generate_room`.

    Returns:
        A scan with the fields of `generate_room`; ceilings have instance ids too. Its floor lies
        near z = 0, but may be warped and tilted by some degrees. Some scans have no colour.
    """
    dice = Dice(np.random.PCG64(seed))
    while True:
        if (scan := _attempt(dice)) is not None:
            return scan


def _attempt(dice: Dice) -> Scan | None:
    """Return a scan, or None if the scanner saw too little, as from behind a door."""
    sensor = dice.random()
    laser, single = sensor < LASER_SHARE, sensor > 1 - SINGLE_VIEW_SHARE
    ceiling = laser or single or dice.chance(0.2)
    rooms, items = furnish_rooms(dice, ceiling)
    if laser or single:
        rig = sensors.laser(dice, rooms) if laser else sensors.single_view(dice, rooms)
    else:
        rig = sensors.hand_held(dice, rooms, ceiling)

    solids, labels = Solids(items), np.array([item.label for item in items], np.int64)
    plain = np.isin(labels, (Label.WALL, Label.FLOOR, Label.CEILING))[solids.item]
    if rig.fused:
        thicken(dice, solids, plain)
    surface = sensors.capture(dice, solids, rig, plain, dice.count(31_000, 52_000))
    if len(surface.xyz) < LEAST_POINTS or (~plain[surface.part]).mean() < LEAST_OBJECT_SHARE:
        return None
    finish = np.array([item.finish for item in items])[solids.item]
    rgb = paint(dice, surface, np.stack([finish, solids.material], 1), plain)
    xyz, rgb = reconstruct(dice, surface, rgb, rig, plain, solids.item)
    grey = dice.chance(0.5 if laser else 0.02)
    fields = label_kinds(dice, labels, solids.item[surface.part])
    return Scan(xyz, None if grey else to_bytes(rgb), fields=fields)
