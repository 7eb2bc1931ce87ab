"""Pictures of a room as a doll's house: from above at a slant, without ceiling and near walls."""

import os
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter

from msta3d.fileio.atomic import atomic_path
from msta3d.geometry.storeys import square_turn, turned
from msta3d.structures.errors import InputError

PANEL_WIDTH, TITLE_HEIGHT, MARGIN, DPI = 720, 40, 16, 100
CELLS = 180  # Across a panel, to tell what hides what.
AZIMUTH, ELEVATION = np.radians(30), np.radians(50)


def save_picture(
    path: str | os.PathLike,
    xyz: np.ndarray,
    panels: Mapping[str, np.ndarray],
    legend: Mapping[str, tuple[int, int, int]] | None = None,
    in_sight: np.ndarray | None = None,
) -> None:
    """Draw the same view of a room once for each colouring, side by side.

    Args:
        path: The file to write. Its suffix chooses the format, such as .png or .jpg.
        xyz: Positions with z up, (N, 3), in any unit. Rows that are not finite are left out.
        panels: Colours by title, each (N, 3) uint8.
        legend: Colours to explain, by name.
        in_sight: The points that no others may hide, such as furniture and floor, (N,) bool.
            Without it, the walls to cut away are known only by their place.
    """
    xyz = np.asarray(xyz, np.float64)
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise InputError(f"{path}: positions have shape {xyz.shape}, not (N, 3)")
    for title, colours in panels.items():
        if colours.shape != xyz.shape or colours.dtype != np.uint8:
            found = f"{colours.shape} {colours.dtype}"
            raise InputError(f"{path}: colours of '{title}' are {found}, not {xyz.shape} uint8")
    rows = np.flatnonzero(np.isfinite(xyz).all(1))
    if not len(rows) or not panels:
        raise InputError(f"{path}: nothing to draw without a finite point and a panel")

    room = _align(xyz[rows])
    shown = _cut_away(room, np.zeros(len(rows), bool) if in_sight is None else in_sight[rows])
    front, shade = _render(room[shown])
    rows = rows[shown][front]
    images = [np.where(front[..., None] < 0, 255, c[rows] * shade) for c in panels.values()]
    image = np.hstack(images).astype(np.uint8)

    height, width = len(image) + TITLE_HEIGHT, image.shape[1]
    figure = Figure((width / DPI, height / DPI), DPI)
    figure.figimage(image, origin="upper")
    for index, title in enumerate(panels):
        x, y = (index + 0.5) / len(panels), 1 - 0.7 * TITLE_HEIGHT / height
        figure.text(x, y, title, ha="center", size=14, parse_math=False, usetex=False)
    if legend:
        keys = [Patch(color=tuple(np.divide(rgb, 255)), label=name) for name, rgb in legend.items()]
        figure.legend(handles=keys, loc="lower right", frameon=False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=DPI)


