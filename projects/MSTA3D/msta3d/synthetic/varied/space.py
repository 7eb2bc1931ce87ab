"""Which parts of a floor plan are taken."""

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.shapes import Item

X, Y, Z, WIDTH, DEPTH, HEIGHT, YAW, CLEARANCE = range(8)
SLACK = 0.012  # Boxes may reach this far into each other, so that they can touch.


def boxes_of(items: list[Item]) -> np.ndarray:
    """Return the space that items take, (I, 8), in the columns named above."""
    rows = [(*item.position, *item.size, item.yaw, item.clearance) for item in items]
    return np.array(rows, float).reshape(-1, 8)


@kernel()
def fits(
    group: np.ndarray, poses: np.ndarray, taken: np.ndarray, corners: np.ndarray, most: int
) -> np.ndarray:
    """Return whether a group is inside a room and clear of what is taken, at each pose, (T,).

    Clearances may overlap each other, but no box.

    Args:
        group: Boxes, (G, 8).
        poses: Shifts along x and y, and turns, (T, 3).
        taken: Boxes, (K, 8).
        corners: The room's outline, (C,) complex. Only the boxes' middles are tested against it.
        most: After this many poses that fit, the rest count as not fitting.
    """
    result, box = np.zeros(len(poses), np.bool_), np.empty(8)
    for t in range(len(poses)):
        cos, sin, free = np.cos(poses[t, 2]), np.sin(poses[t, 2]), True
        for g in range(len(group)):
            for column in range(8):
                box[column] = group[g, column]
            box[X] = poses[t, 0] + cos * group[g, X] - sin * group[g, Y]
            box[Y] = poses[t, 1] + sin * group[g, X] + cos * group[g, Y]
            box[YAW] += poses[t, 2]
            free = _inside(box[X], box[Y], corners)
            for other in taken:
                free = free and not (_meet(box, other) or _meet(other, box))
            if not free:
                break
        result[t] = free
        most -= free
        if most == 0:
            break
    return result


@kernel()
def _inside(x: float, y: float, corners: np.ndarray) -> bool:
    inside = False
    for index in range(len(corners)):
        a, b = corners[index - 1], corners[index]
        if (a.imag > y) != (b.imag > y):
            inside ^= x < a.real + (y - a.imag) * (b.real - a.real) / (b.imag - a.imag)
    return inside


@kernel()
def _meet(a: np.ndarray, b: np.ndarray) -> bool:
    """Return whether box `a`, with its clearance, reaches into box `b`, by separating axes."""
    if min(a[Z] + a[HEIGHT], b[Z] + b[HEIGHT]) - max(a[Z], b[Z]) < SLACK:
        return False
    aw, ad = a[WIDTH] / 2 - SLACK, (a[DEPTH] + a[CLEARANCE]) / 2 - SLACK
    bw, bd, x, y = b[WIDTH] / 2, b[DEPTH] / 2, b[X] - a[X], b[Y] - a[Y]
    if x * x + y * y > (aw + ad + bw + bd + a[CLEARANCE]) ** 2:
        return False
    cos, sin = np.cos(a[YAW]), np.sin(a[YAW])
    x, y = cos * x + sin * y, cos * y - sin * x - a[CLEARANCE] / 2
    cos, sin = np.cos(b[YAW] - a[YAW]), np.sin(b[YAW] - a[YAW])
    c, s = abs(cos), abs(sin)
    return (
        abs(x) < aw + c * bw + s * bd
        and abs(y) < ad + s * bw + c * bd
        and abs(cos * x + sin * y) < bw + c * aw + s * ad
        and abs(cos * y - sin * x) < bd + s * aw + c * ad
    )
