"""Fewer points where a scan has too many, and more where a mesh has too few."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

STEP = 1e-4  # Metres. Points closer than this are one.
FARTHEST = 1e9  # Metres. Points beyond are marks for "no return".
BODY_CELLS = 16  # Connected points in so many metre cubes are never strays.
STRAY_MARGIN = 0.5  # Metres.
NEIGHBOURS = 6
_PLASTIC = 1.324717957244746  # Multiples of its inverse powers cover a square evenly.


def median_point(xyz: np.ndarray) -> np.ndarray:
    """Return the middle value of each axis of (N, 3), which moves exactly as the points do."""
    return np.array([np.partition(axis, len(axis) // 2)[len(axis) // 2] for axis in xyz.T])


def number_cells(xyz: np.ndarray, side: float) -> np.ndarray:
    """Return each point's cube, (N,), numbered as they appear."""
    return pd.factorize(cell_keys(xyz, side))[0]


def cell_keys(xyz: np.ndarray, side: float) -> np.ndarray:
    """Return a number for each point's cube, (N,) int64. The grid ends 2**20 cubes out."""
    keys = np.zeros(len(xyz), np.int64)
    for axis in xyz.T:
        # Half a step keeps rounded coordinates off the borders.
        cells = ((axis + STEP / 2) / side + 2**20).clip(0, 2**21 - 1)
        keys = keys << 21 | cells.astype(np.int64)
    return keys


def first_of_each(groups: np.ndarray) -> np.ndarray:
    """Return each group's first member, (G,), for `groups`, (N,), numbered as they appear."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Average `values` (N, C) by `groups` (N,), which are numbered without gaps, to (G, C)."""
    counts = np.bincount(groups)
    means = np.empty((len(counts), values.shape[1]))
    for mean, column in zip(means.T, values.T, strict=True):
        mean[:] = np.bincount(groups, column) / counts
    return means


def linked_parts(xyz: np.ndarray, reach: float, norm: float = 2) -> np.ndarray:
    """Number the parts of points, (N, 3), that steps of up to `reach` join, (N,)."""
    pairs = cKDTree(xyz).query_pairs(reach, norm, output_type="ndarray")
    graph = coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), (len(xyz), len(xyz)))
    return connected_components(graph, directed=False)[1]


def find_strays(xyz: np.ndarray) -> np.ndarray:
    """Return which points of (N, 3), in metres, lie outside the box of the scan's large parts."""
    cells = number_cells(xyz, 1.0)
    counts = np.bincount(cells)
    solid = np.flatnonzero(counts >= min(8, np.median(counts[cells]) / 8))
    places = np.floor(group_means(xyz, cells)[solid] + STEP / 2)
    part = linked_parts(places, 1.5, np.inf)
    points = np.bincount(part, counts[solid])
    large = (np.bincount(part) >= BODY_CELLS) | (4 * points >= points.max())
    in_body = np.zeros(len(counts), bool)
    in_body[solid[large[part]]] = True
    in_body, strays = in_body[cells], np.zeros(len(xyz), bool)
    for axis in xyz.T:
        body = axis[in_body]
        strays |= (axis < body.min() - STRAY_MARGIN) | (axis > body.max() + STRAY_MARGIN)
    return strays


def face_areas(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the area of each triangle, (F,)."""
    a, b, c = (xyz.take(corner, 0) for corner in faces.T)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def sample_faces(values: np.ndarray, faces: np.ndarray, density: float) -> np.ndarray:
    """Spread points evenly over triangles, whatever the order of the faces and their corners.

    Args:
        values: Each vertex's position, then any more values to interpolate, (N, 3 + C).
        faces: Triangles, (F, 3).
        density: Points per unit of area.

    Returns:
        The new points, (M, 3 + C).
    """
    faces = np.sort(faces, 1)
    faces = faces[np.lexsort(faces.T)]
    ends = np.rint(face_areas(values[:, :3], faces).cumsum() * density).astype(np.int64)
    counts = np.diff(ends, prepend=0)
    u, v = (np.arange(1, ends[-1] + 1) / _PLASTIC**power % 1 for power in (1, 2))
    u = np.sqrt(u)
    samples = np.zeros((ends[-1], values.shape[1]))
    for corner, weight in zip(faces.T, (1 - u, u * (1 - v), u * v), strict=True):
        samples += values[corner].repeat(counts, 0) * weight[:, None]
    return samples


def density(xyz: np.ndarray) -> float:
    """Return the points to a unit of surface around the median one of (N, 3) distinct points."""
    if len(xyz) <= NEIGHBOURS:
        return np.inf
    reach = cKDTree(xyz).query(xyz[:: 1 + len(xyz) // 1000], [NEIGHBOURS + 1])[0]
    return float(NEIGHBOURS / (np.pi * np.median(reach) ** 2 + 1e-30))


def fill_gaps(values: np.ndarray, count: int) -> np.ndarray:
    """Return `count` new points on the surface of a cloud, (N, 3 + C), between neighbours."""
    gaps, near = cKDTree(values[:, :3]).query(values[:, :3], NEIGHBOURS + 1)
    rng, rows = np.random.default_rng(0), np.arange(count) % len(values)
    picks = rng.integers(1, NEIGHBOURS + 1, (2, count))
    picks[gaps[rows, picks] > 1.5 * np.median(gaps[:, -1])] = 0  # That far off is another surface.
    corners = values[np.r_[[rows], near[rows, picks]]]
    return np.einsum("nk,knc->nc", rng.dirichlet((1.5, 1, 1), count), corners)
