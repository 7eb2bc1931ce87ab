"""Which superpoints touch, and how each looks beside its neighbours.

The points of one superpoint in one cell count as one patch, so that density matters little. No
value changes with a turn about z or a mirroring, but for the rounding to cells and rays.
"""

from typing import NamedTuple

import numpy as np

from msta3d.kernels.jit import kernel

CELL = 0.07  # Metres.
REACH = 1.7 * CELL  # Superpoints touch if patches in neighbouring cells are closer than this.
SIDE = 256  # Cells along x and y after which a table repeats. Along z, a quarter as many.
MOST_PAIRS = 32  # For each superpoint, on average. Surfaces have about 4; noise loses the rest.
NODE_VALUES, EDGE_VALUES = 18, 29
RAYS, RAY_STEPS = 32, 16
STEP, HEAD_ROOM = 0.1, 2.2  # Metres: along a ray, and the height that a scanner reaches.
_turns, _rises = np.arange(RAYS) * np.pi * (3 - 5**0.5), (2 * np.arange(RAYS) + 1) / RAYS - 1
DIRECTIONS = np.c_[np.c_[np.cos(_turns), np.sin(_turns)] * np.sqrt(1 - _rises**2)[:, None], _rises]


class SuperpointGraph(NamedTuple):
    """S superpoints and the E pairs that touch, each pair seen from both of its sides.

    Attributes:
        nodes: Colour, size, slope and the free space on either side, (S, NODE_VALUES) float32.
        pairs: The superpoints of each pair, (2, E, 2) int64, the one that sees it first.
        edges: Its contrast, border, bend and step, (2, E, EDGE_VALUES) float32.
    """

    nodes: np.ndarray
    pairs: np.ndarray
    edges: np.ndarray


def superpoint_graph(points: np.ndarray, ids: np.ndarray, size: int) -> SuperpointGraph:
    """Describe one upright scene.

    Args:
        points: Positions in metres and colours from -1 to 1, (N, 6) or wider, float32.
        ids: Each point's superpoint, (N,), with all of [0, size) in use.
        size: S.
    """
    values = np.ascontiguousarray(points[:, :6])  # Each layout would be compiled anew.
    patches, owner, cells, earlier, latest = _gather(values, ids)
    means, spread, bounds, counts = _moments(patches, owner, size)
    variances, axes = np.linalg.eigh(spread + np.diag([0, 0, 1e-6]))
    normals = np.ascontiguousarray(axes[..., 0])
    free = _orient(patches, means, normals, np.quantile(patches[:, 2], 0.02) + HEAD_ROOM)
    pairs, borders = _borders(patches, owner, cells, earlier, latest, size)
    # The constants here and in `_describe_pairs` bring usual values near 0, with a spread near 1.
    extents = np.log(np.sqrt(variances.clip(0)) + np.array([0.002, 0.01, 0.01]))
    extents += 4.5, 2.7, 2.1
    around = np.bincount(pairs[:, 0], borders[:, 0], size) + 1
    nodes = np.column_stack([
        means[:, 3] + 1, means[:, 4:6], np.sqrt(means[:, 6:8]) * 4, extents, np.log(counts) - 2.5,
        np.log(around / np.sqrt(counts)) - 3, normals[:, 2], abs(normals[:, 2]), abs(axes[:, 2, 2]),
        4 * (bounds - means[:, 2:3]), free, free[:, 0] - free[:, 1],
    ])  # fmt: skip
    edges = _describe_pairs(pairs, borders, means, normals, around).reshape(2, -1, EDGE_VALUES)
    return SuperpointGraph(nodes.astype(np.float32), pairs.reshape(2, -1, 2), edges)


