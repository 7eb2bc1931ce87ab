"""Coarse depth pictures of a room, and the points that they show.

Here and in what works on these points, arrays have the point last, (3, N), and are float32: NumPy
is several times faster so.
"""

from typing import NamedTuple

import numpy as np

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.scanning import LEAST_FACING, round_off
from msta3d.synthetic.core.shapes import Solids

NEAREST = 0.3
TILE = 12  # Points along a patch for which the frames that may show it are listed at once.


class Points(NamedTuple):
    """N points of a surface.

    Attributes:
        xyz: Positions, (3, N).
        normal: Unit normals, (3, N).
        part: The part that each lies on, (N,).
        frame: The first frame that shows it, (N,).
        edge: How near it is to an edge, a crease or a hole, from 0 to 1, (N,).
    """

    xyz: np.ndarray
    normal: np.ndarray
    part: np.ndarray
    frame: np.ndarray
    edge: np.ndarray

    def where(self, keep: np.ndarray) -> "Points":
        """Return the points that a mask, (N,), keeps."""
        rows = np.flatnonzero(keep)
        return Points(*(values.take(rows, -1) for values in self))


class Rig(NamedTuple):
    """The F square pinhole frames that a scanner takes.

    Attributes:
        eyes: Where it stands, (F, 3).
        gazes: Where it looks, (F, 3), of any length.
        field: Tangent of half the angle of view.
        farthest: Its range.
        pixels: Along a side.
    """

    eyes: np.ndarray
    gazes: np.ndarray
    field: float
    farthest: float
    pixels: int


class Frames:
    """What a rig sees of P parts.

    Attributes:
        depth: Along the gaze, (F, H, W), and the rig's range where nothing is nearer.
        part: The part in each pixel, (F, H, W), or -1.
    """

    def __init__(self, solids: Solids, rig: Rig) -> None:
        self.solids, self.rig = solids, rig
        ahead = rig.gazes / np.linalg.norm(rig.gazes, axis=1, keepdims=True)
        right = np.cross(ahead, (1e-4, 0, 1))
        right /= np.linalg.norm(right, axis=1, keepdims=True)
        turns = np.stack([right, np.cross(ahead, right), ahead], 1)
        self._cameras = rig.eyes, turns, rig.pixels / 2 / rig.field
        shape = len(ahead), rig.pixels, rig.pixels
        self.depth = np.full(shape, rig.farthest, np.float32)
        self.part = np.full(shape, -1, np.int32)
        # A rounded part is drawn as its box, cut by an ellipsoid through its rounded corners.
        roundness = solids.radius / solids.half + 1e-3
        corner = 1 - roundness + roundness**2 / np.linalg.norm(roundness, axis=1, keepdims=True)
        half = solids.half * (1 - abs(solids.taper)[:, None] * (0.5, 0.5, 0))
        oval = roundness / half**2 / (1.02 * (roundness * corner**2).sum(1, keepdims=True))
        self._shown = _draw(
            solids.centre, half, oval, solids.axes, *self._cameras, self.depth, self.part
        )

    def sample(
        self, dice: Dice, spacing: float, kept: np.ndarray, rim: np.ndarray, count: int
    ) -> Points:
        """Return the points of a jittered grid on each face that the first `count` frames show.

        A part keeps the share `kept` of its points, but all within `rim` of an edge; both are (P,).
        """
        solids, draws = self.solids, dice.random(2**14)
        parts = solids.centre, solids.half, solids.radius, solids.axes, solids.taper, kept, rim
        shown = self._shown & (np.arange(len(self.depth)) < count)
        values, ids = _sample(*parts, *self._cameras, self.depth, shown, spacing, draws)
        return Points(values[:3], values[3:6], ids[0], ids[1], values[6])

    def parts_at(self, points: Points, shift: np.ndarray) -> np.ndarray:
        """Return the part that each point's frame shows at a shift, (3, N), from it, (N,).

        Where it shows none, that is the point's own.
        """
        return _parts_at(points.xyz + shift, points.part, points.frame, *self._cameras, self.part)