def _thin(points: np.ndarray) -> np.ndarray:
    """Return a few thousand of the rows, which is enough for statistics."""
    return points[:: 1 + len(points) // 5000]


def _align(xyz: np.ndarray) -> np.ndarray:
    """Centre (N, 3) points and turn them about z so that the walls run along x and y."""
    xyz = xyz - np.median(_thin(xyz), 0)
    turn = square_turn(xyz[:, :2])
    width, depth = np.ptp(np.percentile(turned(_thin(xyz), turn), (1, 99), 0), axis=0)
    return np.c_[turned(xyz, turn * (1j if depth > width else 1)), xyz[:, 2]]


def _cut_away(xyz: np.ndarray, in_sight: np.ndarray) -> np.ndarray:
    """Return which of (N, 3) aligned points to draw: not the ceiling, near walls or far strays."""
    low, high = np.percentile(_thin(xyz), (1, 99), 0)
    size = high - low
    shown = ((xyz >= low - size.max() / 4) & (xyz <= high + size.max() / 4)).all(1)
    height = xyz[:, 2] - low[2]
    hidden = (xyz[:, :2] < low[:2] + 0.06 * size[2]).any(1) & (height > 0.06 * size[2])

    # Behind a doorway or an alcove, the near wall stands further in: a peak among the high points.
    upper = height > 0.4 * size[2]
    for axis in (0, 1):
        counts, edges = np.histogram(xyz[upper, axis], 10, (low[axis], low[axis] + size[axis] / 4))
        if counts.max() > 0.08 * upper.sum():
            hidden |= upper & (xyz[:, axis] < edges[counts.argmax() + 1] + 0.06 * size[2])

    # There is a ceiling if the highest points cover much of the plan; tops of walls do not.
    top = height > 0.85 * size[2]
    cells = (20 * (xyz[:, :2] - low[:2]) / np.maximum(size[:2], 1e-12)).clip(0, 19).astype(int)
    cells = 20 * cells[:, 0] + cells[:, 1]
    if np.count_nonzero(np.bincount(cells[top])) > 0.5 * np.count_nonzero(np.bincount(cells)):
        hidden |= top
    if (in_sight := in_sight & shown).any():
        hidden[shown] |= _in_front(xyz[shown], in_sight[shown], size[2] / 12)
        hidden &= ~in_sight
    return shown & ~hidden if (shown & ~hidden).any() else shown


def _in_front(xyz: np.ndarray, in_sight: np.ndarray, lead: float) -> np.ndarray:
    """Return which of (N, 3) points are by over `lead` in front of those `in_sight`, or would be.

    What is in sight counts without its gaps, or scraps of a wall would be left in those.
    """
    view = xyz @ _camera()
    view -= view.min(0)
    cells = tuple((view[:, :2] * CELLS / (view[:, :2].max() or 1)).astype(int).T)
    farthest = np.full((CELLS + 1, CELLS + 1), -np.inf)
    np.maximum.at(farthest, tuple(axis[in_sight] for axis in cells), view[in_sight, 2])
    return view[:, 2] + lead < minimum_filter(maximum_filter(farthest, 13), 13)[cells]


def _camera() -> np.ndarray:
    """Return the directions down, right and ahead in the picture, as columns, (3, 3)."""
    right = np.array([np.cos(AZIMUTH), -np.sin(AZIMUTH), 0])
    level = np.array([np.sin(AZIMUTH), np.cos(AZIMUTH), 0])
    ahead = np.cos(ELEVATION) * level - (0, 0, np.sin(ELEVATION))
    return np.stack([np.cross(ahead, right), right, ahead], 1)


def _render(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project (N, 3) points.

    Returns:
        The nearest point at each pixel or -1, (H, W), and a brightness, (H, W, 1), that darkens
        what lies behind its neighbours, so that shapes show in a flat colour.
    """
    view = xyz @ _camera()
    view -= view.min(0)
    view *= (PANEL_WIDTH - 2 * MARGIN - 1) / (view[:, :2].max() or 1)
    view[:, 1] += (PANEL_WIDTH - 2 * MARGIN - 1 - view[:, 1].max()) / 2
    row, column = view[:, :2].astype(int).T + MARGIN

    # With points numbered by depth, a minimum filter draws each as a square behind nearer ones.
    order = np.argsort(view[:, 2])
    rank = np.full((row.max() + MARGIN + 1, PANEL_WIDTH), len(xyz))
    np.minimum.at(rank, (row[order], column[order]), np.arange(len(xyz)))
    spacing = np.sqrt(rank.size / np.count_nonzero(rank < len(xyz)))
    dot = int(np.clip(round(spacing), 2, 10))
    # Squares drawn too large and shrunk again fill the gaps. Elsewhere they would fray edges.
    plain = minimum_filter(rank, dot + 1)
    closed = maximum_filter(minimum_filter(rank, 4 * dot), 3 * dot)
    depths = np.append(view[order, 2], view[:, 2].max() + PANEL_WIDTH)
    rank = np.where(depths[plain] - depths[closed] > 5 * dot, closed, plain)

    depth = depths[rank].clip(max=view[:, 2].max())
    behind = depth - uniform_filter(depth, 4 * dot)
    shade = 1 - 0.45 * np.clip(behind / (6 * dot), 0, 1)
    return np.append(order, -1)[rank], shade[..., None]
