"""A storey from above: its floor, walls and objects, with a scale. Lengths are in metres."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import binary_fill_holes, gaussian_filter

from msta3d.geometry.storeys import Grid, Storey, turned

DPI, FONT = 100, 8
# The longer side has so many pixels, unless a metre would then have too few.
PIXELS, LEAST_SCALE, MOST_PIXELS = 1200, 70, 6000
MARGIN, LEAST_WIDTH = 70, 700  # Pixels.
COLOURS = {"floor": "#f0ece4", "wall": "#303030", "door or window": "#58b0e8"}
_OUTLINE_CELL, _OUTLINE_GAP = 0.025, 0.2


class Drawn(NamedTuple):
    """An object in a plan.

    Attributes:
        text: What is written on it.
        colour: (3,) uint8.
        xyz: Its points, (M, 3) with M > 0.
        overhead: Whether it hangs over the room, and so gets only a dashed line.
    """

    text: str
    colour: np.ndarray
    xyz: np.ndarray
    overhead: bool


def save_plan(
    path: str | os.PathLike, title: str, storey: Storey, objects: Sequence[Drawn]
) -> None:
    """Draw a plan, whose size follows the storey's."""
    grid = storey.grid
    low, high = grid.corner, grid.corner + grid.side * np.array(grid.shape[::-1])
    longer = (high - low).max()
    scale = min(max(PIXELS / longer, LEAST_SCALE), MOST_PIXELS / longer)
    pixels = np.maximum((high - low) * scale + (0, MARGIN), (LEAST_WIDTH, 0))
    figure = Figure(tuple(pixels / DPI), DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()

    image = np.select([storey.doors, storey.walls, storey.floor], [2, 1, 0], np.nan)
    style: dict = dict(cmap=ListedColormap([*COLOURS.values()]), vmin=0, vmax=2, origin="lower")
    axes.imshow(image, extent=(low[0], high[0], low[1], high[1]), interpolation="none", **style)
    middles = [_outline(axes, one, storey.turn) for one in objects]
    _write_texts(axes, objects, middles, scale)

    start, end = (low + high) / 2 - pixels / scale / 2, (low + high) / 2 + pixels / scale / 2
    axes.set(xlim=(start[0], end[0]), ylim=(start[1], end[1]))
    _draw_scale(axes, start + 25 / scale, (end - start)[0] / 4)
    figure.text(0.5, 1 - 25 / pixels[1], title, ha="center", size=13)
    keys = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="lower right", frameon=False, ncols=len(keys))
    figure.savefig(path, dpi=DPI)


def _outline(axes: Axes, one: Drawn, turn: complex) -> np.ndarray:
    """Draw what an object's points cover, and return one of them near the middle, (2,)."""
    xy, colour = turned(one.xyz, turn), one.colour / 255
    grid = Grid.around(xy, _OUTLINE_GAP, max(_OUTLINE_CELL, np.ptp(xy, axis=0).max() / 400))
    covered = binary_fill_holes(grid.closed(grid.covered(grid.cells(xy)), _OUTLINE_GAP))
    rows, columns = ((np.arange(count) + 0.5) * grid.side for count in grid.shape)
    field = columns + grid.corner[0], rows + grid.corner[1], gaussian_filter(1.0 * covered, 0.7)
    axes.contourf(*field, levels=[0.3, 2], colors=[colour], alpha=0 if one.overhead else 0.2)
    line = "dashed" if one.overhead else "solid"
    axes.contour(*field, levels=[0.3], colors=[colour], linewidths=1.3, linestyles=line)
    return xy[np.square(xy - (xy.min(0) + xy.max(0)) / 2).sum(1).argmin()]


def _write_texts(
    axes: Axes, objects: Sequence[Drawn], middles: list[np.ndarray], scale: float
) -> None:
    """Put each text at the free place nearest to its object, with a line if that is elsewhere."""
    em = FONT / 72 * DPI / scale
    steps = (np.mgrid[-4:5, -8:9].reshape(2, -1).T) * (2.0 * em, 1.6 * em)
    steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")]
    taken = np.zeros((0, 4))
    for one, middle in zip(objects, middles, strict=True):
        half, places = np.array([0.32 * len(one.text) + 0.3, 0.75]) * em, middle + steps
        clashes = (np.abs(places[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(2).sum(1)
        place = places[step := clashes.argmin()]
        taken = np.r_[taken, [[*place, *half]]]
        colour = tuple(one.colour / 255)
        if step:
            axes.plot(*np.c_[middle, place], color=colour, lw=0.8, marker=".", markevery=[0])
        frame = dict(boxstyle="round,pad=0.15", facecolor="white", edgecolor=colour, alpha=0.9)
        axes.text(
            *place, one.text, size=FONT, ha="center", va="center", bbox=frame, parse_math=False
        )


def _draw_scale(axes: Axes, corner: np.ndarray, most: float) -> None:
    """Draw a bar of a round length, up to about `most`."""
    length = MaxNLocator(1, steps=[1, 2, 5, 10]).tick_values(0, most / 2)[1]
    x, y = corner
    axes.plot([x, x + length], [y, y], color="black", lw=2, marker="|", markersize=10)
    above: dict = dict(xytext=(0, 5), textcoords="offset points", ha="center")
    axes.annotate(f"{length:g} m", (x + length / 2, y), **above)
