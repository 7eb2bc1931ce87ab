from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.fields import label_kinds, to_bytes
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Solids
from msta3d.synthetic.varied.colours import choose_finishes, paint
from msta3d.synthetic.varied.frames import Frames
from msta3d.synthetic.varied.layout import Room, furnish_building
from msta3d.synthetic.varied.lighting import illuminate, photograph
from msta3d.synthetic.varied.melting import Contacts, melt
from msta3d.synthetic.varied.noise import noise
from msta3d.synthetic.varied.reconstruction import annotate, reconstruct, thicken
from msta3d.synthetic.varied.sensors import SCANNERS, Scanner, capture

SHELL = (Label.WALL, Label.FLOOR, Label.CEILING)
LEAST_POINTS, MOST_SHELL_SHARE = 5_000, 0.9


def generate_varied_room(seed: int | Sequence[int]) -> Scan:
    """Furnish a room of any kind and scan it as real scanners do. The seed decides the room.

    Args:
        seed: As for `generate_room`.

    Returns:
        A scan with the fields of `generate_room`, and `kind`, which is `semantic` with the finer
        kinds of `Label`. Ceilings have instance ids too. Its lowest floor lies near z = 0, but
        may be warped and tilted by some degrees. Some scans have no colour.
    """
    dice, scanners = Dice(np.random.PCG64(seed)), list(SCANNERS.values())
    shares = np.array([scanner.share for scanner in scanners])
    scanner = scanners[dice.choice(len(scanners), p=shares / shares.sum())]
    while True:  # From behind a door, a scanner sees too little.
        rooms, items = furnish_building(dice, dice.chance(scanner.ceiling))
        scanned = scan_items(dice, dice, scanner, rooms, items, np.arange(len(items)))
        if scanned and np.isin(scanned[0].fields["semantic"], SHELL).mean() < MOST_SHELL_SHARE:
            scan = scanned[0]
            rgb = None if dice.chance(scanner.colourless) else scan.rgb
            return replace(scan, xyz=scan.xyz * (dice.side(), 1, 1), rgb=rgb)


def scan_items(
    dice: Dice,
    painter: Dice,
    scanner: Scanner,
    rooms: list[Room],
    items: list[Item],
    present: np.ndarray,
) -> tuple[Scan, np.ndarray] | None:
    """Scan some of a room's items.

    Args:
        dice: Decides the walk, the points, the camera and the frame of the result.
        painter: Decides the materials and the light, whichever items are present.
        scanner: Its kind.
        rooms: Where it can stand.
        items: All that may be there.
        present: Those that are, as rows of `items`, (I,).

    Returns:
        The scan, in random order, and each point's row of `items`, (N,). None if it shows little.
    """
    here = [items[row] for row in present]
    solids, labels = Solids(here), np.array([item.label for item in here], np.int64)
    plain, ceiling = np.isin(labels, SHELL)[solids.item], Label.CEILING in labels
    reach = dice(*scanner.melt)
    thicken(dice, solids, plain, reach)
    frames = Frames(solids, scanner.rig(dice, rooms, ceiling))
    points = capture(dice, frames, scanner, plain, ceiling)
    contacts = melt(points, solids, reach)
    np.maximum(points.edge, 0.7 * (1 - contacts.distance / reach), out=points.edge)
    keep = ~contacts.buried
    points, contacts = points.where(keep), Contacts(*(values[keep] for values in contacts))
    if len(points.part) < LEAST_POINTS:
        return None

    # Pictures never quite fit the surface, so edges take the colour of what lies behind them.
    shifts = dice(*scanner.blur) * noise(dice, points.xyz, 0.9, 9).reshape(3, 3, -1)
    parts = [*(frames.parts_at(points, shift + shifts[0] / 2) for shift in shifts), points.part]
    finishes = choose_finishes(painter, items)
    rows = {key: row for row, key in enumerate(finishes)}
    looks = np.array([rows[item.finish, part.material] for item in here for part in item.parts])
    rgb = paint(painter, points.xyz, list(finishes.values()), [looks[part] for part in parts])
    rgb = illuminate(painter, points, rgb)
    rgb = to_bytes(photograph(dice, points, rgb)).T

    order = dice.permutation(len(rgb))
    xyz = reconstruct(dice, points, frames, scanner, plain).take(order, 0)
    owner = annotate(dice, points, solids, contacts)[order]
    return Scan(xyz, rgb.take(order, 0), fields=label_kinds(dice, labels, owner)), present[owner]
