"""What a depth camera makes of a room: points that it sees, with holes, noise and smoothing."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from msta3d.kernels.jit import kernel
from msta3d.synthetic.core.shapes import Solids, smooth_noise

SECTORS = 96  # Around each viewpoint; a ray is tested only against the parts in its sector.
NEAREST, FARTHEST = 0.4, 4.0
LEAST_FACING = 0.15  # Cosine of the flattest angle at which a surface still returns depth.


class Surface(NamedTuple):
    """Points with their (N, 3) positions, (N, 3) unit normals and (N,) indices of parts."""

    xyz: np.ndarray
    normal: np.ndarray
    part: np.ndarray

    def select(self, rows: np.ndarray) -> "Surface":
        """Return the points at the given indices."""
        return Surface(*(values.take(rows, 0) for values in self))


def scan_surfaces(rng: Generator, solids: Solids, eyes: np.ndarray, count: int) -> Surface:
    """Return about `count` evenly spaced points seen from (E, 3) viewpoints, in random order."""
    top, ragged, holes = rng.uniform((2.05, 0.05, 1.6), (2.5, 0.2, 2.4))
    field_seed = rng.integers(2**63)

    def capture(spacing: float) -> Surface:
        surface = sample(rng, solids, eyes, spacing)
        field = np.random.default_rng(field_seed)  # The same gaps at every spacing.
        keep = surface.xyz[:, 2] < top + ragged * smooth_noise(field, surface.xyz * (1, 1, 0), 1.5)
        keep &= smooth_noise(field, surface.xyz, 0.8) < holes
        surface = surface.select(np.flatnonzero(keep))
        return surface.select(np.flatnonzero(visible(surface, solids, eyes)))

    # A sparse pass measures the visible area.
    surface = capture(0.15 * np.sqrt(len(capture(0.15).xyz) / count))
    return ripple(rng, surface.select(rng.permutation(len(surface.xyz))), solids)


def sample(rng: Generator, solids: Solids, eyes: np.ndarray, spacing: float) -> Surface:
    """Return evenly spaced points on the faces that are turned to any of (E, 3) viewpoints."""
    noise = rng.random(2**14)
    return Surface(
        *_sample(solids.centre, solids.half, solids.radius, solids.axes, eyes, spacing, noise)
    )


def ripple(rng: Generator, surface: Surface, solids: Solids) -> Surface:
    """Move the points, in place, by the waves and lumps of their parts."""
    xyz, normal, part = surface
    across = solids.axes[:, 1].take(part, 0)
    x = np.einsum("ij,ij->i", xyz - solids.centre.take(part, 0), solids.axes[:, 0].take(part, 0))
    amplitude, wavelength = solids.wave.take(part, 0).T
    xyz += across * (amplitude * np.cos((2 * np.pi * x / wavelength).astype(np.float32)))[:, None]
    xyz += normal * ((solids.lumps[part] + 0.002) * smooth_noise(rng, xyz, 0.35))[:, None]
    return Surface(xyz, normal, part)


def visible(surface: Surface, solids: Solids, eyes: np.ndarray) -> np.ndarray:
    """Return which points face one of (E, 3) viewpoints in range, with nothing between, (N,).

    A rounded part casts the shadow of the box inscribed in it.
    """
    return _visible(*surface, solids.centre, solids.half - 0.3 * solids.radius, solids.axes, eyes)


def reconstruct(rng: Generator, surface: Surface, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add depth noise, smooth across objects as meshing does, and bend the room as drift does.

    Returns:
        Positions and colours, each (N, 3) float.
    """
    noise = rng.normal(0, rng.uniform(0.002, 0.007), (len(rgb), 1))
    values = smooth(np.hstack([surface.xyz + noise * surface.normal, rgb]), rng.uniform(0.05, 0.07))
    drift = np.stack([smooth_noise(rng, surface.xyz, 4) for _ in range(3)], 1)
    return values[:, :3] + rng.uniform(0.002, 0.008) * drift, values[:, 3:]