@kernel(inline="always")
def turned(
    turns: np.ndarray, index: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """Return a vector along the three rows of `turns[index]`."""
    return (
        turns[index, 0, 0] * x + turns[index, 0, 1] * y + turns[index, 0, 2] * z,
        turns[index, 1, 0] * x + turns[index, 1, 1] * y + turns[index, 1, 2] * z,
        turns[index, 2, 0] * x + turns[index, 2, 1] * y + turns[index, 2, 2] * z,
    )


@kernel(inline="always")
def unturned(
    turns: np.ndarray, index: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """Undo `turned`."""
    return (
        turns[index, 0, 0] * x + turns[index, 1, 0] * y + turns[index, 2, 0] * z,
        turns[index, 0, 1] * x + turns[index, 1, 1] * y + turns[index, 2, 1] * z,
        turns[index, 0, 2] * x + turns[index, 1, 2] * y + turns[index, 2, 2] * z,
    )


@kernel(inline="always")
def _span(
    middle: float, reach: float, near: float, far: float, focal: float, pixels: int
) -> tuple[int, int]:
    """Return the pixels that an interval across the view covers between two depths."""
    low, high = middle - reach, middle + reach
    low, high = min(low / near, low / far), max(high / near, high / far)
    return max(int(focal * low + pixels / 2 + 0.5), 0), min(
        int(focal * high + pixels / 2 + 0.5), pixels
    )


@kernel(error_model="numpy", fastmath=True)
def _draw(
    centre: np.ndarray,
    half: np.ndarray,
    oval: np.ndarray,
    axes: np.ndarray,
    eyes: np.ndarray,
    turns: np.ndarray,
    focal: float,
    depth: np.ndarray,
    part: np.ndarray,
) -> np.ndarray:
    """Fill in `depth` and `part`, and return which frames show each part, (P, F).

    A part is what lies in its box and has a sum of `oval` times squared coordinates below 1.
    """
    pixels, farthest, one = depth.shape[1], depth[0, 0, 0], np.float32(1)
    shown = np.zeros((len(centre) + 1, len(eyes)), np.bool_)
    slopes = ((np.arange(pixels) + 0.5 - pixels / 2) / focal).astype(np.float32)
    own = np.empty((3, 6), np.float32)  # Each axis as the frame sees it, the eye, half and oval.
    for f, (ex, ey, ez) in enumerate(eyes):
        for p in range(len(centre)):
            x, y, z = turned(turns, f, centre[p, 0] - ex, centre[p, 1] - ey, centre[p, 2] - ez)
            ball = 1.5 * (half[p, 0] + half[p, 1] + half[p, 2])
            if max(abs(x), abs(y)) > z * slopes[-1] + ball or z > farthest + ball:
                continue
            wide = high = deep = 0.0
            for k in range(3):
                u, v, w = turned(turns, f, axes[p, k, 0], axes[p, k, 1], axes[p, k, 2])
                own[k, 0], own[k, 1], own[k, 2], own[k, 3] = u, v, w, -(u * x + v * y + w * z)
                own[k, 4], own[k, 5] = half[p, k], oval[p, k]
                wide, high = wide + abs(u) * half[p, k], high + abs(v) * half[p, k]
                deep += abs(w) * half[p, k]
            near, far = max(z - deep, NEAREST), min(z + deep, farthest)
            left, right = _span(x, wide, near, far, focal, pixels)
            top, bottom = _span(y, high, near, far, focal, pixels)
            if near >= far or left >= right:
                continue
            (ux, vx, wx, ox, hx, qx), (uy, vy, wy, oy, hy, qy), (uz, vz, wz, oz, hz, qz) = own
            outside = qx * ox * ox + qy * oy * oy + qz * oz * oz - one
            for row in range(top, bottom):
                rx, ry, rz = vx * slopes[row] + wx, vy * slopes[row] + wy, vz * slopes[row] + wz
                for column in range(np.uint64(left), np.uint64(right)):  # Unsigned, it vectorises.
                    slope = slopes[column]
                    dx, dy, dz = ux * slope + rx, uy * slope + ry, uz * slope + rz
                    a = qx * dx * dx + qy * dy * dy + qz * dz * dz
                    b = qx * dx * ox + qy * dy * oy + qz * dz * oz
                    root = np.sqrt(max(b * b - a * outside, one - one))
                    ix, iy, iz, ia = one / dx, one / dy, one / dz, one / a
                    sx, sy, sz = hx * abs(ix), hy * abs(iy), hz * abs(iz)
                    enter = max(-ox * ix - sx, -oy * iy - sy, -oz * iz - sz, (-b - root) * ia)
                    leave = min(sx - ox * ix, sy - oy * iy, sz - oz * iz, (root - b) * ia)
                    old, before = depth[f, row, column], part[f, row, column]
                    hit = (enter > one - one) & (enter < leave) & (enter < old)
                    depth[f, row, column] = enter if hit else old
                    part[f, row, column] = np.int32(p) if hit else before
        for p in part[f].ravel():
            shown[p, f] = True
    return shown[:-1]


@kernel(error_model="numpy", inline="always")
def _shows(
    eyes: np.ndarray,
    turns: np.ndarray,
    focal: float,
    depth: np.ndarray,
    f: int,
    at: tuple[float, float, float],
    normal: tuple[float, float, float],
) -> bool:
    """Return whether a frame shows a point, which is lifted by as much as a pixel may hide."""
    x, y, z = at[0] - eyes[f, 0], at[1] - eyes[f, 1], at[2] - eyes[f, 2]
    facing, squared = -(x * normal[0] + y * normal[1] + z * normal[2]), x * x + y * y + z * z
    lift, middle = 0.008 + 0.7 / focal * turned(turns, f, x, y, z)[2], depth.shape[1] / 2
    u, v, w = turned(turns, f, x + lift * normal[0], y + lift * normal[1], z + lift * normal[2])
    row, column = focal / w * v, focal / w * u
    # Without branches, since they would be guessed wrong.
    seen = (facing * abs(facing) > LEAST_FACING**2 * squared) & (w > NEAREST)
    seen &= max(abs(row), abs(column)) < middle - 0.01
    row, column = (middle + row, middle + column) if seen else (0.0, 0.0)
    return seen & (w < depth[f, int(row), int(column)])


@kernel()
def _tiles(steps: np.ndarray, shown: np.ndarray) -> list[tuple[int, int, int, int]]:
    """Return the part, face, first row and first column of each tile of the parts that show."""
    return [
        (p, face, top, left)
        for p in range(len(steps))
        for face in range(6 * shown[p].any())
        for top in range(0, steps[p, (face + 1) % 3], TILE)
        for left in range(0, steps[p, (face + 2) % 3], TILE)
    ]


@kernel(error_model="numpy", fastmath=True)
def _sample(
    centre: np.ndarray,
    half: np.ndarray,
    radius: np.ndarray,
    axes: np.ndarray,
    taper: np.ndarray,
    kept: np.ndarray,
    rim: np.ndarray,
    eyes: np.ndarray,
    turns: np.ndarray,
    focal: float,
    depth: np.ndarray,
    shown: np.ndarray,
    spacing: float,
    draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's position, normal and edge, (7, N), and its part and frame, (2, N)."""
    steps = np.ceil(2 * half / spacing).astype(np.int64)
    most = 2 * (steps[:, 0] * steps[:, 1] + steps[:, 2] * (steps[:, 0] + steps[:, 1])).sum()
    values, ids = np.empty((7, most), np.float32), np.empty((2, most), np.int64)
    point, outward, facing = np.empty(3), np.empty(3), np.empty(len(eyes), np.int64)
    field = depth.shape[1] / 2 / focal
    count = drawn = 0
    for p, face, top, left in _tiles(steps, shown):
        w, u, v, sign = face % 3, (face + 1) % 3, (face + 2) % 3, 1 - 2 * (face // 3)
        du, dv = 2 * half[p, u] / steps[p, u], 2 * half[p, v] / steps[p, v]
        rows, columns = min(TILE, steps[p, u] - top), min(TILE, steps[p, v] - left)
        point[u], point[v] = (
            (top + rows / 2) * du - half[p, u],
            (left + columns / 2) * dv - half[p, v],
        )
        point[w] = sign * half[p, w]
        x, y, z = unturned(axes, p, point[0], point[1], point[2])
        reach = 0.8 * np.hypot(rows * du, columns * dv) + radius[p, w] + abs(taper[p]) * half[p, 0]
        frames = 0
        for f in range(len(eyes)):
            if shown[p, f]:
                a, b, c = (
                    x + centre[p, 0] - eyes[f, 0],
                    y + centre[p, 1] - eyes[f, 1],
                    z + centre[p, 2] - eyes[f, 2],
                )
                # Rounded edges show from behind too.
                turned_to = (
                    sign * (axes[p, w, 0] * a + axes[p, w, 1] * b + axes[p, w, 2] * c)
                    < 20 * radius[p, w]
                )
                a, b, c = turned(turns, f, a, b, c)
                facing[frames] = f
                frames += turned_to & (max(abs(a), abs(b)) < field * c + reach)
        share = du * dv / spacing**2  # Thin parts get no extra density.
        for i in range(top, top + rows * (frames > 0)):
            for j in range(left, left + columns):
                drawn = drawn + 3 if drawn + 6 < len(draws) else 0
                a = (i + 0.1 + 0.8 * draws[drawn + 1]) * du - half[p, u]
                b = (j + 0.1 + 0.8 * draws[drawn + 2]) * dv - half[p, v]
                inset = min(half[p, u] - abs(a), half[p, v] - abs(b))
                if draws[drawn] > (share if inset < rim[p] else share * kept[p]):
                    continue
                point[u], point[v], point[w] = a, b, sign * half[p, w]
                outward[u], outward[v], outward[w] = 0, 0, sign
                if inset < max(radius[p, u], radius[p, v]):
                    round_off(point, outward, half, radius, p)
                    if sign * outward[w] < 0.5:  # Another face covers this spot.
                        continue
                width = 1 - (abs(taper[p]) - taper[p] * point[2] / half[p, 2]) / 2
                x, y, z = unturned(axes, p, width * point[0], width * point[1], point[2])
                at = centre[p, 0] + x, centre[p, 1] + y, centre[p, 2] + z
                normal = unturned(axes, p, outward[0], outward[1], outward[2])
                for index in range(frames):
                    if _shows(eyes, turns, focal, depth, facing[index], at, normal):
                        for k in range(3):
                            values[k, count], values[3 + k, count] = at[k], normal[k]
                        values[6, count] = max(1 - inset / (2 * rim[p] + 1e-6), 0)
                        ids[0, count], ids[1, count] = p, facing[index]
                        count += 1
                        break
    return values[:, :count], ids[:, :count]


@kernel(error_model="numpy", fastmath=True)
def _parts_at(
    xyz: np.ndarray,
    own: np.ndarray,
    frame: np.ndarray,
    eyes: np.ndarray,
    turns: np.ndarray,
    focal: float,
    part: np.ndarray,
) -> np.ndarray:
    found, middle = own.copy(), part.shape[1] / 2
    for i, f in enumerate(frame):
        x, y, z = xyz[0, i] - eyes[f, 0], xyz[1, i] - eyes[f, 1], xyz[2, i] - eyes[f, 2]
        u, v, w = turned(turns, f, x, y, z)
        if max(abs(u), abs(v)) * focal < (middle - 0.01) * w:
            there = part[f, int(middle + focal * v / w), int(middle + focal * u / w)]
            if there >= 0:
                found[i] = there
    return found
