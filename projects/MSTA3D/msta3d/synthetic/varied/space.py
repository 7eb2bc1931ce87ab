"""Which parts of a floor plan are taken."""

from collections.abc import Sequence

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.shapes import Item

X, Y, Z, WIDTH, DEPTH, HEIGHT, YAW, CLEARANCE = range(8)
SLACK = 0.012  # Boxes may reach this far into each other, so that they can touch.


def boxes_of(items: list[Item]) -> np.ndarray:
    """Return the space that items take, (I, 8), in the columns named above."""
    rows = [(*item.position, *item.size, item.yaw, item.clearance) for item in items]
    return np.array(rows, float).reshape(-1, 8)


class Space:
    """The items in a room, and the space that they take.

    Attributes:
        corners: The room's outline, (C,) complex.
        items: What has been placed. Some have no parts, and only take up space for another.
        boxes: One for each item, and then those of the barriers, (K, 8).
    """

    def __init__(self, corners: np.ndarray, barriers: np.ndarray) -> None:
        self.corners, self.boxes = corners, barriers
        self.items: list[Item] = []

    def add(self, items: list[Item]) -> None:
        """Take up the space of placed items."""
        count = len(self.items)
        self.boxes = np.concatenate([self.boxes[:count], boxes_of(items), self.boxes[count:]])
        self.items += items

    def free(
        self, group: np.ndarray, poses: np.ndarray, most: int = -1, but: Sequence[int] = ()
    ) -> np.ndarray:
        """Return what `fits` does, as if the items with the indices `but` were not there."""
        taken = self.boxes.copy() if but else self.boxes
        for index in but:
            taken[index, HEIGHT] = 0
        return fits(group, poses, taken, self.corners, most)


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
            for k in range(len(taken) if free else 0):
                if _near(box, taken, k) and (_meet(box, taken[k]) or _meet(taken[k], box)):
                    free = False
                    break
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


@kernel(inline="always")
def _near(a: np.ndarray, boxes: np.ndarray, k: int) -> bool:
    """Return whether box `a` and box `k` share some height, and are close enough to meet."""
    if min(a[Z] + a[HEIGHT], boxes[k, Z] + boxes[k, HEIGHT]) - max(a[Z], boxes[k, Z]) < SLACK:
        return False
    reach = (a[WIDTH] + a[DEPTH] + boxes[k, WIDTH] + boxes[k, DEPTH]) / 2
    reach += a[CLEARANCE] + boxes[k, CLEARANCE]
    return (boxes[k, X] - a[X]) ** 2 + (boxes[k, Y] - a[Y]) ** 2 < reach**2


@kernel()
def _meet(a: np.ndarray, b: np.ndarray) -> bool:
    """Return whether box `a`, with its clearance, reaches into box `b`, seen from above."""
    aw, ad = a[WIDTH] / 2 - SLACK, (a[DEPTH] + a[CLEARANCE]) / 2 - SLACK
    bw, bd, x, y = b[WIDTH] / 2, b[DEPTH] / 2, b[X] - a[X], b[Y] - a[Y]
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