@kernel()
def smooth(values: np.ndarray, radius: float) -> np.ndarray:
    """Average (N, C) rows, which start with xyz, by weights 1 - (distance / radius) ** 2."""
    cells = np.empty((len(values), 3), np.int64)
    for axis in range(3):
        cells[:, axis] = (values[:, axis] - values[:, axis].min()) / radius + 1
    ny, nz = cells[:, 1].max() + 2, cells[:, 2].max() + 2
    keys = (cells[:, 0] * ny + cells[:, 1]) * nz + cells[:, 2]
    starts = np.zeros((cells[:, 0].max() + 2) * ny * nz + 1, np.int32)
    for key in keys:
        starts[key] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    order = np.empty(len(values), np.int64)
    for i, key in enumerate(keys):
        starts[key] -= 1
        order[starts[key]] = i
    rows, result = values[order], np.zeros_like(values)
    for i, row in enumerate(order):
        total = 0.0
        for column in range(9):
            key = keys[row] + ((column // 3 - 1) * ny + column % 3 - 1) * nz
            for j in range(starts[key - 1], starts[key + 2]):
                weight = radius**2
                for axis in range(3):
                    weight -= (rows[i, axis] - rows[j, axis]) ** 2
                if weight > 0:
                    total += weight
                    for channel in range(values.shape[1]):
                        result[row, channel] += weight * rows[j, channel]
        for channel in range(values.shape[1]):
            result[row, channel] /= total
    return result


@kernel(inline="always")
def _along(axes: np.ndarray, part: int, axis: int, x: float, y: float, z: float) -> float:
    return axes[part, axis, 0] * x + axes[part, axis, 1] * y + axes[part, axis, 2] * z


@kernel(inline="always")
def round_off(
    point: np.ndarray, outward: np.ndarray, half: np.ndarray, radius: np.ndarray, p: int
) -> None:
    """Move a point of box `p` onto the rounded part, in place, and write its normal to `outward`.

    The part is a core, rounded by what each radius exceeds the least, swept by a ball of the least.
    """
    ball, excess, length = min(radius[p, 0], radius[p, 1], radius[p, 2]), 0.0, 0.0
    for k in range(3):
        flat = half[p, k] - radius[p, k]
        outward[k] = point[k] - min(max(point[k], -flat), flat)
        if radius[p, k] > ball:
            excess += (outward[k] / (radius[p, k] - ball)) ** 2
    for k in range(3):
        if radius[p, k] > ball:
            outward[k] *= 1 - 1 / np.sqrt(max(excess, 1.0))
        length += outward[k] ** 2
    for k in range(3):
        point[k] -= outward[k]
        outward[k] /= np.sqrt(length)
        point[k] += ball * outward[k]


@kernel()
def _sample(
    centre: np.ndarray,
    half: np.ndarray,
    radius: np.ndarray,
    axes: np.ndarray,
    eyes: np.ndarray,
    spacing: float,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay a jittered grid on each face that a viewpoint may see, and round it onto its part."""
    steps = np.ceil(2 * half / spacing).astype(np.int64)
    most = 2 * (steps[:, 0] * steps[:, 1] + steps[:, 2] * (steps[:, 0] + steps[:, 1])).sum()
    xyz, normal, parts = np.empty((most, 3)), np.empty((most, 3)), np.empty(most, np.int64)
    point, outward = np.empty(3), np.empty(3)
    count = drawn = 0
    for p in range(len(centre)):
        for face in range(6):
            w, u, v, sign = face % 3, (face + 1) % 3, (face + 2) % 3, 1 - 2 * (face // 3)
            reach = -np.inf
            for x, y, z in eyes:
                offset = _along(axes, p, w, x - centre[p, 0], y - centre[p, 1], z - centre[p, 2])
                reach = max(reach, sign * offset)
            if reach < half[p, w] - 20 * radius[p, w]:  # Rounded edges show from behind too.
                continue
            du, dv = 2 * half[p, u] / steps[p, u], 2 * half[p, v] / steps[p, v]
            for i in range(steps[p, u]):
                for j in range(steps[p, v]):
                    drawn = drawn + 3 if drawn + 6 < len(noise) else 0
                    if noise[drawn] * spacing**2 > du * dv:  # Thin parts get no extra density.
                        continue
                    point[w] = sign * half[p, w]
                    point[u] = (i + 0.15 + 0.7 * noise[drawn + 1]) * du - half[p, u]
                    point[v] = (j + 0.15 + 0.7 * noise[drawn + 2]) * dv - half[p, v]
                    round_off(point, outward, half, radius, p)
                    if sign * outward[w] < 0.5:  # Another face covers this spot.
                        continue
                    for k in range(3):
                        xyz[count, k], normal[count, k] = centre[p, k], 0
                        for own in range(3):
                            xyz[count, k] += point[own] * axes[p, own, k]
                            normal[count, k] += outward[own] * axes[p, own, k]
                    parts[count] = p
                    count += 1
    return xyz[:count], normal[:count], parts[:count]


@kernel(error_model="numpy")
def _visible(
    xyz: np.ndarray,
    normal: np.ndarray,
    part: np.ndarray,
    centre: np.ndarray,
    half: np.ndarray,
    axes: np.ndarray,
    eyes: np.ndarray,
) -> np.ndarray:
    seen = np.zeros(len(xyz), np.bool_)
    members, origin = np.empty((SECTORS, len(centre)), np.int64), np.empty_like(centre)
    per_radian = SECTORS / (2 * np.pi)
    for ex, ey, ez in eyes:
        sizes = np.zeros(SECTORS, np.int64)
        for p in range(len(centre)):
            cx, cy, cz = centre[p, 0] - ex, centre[p, 1] - ey, centre[p, 2] - ez
            for k in range(3):
                origin[p, k] = -_along(axes, p, k, cx, cy, cz)
            low = high = 0.0
            for corner in range(8):
                x, y = cx, cy
                for k in range(3):
                    step = half[p, k] if corner >> k & 1 else -half[p, k]
                    x, y = x + step * axes[p, k, 0], y + step * axes[p, k, 1]
                angle = np.arctan2(cx * y - cy * x, cx * x + cy * y)
                low, high = min(low, angle), max(high, angle)
            middle = np.arctan2(cy, cx) + 2 * np.pi
            first, last = int((middle + low) * per_radian), int((middle + high) * per_radian)
            if high - low > 3:  # The part lies around the viewpoint, like the floor.
                first, last = 0, SECTORS - 1
            for index in range(first, last + 1):
                members[index % SECTORS, sizes[index % SECTORS]] = p
                sizes[index % SECTORS] += 1

        blocker = 0  # Neighbours are mostly hidden by the same part, so that one is tried first.
        for i in range(len(xyz)):
            if seen[i]:
                continue
            x, y, z = xyz[i, 0] - ex, xyz[i, 1] - ey, xyz[i, 2] - ez
            distance = np.sqrt(x * x + y * y + z * z)
            facing = -(x * normal[i, 0] + y * normal[i, 1] + z * normal[i, 2])
            if facing < LEAST_FACING * distance or not NEAREST < distance < FARTHEST:
                continue
            if blocker != part[i] and _crosses(origin, half, axes, blocker, x, y, z):
                continue
            sector = int((np.arctan2(y, x) + 2 * np.pi) * per_radian) % SECTORS
            seen[i] = True
            for index in range(sizes[sector]):
                p = members[sector, index]
                if p != part[i] and _crosses(origin, half, axes, p, x, y, z):
                    seen[i], blocker = False, p
                    break
    return seen


@kernel(error_model="numpy", inline="always")
def _crosses(
    origin: np.ndarray, half: np.ndarray, axes: np.ndarray, p: int, x: float, y: float, z: float
) -> bool:
    """Return whether the segment from the viewpoint along (x, y, z) meets box `p`."""
    enter, leave = 0.0, 1.0
    for k in range(3):
        inverse = 1 / _along(axes, p, k, x, y, z)
        a, b = (-half[p, k] - origin[p, k]) * inverse, (half[p, k] - origin[p, k]) * inverse
        enter, leave = max(enter, min(a, b)), min(leave, max(a, b))
    return enter < leave
