"""Generated rooms, and floors made of rooms."""

import math

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

WALL = 0.15  # Metres between two rooms.


def unseen_room(number: int) -> Scan:
    """Return a generated room that no generated split holds."""
    return generate_room([number, 2**31, 2**31, 1])


def squared(room: Scan) -> Scan:
    """Turn a room's walls along x and y, and move its corner to the origin."""
    plan = room.xyz[:, 0] + 1j * room.xyz[:, 1]
    turns = np.exp(1j * np.radians(np.arange(90)))
    turned = turns[:, None] * plan[::20]
    plan *= turns[(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()]
    xyz = np.c_[plan.real - plan.real.min(), plan.imag - plan.imag.min(), room.xyz[:, 2]]
    return Scan(xyz, room.rgb, fields=room.fields)


def join_rooms(rooms: list[Scan]) -> Scan:
    """Put `squared` rooms wall to wall, in rows."""
    side, corner, parts = math.ceil(len(rooms) ** 0.5), np.zeros(3), []
    for start in range(0, len(rooms), side):
        for room in rooms[start : start + side]:
            parts.append(room.xyz + corner)
            corner[0] = parts[-1][:, 0].max() + WALL
        corner[:2] = 0, max(part[:, 1].max() for part in parts[start:]) + WALL
    ids = [room.fields["instance"] for room in rooms]
    firsts = np.cumsum([0, *map(np.max, ids[:-1])])
    fields = dict(
        semantic=np.concatenate([room.fields["semantic"] for room in rooms]),
        instance=np.concatenate([i + (i > 0) * at for i, at in zip(ids, firsts, strict=True)]),
    )
    return Scan(np.concatenate(parts), np.concatenate([r.rgb for r in rooms]), fields=fields)