@kernel(inline="always")
def _slot(x: int, y: int, z: int) -> int:
    """Return a cell's place in a table that repeats in space."""
    return ((x & SIDE - 1) * SIDE + (y & SIDE - 1)) * (SIDE // 4) + (z & SIDE // 4 - 1)


@kernel(error_model="numpy")
def _gather(points: np.ndarray, ids: np.ndarray) -> tuple:
    """Average the points of each superpoint in each cell to M patches.

    Returns:
        Their positions, log brightness and two hues, (M, 6); their superpoints, (M,); and their
        cells, in the first M rows of (N, 3). Then the chain of the patches in each `_slot`, counted
        from 1 with 0 for none: the one before each patch, and the last of each slot.
    """
    latest, earlier = np.zeros(SIDE**3 // 4, np.int32), np.empty(len(ids), np.int32)
    sums, owner = np.zeros((len(ids), 7), np.float32), np.empty(len(ids), np.int64)
    cells, count = np.empty((len(ids), 3), np.int64), 0
    for i, own in enumerate(ids):
        x, y = int(np.floor(points[i, 0] / CELL)), int(np.floor(points[i, 1] / CELL))
        z = int(np.floor(points[i, 2] / CELL))
        slot = _slot(x, y, z)
        row = latest[slot] - 1
        while row >= 0:
            if owner[row] == own and (cells[row, 0], cells[row, 1], cells[row, 2]) == (x, y, z):
                break
            row = earlier[row] - 1
        if row < 0:
            row, count = count, count + 1
            owner[row], earlier[row], latest[slot] = own, latest[slot], count
            cells[row, 0], cells[row, 1], cells[row, 2] = x, y, z
        for column in range(6):
            sums[row, column] += points[i, column]
        sums[row, 6] += 1
    patches = sums[:count, :6] / sums[:count, 6:]
    for row in range(count):
        r, g, b = patches[row, 3], patches[row, 4], patches[row, 5]
        light = max((r + g + b) / 6 + 0.6, 0.1)  # Shade multiplies all three, and leaves the hues.
        patches[row, 3] = 1.5 * np.log(light)
        patches[row, 4], patches[row, 5] = 2 * (r - g) / light, (r + g - 2 * b) / light
    return patches, owner[:count], cells, earlier, latest


@kernel(error_model="numpy")
def _moments(patches: np.ndarray, owner: np.ndarray, size: int) -> tuple:
    """Sum up the patches, (M, 6), of each of S superpoints.

    Returns:
        Their mean and their variances of brightness and hue, (S, 8); the covariance of their
        positions, (S, 3, 3); their least and greatest z, (S, 2); and their number, (S,).
    """
    means, spread, counts = np.zeros((size, 8)), np.zeros((size, 3, 3)), np.zeros(size)
    bounds = np.empty((size, 2))
    bounds[:, 0], bounds[:, 1] = np.inf, -np.inf
    for row, own in enumerate(owner):
        counts[own] += 1
        bounds[own, 0] = min(bounds[own, 0], patches[row, 2])
        bounds[own, 1] = max(bounds[own, 1], patches[row, 2])
        for a in range(6):
            means[own, a] += patches[row, a]
    means /= counts.reshape(-1, 1)
    for row, own in enumerate(owner):
        for a in range(3):
            means[own, 6 + (a > 0)] += (patches[row, 3 + a] - means[own, 3 + a]) ** 2 / counts[own]
            off = (patches[row, a] - means[own, a]) / counts[own]
            for b in range(3):
                spread[own, a, b] += off * (patches[row, b] - means[own, b])
    return means, spread, bounds, counts


@kernel(error_model="numpy")
def _orient(patches: np.ndarray, means: np.ndarray, normals: np.ndarray, top: float) -> np.ndarray:
    """Turn the normals, (S, 3), to the side on which a scanner had more room.

    Room is the length of rays that pass above scanned surface and below the height `top`.

    Returns:
        The room in front of each superpoint and behind it, (S, 2).
    """
    solid, ground = np.zeros(SIDE**3 // 4, np.bool_), np.full((SIDE, SIDE), np.inf, np.float32)
    for row in range(len(patches)):
        x, y = int(np.floor(patches[row, 0] / STEP)), int(np.floor(patches[row, 1] / STEP))
        x, y, z = x & SIDE - 1, y & SIDE - 1, patches[row, 2]
        ground[x, y] = min(ground[x, y], z)
        # No ray that counts comes from higher up, where a hall's roof would repeat in the room.
        if z < top + (RAY_STEPS + 2) * STEP:
            solid[_slot(x, y, int(np.floor(z / STEP)))] = True
    free = np.zeros((len(means), 2))
    for s in range(len(means)):
        nx, ny, nz = normals[s, 0], normals[s, 1], normals[s, 2]
        for dx, dy, dz in DIRECTIONS:
            facing = dx * nx + dy * ny + dz * nz
            lift = 0.7 * np.sign(facing)  # In steps, to clear the cells of its own surface.
            for k in range(1, RAY_STEPS + 1):
                x = int(np.floor(means[s, 0] / STEP + lift * nx + k * dx))
                y = int(np.floor(means[s, 1] / STEP + lift * ny + k * dy))
                z = means[s, 2] / STEP + lift * nz + k * dz
                if k > 1 and solid[_slot(x, y, int(np.floor(z)))]:
                    break
                if ground[x & SIDE - 1, y & SIDE - 1] < z * STEP < top:
                    free[s, int(facing < 0)] += abs(facing) * 8 / (RAYS * RAY_STEPS)
        if free[s, 1] > free[s, 0]:
            free[s, 0], free[s, 1] = free[s, 1], free[s, 0]
            normals[s] *= -1
    return free


@kernel(error_model="numpy")
def _borders(
    patches: np.ndarray,
    owner: np.ndarray,
    cells: np.ndarray,
    earlier: np.ndarray,
    latest: np.ndarray,
    size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the E pairs of superpoints that touch, from what `_gather` gives.

    Returns:
        The pairs and then the same reversed, (2 E, 2); and their borders, (2 E, 8): a length, the
        first one's mean patch along it, and the least gap.
    """
    pairs, sums = np.empty((MOST_PAIRS * size, 2), np.int64), np.zeros((MOST_PAIRS * size, 2, 8))
    known, count = np.full(size, -1), 0
    for a in np.argsort(owner, kind="mergesort"):
        for near in range(27):
            x, y, z = near // 9 - 1, near // 3 % 3 - 1, near % 3 - 1
            b = latest[_slot(cells[a, 0] + x, cells[a, 1] + y, cells[a, 2] + z)] - 1
            while b >= 0:
                if owner[b] > owner[a]:
                    gap = 0.0
                    for axis in range(3):
                        gap += (patches[a, axis] - patches[b, axis]) ** 2
                    edge, weight = known[owner[b]], 1 - gap / REACH**2
                    new = edge < 0 or pairs[edge, 0] != owner[a]
                    if weight > 0 and not (new and count == len(pairs)):
                        if new:
                            edge = known[owner[b]] = count
                            pairs[edge, 0], pairs[edge, 1] = owner[a], owner[b]
                            sums[edge, :, 7], count = np.inf, count + 1
                        for side, row in enumerate((a, b)):
                            sums[edge, side, 0] += weight
                            sums[edge, side, 7] = min(sums[edge, side, 7], np.sqrt(gap))
                            for column in range(6):
                                sums[edge, side, 1 + column] += weight * patches[row, column]
                b = earlier[b] - 1
    borders = np.concatenate((sums[:count, 0], sums[:count, 1]))
    borders[:, 1:7] /= borders[:, :1]
    return np.concatenate((pairs[:count], pairs[:count, ::-1])), borders


@kernel(error_model="numpy")
def _describe_pairs(
    pairs: np.ndarray,
    borders: np.ndarray,
    means: np.ndarray,
    normals: np.ndarray,
    around: np.ndarray,
) -> np.ndarray:
    """Return the values of what `_borders` gives, (2 E, EDGE_VALUES).

    A row has 13 values of the pair, 8 as its first superpoint sees the second, and 8 the other
    way. `rise` is how far the other lies in front: over 0 at a concave edge, under 0 at a convex.
    """
    edges, half = np.empty((len(pairs), EDGE_VALUES), np.float32), len(pairs) // 2
    for e in range(len(pairs)):
        a, b, back = pairs[e, 0], pairs[e, 1], (e + half) % len(pairs)
        distance = contrast = near_contrast = bend = rise = step = reach = 0.0
        for k in range(3):
            apart, hue = means[b, k] - means[a, k], means[b, 3 + k] - means[a, 3 + k]
            distance, contrast = distance + apart**2, contrast + hue**2
            near_contrast += (borders[back, 4 + k] - borders[e, 4 + k]) ** 2
            bend, rise = bend + normals[a, k] * normals[b, k], rise + normals[a, k] * apart
            step += normals[a, k] * (borders[back, 1 + k] - means[a, k])
            reach += (borders[e, 1 + k] - means[a, k]) ** 2
        distance, light = np.sqrt(distance) + 1e-3, means[b, 3] - means[a, 3]
        up, length = means[b, 2] - means[a, 2], borders[e, 0]
        shared = (
            np.log(length + 0.3) / 2, 30 * borders[e, 7] - 1.5, np.log(distance + 0.05) + 1.2,
            bend, abs(bend), up / distance, _soft(up / 0.1), _soft(light / 0.2),
            _soft(np.sqrt(contrast) / 0.2), _soft(np.sqrt(near_contrast) / 0.1),
            _soft(np.sqrt(max(contrast - light**2, 0.0)) / 0.1),
            _soft((borders[back, 3] - borders[e, 3]) / 0.02),
            _soft((borders[back, 4] - borders[e, 4]) / 0.1),
        )  # fmt: skip
        own = (
            3 * np.sqrt(length / around[a]), rise / distance, _soft(rise / 0.02),
            _soft(step / 0.01), _soft(abs(rise) / 0.02),
            _soft((borders[e, 3] - means[a, 2]) / 0.05), _soft(np.sqrt(reach) / 0.1), normals[a, 2],
        )  # fmt: skip
        for k, value in enumerate(shared):
            edges[e, k] = value
        for k, value in enumerate(own):
            edges[e, 13 + k] = edges[back, 21 + k] = value
    return edges


@kernel(inline="always")
def _soft(x: float) -> float:
    """Grow as x near 0, and never past 3."""
    return x / (1 + abs(x) / 3)
