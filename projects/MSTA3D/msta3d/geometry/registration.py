"""Laying one upright scan of a room on another. Lengths are in metres."""

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_matrix
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from msta3d.geometry.floors import find_floors
from msta3d.geometry.thinning import group_means, number_cells
from msta3d.structures.frame import move, turn_up

CELL = 0.06  # Scans are thinned to this, so that their densities do not count.
NEAR = 0.1
MIN_OVERLAP = 0.6
LOW_OVERLAP, MIN_CORRELATION = 0.35, 0.6  # That will do too, if the colours agree so well.
SURE_OVERLAP = 0.85  # A guess that reaches this needs no search.
SLICES = (0.6, 1.1)  # Heights at which the floor plans are cut.
STIFFNESS = 1.0  # Drift changes over no less than so many metres.
BEND_SAMPLE, PER_NODE, NODES = 4000, 25, 16  # Points that measure it; nodes that move a point.
MIN_FLOOR, MAX_SLOPE = 15, 0.25  # Fewer cells, or a steeper plane, are no floor.
TURNS, CANDIDATES, SAMPLE, MIN_POINTS = 120, 4, 1500, 200


class Outline:
    """What tells a room from others: its points without floor and ceiling, evenly thinned.

    Args:
        xyz: Positions with z up, (N, 3).
        colours: Theirs, on any scale, (N, 3), if they are to count.

    Attributes:
        level: The transform that lays the middle of its floor on the origin, untilted, (4, 4). Of
            several floors, that is the lowest large one.
        heights: How far each of the N points lies above the floor under it, (N,).
    """

    def __init__(self, xyz: np.ndarray, colours: np.ndarray | None = None) -> None:
        cells = number_cells(xyz, CELL)
        means = group_means(xyz.astype(float), cells)
        storey, floor = find_floors(means)
        sizes = np.bincount(storey[storey >= 0], minlength=1)
        main = storey == (3 * sizes >= sizes.max()).argmax()
        raised = np.outer(floor - np.median(floor[main]), (0, 0, 1))
        self.level = _level((means - raised)[main])
        self.heights = move(xyz - raised[cells], self.level)[:, 2]
        flat = move(means - raised, self.level)
        kept = (flat[:, 2] > 0.15) & (flat[:, 2] < np.percentile(flat[:, 2], 99) - 0.15)
        self.xyz, self.flat = means[kept], flat[kept]
        self.colours = 0 * self.xyz if colours is None else group_means(colours, cells)[kept]
        self.sample = np.random.default_rng(0).permutation(self.xyz)[:SAMPLE]
        self.tree = KDTree(self.xyz)

    def near(self, xyz: np.ndarray, radius: float) -> np.ndarray:
        """Tell which points, (M, 3), lie within `radius` of this outline, (M,)."""
        return self.tree.query(xyz, distance_upper_bound=radius)[0] < radius


def _level(xyz: np.ndarray) -> np.ndarray:
    """Fit a plane to the lowest points of a grid, leaving out those that lie above it."""
    middle, order = np.median(xyz, 0), np.argsort(xyz[:, 2])
    cells = number_cells(xyz[order] * (1, 1, 0), 0.3)
    low = xyz[order[np.unique(cells, return_index=True)[1]]] - middle
    inputs = np.c_[low[:, :2], np.ones(len(low))]
    flat = plane = np.array([0, 0, np.percentile(xyz[:, 2], 1) - middle[2]])
    for slack in (0.3, 0.2, 0.12, 0.08, 0.05):
        near = np.abs(low[:, 2] - inputs @ plane) < slack
        plane = np.linalg.lstsq(inputs[near], low[near, 2], rcond=None)[0]
    if near.sum() < MIN_FLOOR or np.hypot(*plane[:2]) > MAX_SLOPE:
        plane = flat
    matrix, up = np.eye(4), np.append(-plane[:2], 1)
    matrix[:3, :3] = turn_up(up / np.linalg.norm(up))
    matrix[:3, 3] = -matrix[:3, :3] @ (middle + np.array([0, 0, plane[2]]))
    return matrix


