"""A varied room that is scanned several times, while objects move, come and go."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import NYU40_OF, Label
from msta3d.synthetic.core.shapes import Item, turn
from msta3d.synthetic.varied.layout import Room, furnish_rooms
from msta3d.synthetic.varied.room import SHELL, scan_items
from msta3d.synthetic.varied.sensors import SCANNERS
from msta3d.synthetic.varied.space import boxes_of, fits

_MOVABLE = {Label.CHAIR, Label.TABLE, Label.SOFA, Label.CABINET, Label.NIGHT_STAND, Label.LAMP}
_MOVABLE |= {Label.DRESSER, Label.BOX, Label.BAG, Label.OTHER_FURNITURE, Label.OTHER_PROP}
MIN_MOVE = 0.5  # Metres.


def generate_rescan(seed: Sequence[int], visit: int) -> tuple[Scan, dict]:
    """Return one scan of a room. Each has its own walk, points, exposure, frame and instance ids.

    Args:
        seed: Decides the room and its history.
        visit: From 0. Before each later one, up to three objects move, one goes and one comes.

    Returns:
        The scan, as `generate_varied_room` returns it; and its `ids` and lists, as
        `read_rescans` describes them.
    """
    dice = Dice(np.random.PCG64([*seed, 1]))
    rooms, items = furnish_rooms(dice, ceiling=False)
    movable = [k for k, item in enumerate(items) if _is_movable(item, items)]
    away, moved = set(dice.permutation(movable)[: len(movable) // 4][:2].tolist()), []
    for _ in range(visit):
        here = dice.permutation([k for k in movable if k not in away]).tolist()
        coming = dice.permutation(sorted(away))[:1].tolist()
        away |= {here.pop() for _ in range(len(here) > 1)}
        moved = [k for k in here[: dice.count(2, 3)] if _relocate(dice, rooms, items, k, away)]
        away -= {k for k in coming if _relocate(dice, rooms, items, k, away)}

    present = np.array([k for k in range(len(items)) if k not in away])
    dice, scanned = Dice(np.random.PCG64([*seed, 2 + visit])), None
    while not scanned:
        painter = Dice(np.random.PCG64([*seed, 0]))
        scanned = scan_items(dice, painter, SCANNERS["depth camera"], rooms, items, present)
    scan, owner = scanned
    instances, first = np.unique(scan.fields["instance"], return_index=True)
    looks = [(item.finish, id(item.parts)) for item in items]
    copies = Counter(looks)
    return scan, dict(
        ids=dict(zip(instances.tolist(), owner[first].tolist(), strict=True)),
        moved=moved,
        unseen=np.setdiff1d(present, owner).tolist(),
        twins=[k for k, look in enumerate(looks) if copies[look] > 1],
    )


def _is_movable(item: Item, items: list[Item]) -> bool:
    """Tell whether it stands on the floor, and nothing is on it or in it."""
    (x, y, z), (width, depth, height) = item.position, item.size
    if NYU40_OF.get(item.label, item.label) not in _MOVABLE or z >= 0.03 or height <= 0.25:
        return False
    above = np.array([o.position for o in items if 0.05 < o.position[2] < height + 0.05])
    offsets = turn(above.reshape(-1, 3) - (x, y, 0), -item.yaw)[:, :2]
    return not (abs(offsets) < (width / 2, depth / 2)).all(1).any()


def _relocate(dice: Dice, rooms: list[Room], items: list[Item], k: int, away: set[int]) -> bool:
    """Give `items[k]` another place and turn, if there is room for it."""
    item, room = items[k], dice.pick(*rooms)
    others = [o for j, o in enumerate(items) if j not in {k, *away} and o.label not in SHELL]
    still = replace(item, position=(0, 0, 0), yaw=0, clearance=0)
    # Only a box's middle is tested against the room's outline, so its corners are boxes too.
    corners = [
        replace(still, size=(0.03, 0.03, 0.03)).moved(i * item.size[0] / 2, j * item.size[1] / 2)
        for i in (-1, 1)
        for j in (-1, 1)
    ]
    spots = room.spots(40)
    spots = dice.permutation(spots[abs(spots - complex(*item.position[:2])) > MIN_MOVE])
    poses = np.stack([spots.real, spots.imag, dice.uniform(0, 2 * np.pi, len(spots))], 1)
    taken = boxes_of([replace(other, clearance=0) for other in others])
    free = fits(boxes_of([still, *corners]), poses, taken, room.corners, 1)
    if free.any():
        x, y, yaw = poses[free.argmax()].tolist()
        items[k] = still.moved(x, y, item.position[2], yaw)
    return bool(free.any())
