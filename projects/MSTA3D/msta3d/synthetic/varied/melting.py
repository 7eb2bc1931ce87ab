"""Fusing depth makes one skin of all that touches: creases fill, and narrow slots close."""

from typing import NamedTuple

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.varied.frames import Points, turned, unturned

CELL = 0.16  # Of the grid that lists the parts near each place.
SLOT = 0.035  # No scanner sees into a narrower gap.


class Contacts(NamedTuple):
    """What N points touch.

    Attributes:
        buried: Whether the point lies in another part or in a closed slot, (N,).
        item: The nearest other item that reaches up to the point's plane, (N,), or its own.
        distance: To that item, (N,); at most the reach of the melting.
    """

    buried: np.ndarray
    item: np.ndarray
    distance: np.ndarray


def melt(points: Points, solids: Solids, reach: float) -> Contacts:
    """Move the points that are within `reach` of another part onto a fillet, in place."""
    low = points.xyz.min(1, initial=0).astype(float)
    shape = ((points.xyz.max(1, initial=0) - low) / CELL).astype(np.int64) + 2
    extent = np.einsum("pk,pkj->pj", solids.half, abs(solids.axes)) + max(reach, SLOT)
    first = ((solids.centre - extent - low) // CELL).astype(np.int64).clip(0, shape)
    last = ((solids.centre + extent - low) // CELL + 1).astype(np.int64).clip(0, shape)
    cells = np.ravel_multi_index(((points.xyz - low[:, None]) / CELL).astype(np.int64), shape)
    parts = solids.centre, solids.half, solids.radius, solids.axes, solids.taper, solids.item
    return Contacts(*_melt(*points[:3], cells, *_list_parts(first, last, shape), *parts, reach))


@kernel()
def _list_parts(
    first: np.ndarray, last: np.ndarray, shape: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each cell's parts start, and those parts, from their spans of cells, (P, 3)."""
    sizes = last - first
    starts = np.zeros(shape.prod() + 1, np.int32)
    members = np.empty((sizes[:, 0] * sizes[:, 1] * sizes[:, 2]).sum(), np.int32)
    for filling in (False, True):
        for p in range(len(first)):
            for x in range(first[p, 0], last[p, 0]):
                for y in range(first[p, 1], last[p, 1]):
                    for z in range(first[p, 2], last[p, 2]):
                        cell = (x * shape[1] + y) * shape[2] + z
                        starts[cell] += -1 if filling else 1
                        if filling:
                            members[starts[cell]] = p
        if not filling:
            starts[:] = starts.cumsum()
    return starts, members


@kernel(error_model="numpy", inline="always")
def _distance(
    half: np.ndarray, radius: np.ndarray, taper: np.ndarray, p: int, x: float, y: float, z: float
) -> tuple[float, float, float, float]:
    """Return the signed distance from part `p` of a place in its frame, and the way out.

    The part is taken as its plan with rounded corners, drawn upwards, with rounded rims.
    """
    width = 1 - (abs(taper[p]) - taper[p] * min(max(z / half[p, 2], -1), 1)) / 2
    corner = width * min(radius[p, 0], radius[p, 1])
    rim = min(corner, radius[p, 2])
    a, b = abs(x) - width * half[p, 0] + corner, abs(y) - width * half[p, 1] + corner
    u, v = max(a, 0) + 1e-9 * (a > b), max(b, 0) + 1e-9 * (a <= b)
    plan = np.sqrt(u * u + v * v)
    c, d = plan + min(max(a, b), 0) - corner + rim, abs(z) - half[p, 2] + rim
    s, t = max(c, 0) + 1e-9 * (c > d), max(d, 0) + 1e-9 * (c <= d)
    length = np.sqrt(s * s + t * t)
    s /= length * plan
    way = np.copysign(s * u, x), np.copysign(s * v, y), np.copysign(t / length, z)
    return length + min(max(c, d), 0) - rim, way[0], way[1], way[2]


@kernel(error_model="numpy", fastmath=True)
def _melt(
    xyz: np.ndarray,
    normal: np.ndarray,
    part: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    centre: np.ndarray,
    half: np.ndarray,
    radius: np.ndarray,
    axes: np.ndarray,
    taper: np.ndarray,
    item: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    buried, touched = np.zeros(len(part), np.bool_), item[part]
    nearest = np.full(len(part), reach, np.float32)
    for i, own in enumerate(part):
        nx, ny, nz = normal[0, i], normal[1, i], normal[2, i]
        most = blend = mx = my = mz = 0.0
        for index in range(starts[cells[i]], starts[cells[i] + 1]):
            p = members[index]
            x, y, z = xyz[0, i] - centre[p, 0], xyz[1, i] - centre[p, 1], xyz[2, i] - centre[p, 2]
            x, y, z = turned(axes, p, x, y, z)
            apart = max(abs(x) - half[p, 0], abs(y) - half[p, 1], abs(z) - half[p, 2])
            if p == own or apart > max(reach, SLOT):
                continue
            a, b, c = turned(axes, p, nx, ny, nz)
            rise = abs(a) * half[p, 0] + abs(b) * half[p, 1] + abs(c) * half[p, 2]
            rise -= a * x + b * y + c * z  # How far the part stands above the point's plane.
            if rise < -0.003:
                continue
            distance, u, v, w = _distance(half, radius, taper, p, x, y, z)
            cosine = a * u + b * v + c * w
            # Where two faces coincide, the earlier part keeps its points.
            inside = distance < (1e-4 if p < own else -1e-4)
            if inside or (cosine < -0.8 and distance < max(SLOT, 0.4 * reach)):
                buried[i] = True
                break
            if item[p] != item[own] and distance < nearest[i]:
                touched[i], nearest[i] = item[p], distance
            closeness = max(1 - distance / reach, 0)
            swell = closeness**2 * min(reach / 4, 0.4 * rise) * min(1 - cosine, 1)
            if swell > most:
                most, blend = swell, 2 * swell / (reach * closeness)
                mx, my, mz = unturned(axes, p, u, v, w)
        if most > 0:  # One step of Newton's method towards the smooth union of the two.
            x, y, z = nx + blend * (mx - nx), ny + blend * (my - ny), nz + blend * (mz - nz)
            length = np.sqrt(x * x + y * y + z * z) + 1e-9
            for k, along in enumerate((x / length, y / length, z / length)):
                normal[k, i] = along
                xyz[k, i] += along * most / max(length, 0.5)
    return buried, touched, nearest