def register(
    source: Outline, target: Outline, guess: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """Find the rigid transform from `source` to `target`.

    Floor plans at every turn about z give the start, and trimesh's ICP refines it.

    Args:
        source: The scan to move.
        target: The scan that stays.
        guess: The transform if both files have one frame, (4, 4). It is kept unless another is
            clearly better.

    Returns:
        The transform (4, 4), or None if the scans do not fit; and the overlap that was reached:
        the greater of the shares of each outline that lie on the other.
    """
    if min(len(source.xyz), len(target.xyz)) < MIN_POINTS:
        return None, 0.0

    def overlap(matrix: np.ndarray, radius: float = NEAR) -> float:
        forth = target.near(move(source.sample, matrix), radius)
        back = source.near(move(target.sample, np.linalg.inv(matrix)), radius)
        return float(max(forth.mean(), back.mean()))

    starts = [guess] if overlap(guess) > SURE_OVERLAP else [guess, *_search(source, target)]
    best = _refine(source, target, max(starts, key=lambda start: overlap(start, 1.5 * NEAR)))
    if overlap(best, NEAR / 2) < overlap(guess, NEAR / 2) + 0.02:
        best = guess
    least = LOW_OVERLAP if _colours_agree(source, target, best) else MIN_OVERLAP
    return best if (share := overlap(best)) >= least else None, share


def _colours_agree(source: Outline, target: Outline, matrix: np.ndarray) -> bool:
    """Any two rooms share some walls, but only two scans of one have their colours in common."""
    gaps, rows = target.tree.query(move(source.xyz, matrix), distance_upper_bound=NEAR)
    if (near := gaps < NEAR).sum() < MIN_POINTS:
        return False
    ours, theirs = (c - c.mean(0) for c in (source.colours[near], target.colours[rows[near]]))
    return bool(
        (ours * theirs).sum()
        > MIN_CORRELATION * np.sqrt((ours**2).sum() * (theirs**2).sum()) + 1e-3
    )


def bend(xyz: np.ndarray, target: KDTree) -> np.ndarray:
    """Take out the slow drift that remains between two scans once one is laid on the other.

    Args:
        xyz: Points, (N, 3), which are moved by a smooth field.
        target: The other scan.
    """
    places = group_means(xyz, number_cells(xyz, STIFFNESS))
    nodes = KDTree(places)
    sample = np.random.default_rng(0).permutation(xyz)[: max(BEND_SAMPLE, PER_NODE * nodes.n)]

    def weights(points: np.ndarray) -> csr_matrix:
        gaps, near = nodes.query(points, range(1, min(NODES, nodes.n) + 1))
        closeness = np.exp(-((gaps / STIFFNESS) ** 2)) + 1e-12
        closeness /= closeness.sum(1, keepdims=True)
        starts = np.arange(len(points) + 1) * near.shape[1]
        return csr_matrix((closeness.ravel(), near.ravel(), starts), (len(points), nodes.n))

    # Only gaps across a surface count. Along it, the edge of a partial scan would draw points in.
    patches = xyz[KDTree(xyz, balanced_tree=False).query(sample, 16)[1]]
    patches -= patches.mean(1, keepdims=True)
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][..., 0]
    across = (normals[:, :, None] * normals[:, None]).reshape(-1, 9)
    shares, shifts = weights(sample), np.zeros_like(places)
    for radius in np.linspace(2.5 * NEAR, NEAR, 6):
        moved = sample + shares @ shifts
        gaps, rows = target.query(moved, distance_upper_bound=radius)
        near = gaps < np.inf
        depths = ((target.data[rows[near]] - moved[near]) * normals[near]).sum(1, keepdims=True)
        pull, hold = (shares[near].T @ v for v in (depths * normals[near], across[near]))
        stiffness = 0.1 * (near @ shares)[:, None, None] + 2
        shifts += np.linalg.solve(hold.reshape(-1, 3, 3) + stiffness * np.eye(3), pull[..., None])[
            ..., 0
        ]
    cells = number_cells(xyz, STIFFNESS / 8)
    return xyz + (weights(group_means(xyz, cells)) @ shifts)[cells]


def _search(source: Outline, target: Outline) -> list[np.ndarray]:
    """Return the transforms at which the floor plans agree best."""
    moving, fixed = source.flat, target.flat
    reach = 2 * sum(np.percentile(np.hypot(*xyz[:, :2].T), 99) for xyz in (moving, fixed))
    cell = max(0.12, reach / 256)
    side = fft.next_fast_len(int(reach / cell) + 1)

    def plans(xyz: np.ndarray) -> np.ndarray:
        grid = np.zeros((len(SLICES) + 1, side, side), np.float32)
        x, y = np.floor(xyz[:, :2] / cell).astype(int).T % side
        grid[np.searchsorted(SLICES, xyz[:, 2]), x, y] = 1
        return grid

    wanted = fft.rfft2(gaussian_filter(plans(fixed), (0, 0.7, 0.7), mode="wrap"))
    moving = moving[:: 1 + len(moving) // 10_000]
    scores, matrices = np.zeros(TURNS), np.tile(np.eye(4), (TURNS, 1, 1))
    for index, matrix in enumerate(matrices):
        turn = Rotation.from_rotvec((0, 0, 2 * np.pi * index / TURNS)).as_matrix()
        spectrum = (wanted * fft.rfft2(plans(moving @ turn.T)).conj()).sum(0)
        agreement = fft.irfft2(spectrum, (side, side))
        shift = (np.array(divmod(agreement.argmax(), side)) + side // 2) % side - side // 2
        matrix[:3, :3], matrix[:2, 3] = turn, cell * shift
        scores[index] = agreement.max()
    peaks = np.flatnonzero((scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
    best = matrices[peaks[np.argsort(-scores[peaks])[:CANDIDATES]]]
    return list(np.linalg.inv(target.level) @ best @ source.level)


def _refine(source: Outline, target: Outline, matrix: np.ndarray) -> np.ndarray:
    from trimesh.registration import icp  # Importing it takes half a second.

    # trimesh takes every pair, so what only one scan shows has to be left out first.
    # Across a whole floor, the step between two turns leaves much more than in a room.
    coarse = np.ptp(source.sample, axis=0).max() * np.pi / TURNS / 1.5 ** np.arange(12)
    for radius in (*coarse[coarse > 3 * NEAR], 2.5 * NEAR, 1.5 * NEAR, NEAR):
        shared = source.sample[target.near(move(source.sample, matrix), radius)]
        if len(shared) > MIN_POINTS / 4:
            matrix = icp(shared, target.xyz, matrix, 1e-6, 12, reflection=False, scale=False)[0]
    return matrix
