"""A storey from above, with a scale and a list of its objects. Lengths are in metres."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from msta3d.geometry.storeys import Grid, Storey, turned

DPI, FONT = 100, 8
# The longer side has so many pixels, unless a metre would then have too few.
PIXELS, LEAST_SCALE, MOST_PIXELS = 1200, 70, 6000
MARGIN, LEAST_WIDTH, ROW = 70, 800, 16  # Pixels, like the next.
LETTER, ID_WIDTH, SIDE_WIDTH = 7, 45, 42
COLOURS = {
    "floor": "#f0ece4",
    "wall": "#303030",
    "wall, only overhead": "#b8b4ac",
    "door or window": "#58b0e8",
}
_OUTLINE_CELL, _OUTLINE_GAP = 0.025, 0.2
_SPECK, _AROUND = 4, 9  # Fewer cells than the first, in a square of the second, are not drawn.


class Drawn(NamedTuple):
    """An object in a plan.

    Attributes:
        id: Its number.
        name: What the list calls it.
        named: Whether that says enough to be written on the object too.
        size: Its length, width and height, (3,).
        colour: (3,) uint8.
        xyz: Its points, (M, 3) with M > 0.
        overhead: Whether it hangs over the room, and so gets only a dashed line.
    """

    id: int
    name: str
    named: bool
    size: np.ndarray
    colour: np.ndarray
    xyz: np.ndarray
    overhead: bool

    @property
    def ink(self) -> tuple[float, ...]:
        """Its colour, dark enough for a line."""
        return tuple(self.colour / 255 * 0.75)


def save_plan(
    path: str | os.PathLike, title: str, storey: Storey, objects: Sequence[Drawn]
) -> None:
    """Draw a plan, whose size follows the storey's."""
    grid = storey.grid
    low, high = grid.corner, grid.corner + grid.side * np.array(grid.shape[::-1])
    longer = (high - low).max()
    scale = min(max(PIXELS / longer, LEAST_SCALE), MOST_PIXELS / longer)
    pixels = np.maximum((high - low) * scale + (0, MARGIN), (LEAST_WIDTH, 4 * MARGIN))
    figure = Figure(dpi=DPI)
    width = _list_objects(figure, objects, pixels)
    figure.set_size_inches(width / DPI, pixels[1] / DPI)
    axes = figure.add_axes((0, 0, pixels[0] / width, 1))
    axes.set_axis_off()

    images = storey.floor, storey.walls & ~storey.lintels, storey.lintels, storey.doors
    for image, colour, order in zip(images, COLOURS.values(), (0, 1.2, 1.1, 1.3), strict=True):
        image = image & (ndimage.uniform_filter(1.0 * image, _AROUND) * _AROUND**2 > _SPECK - 0.5)
        axes.contourf(*_field(grid, image, 0.5), levels=[0.45, 2], colors=[colour], zorder=order)
    middles = [_outline(axes, one, storey.turn) for one in objects]
    _write_texts(axes, objects, middles, scale)

    start, end = (low + high) / 2 - pixels / scale / 2, (low + high) / 2 + pixels / scale / 2
    axes.set(xlim=(start[0], end[0]), ylim=(start[1], end[1]))
    _draw_scale(axes, start + 25 / scale, (end - start)[0] / 4)
    _draw_x_axis(axes, start + np.array([25, 90]) / scale, storey.turn)
    figure.text(25 / width, 1 - 15 / pixels[1], title, size=13, va="top", parse_math=False)
    keys = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    keys.append(Patch(fill=False, linestyle="dashed", label="object overhead"))
    style: dict = dict(frameon=False, fontsize=FONT, columnspacing=1, handletextpad=0.4)
    axes.legend(handles=keys, loc="lower right", ncols=3, **style)
    figure.savefig(path, dpi=DPI)


def _field(grid: Grid, image: np.ndarray, blur: float) -> tuple[np.ndarray, ...]:
    """Return the x and y of an image's cells, and the image with softer steps."""
    rows, columns = ((np.arange(count) + 0.5) * grid.side for count in grid.shape)
    soft = ndimage.gaussian_filter(1.0 * image, blur)
    return columns + grid.corner[0], rows + grid.corner[1], soft


def _outline(axes: Axes, one: Drawn, turn: complex) -> np.ndarray:
    """Draw what an object's points cover, and return a place well within that, (2,)."""
    xy = turned(one.xyz, turn)
    grid = Grid.around(xy, _OUTLINE_GAP, max(_OUTLINE_CELL, np.ptp(xy, axis=0).max() / 400))
    covered = ndimage.binary_fill_holes(grid.closed(grid.covered(grid.cells(xy)), _OUTLINE_GAP))
    x, y, soft = _field(grid, covered, 0.7)
    if not one.overhead:
        axes.contourf(x, y, soft, levels=[0.3, 2], colors=[one.colour / 255], alpha=0.2)
    line = "dashed" if one.overhead else "solid"
    axes.contour(x, y, soft, levels=[0.3], colors=[one.ink], linewidths=1, linestyles=line)
    depth = ndimage.distance_transform_edt(covered)
    rows, columns = np.nonzero(depth >= 0.7 * depth.max())
    inner = np.c_[x[columns], y[rows]]
    return inner[np.square(inner - inner.mean(0)).sum(1).argmin()]


def _write_texts(
    axes: Axes, objects: Sequence[Drawn], middles: list[np.ndarray], scale: float
) -> None:
    """Put each text at the free place nearest to its object, with a line if that is elsewhere."""
    em = FONT / 72 * DPI / scale
    steps = (np.mgrid[-4:5, -6:7].reshape(2, -1).T) * (2.0 * em, 1.7 * em)
    steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")]
    taken, reach = np.full((len(objects), 4), np.nan), np.abs(steps).max(0)
    for index in np.argsort([one.size[0] * one.size[1] for one in objects], kind="stable"):
        one, middle = objects[index], middles[index]
        text = f"{one.id} {one.name}" if one.named else str(one.id)
        half, places = np.array([0.32 * len(text) + 0.3, 0.75]) * em, middle + steps
        near = taken[(np.abs(taken[:, :2] - middle) < reach + half + taken[:, 2:]).all(1)]
        clashes = (np.abs(places[:, None] - near[:, :2]) < half + near[:, 2:]).all(2).sum(1)
        x, y = places[step := clashes.argmin()]
        taken[index] = x, y, *half
        if step:
            axes.plot(*np.c_[middle, (x, y)], color=one.ink, lw=0.8, marker=".", markevery=[0])
        frame = dict(boxstyle="round,pad=0.15", facecolor="white", edgecolor=one.ink, alpha=0.9)
        axes.text(x, y, text, size=FONT, ha="center", va="center", bbox=frame, parse_math=False)


def _list_objects(figure: Figure, objects: Sequence[Drawn], plan: np.ndarray) -> float:
    """List the objects to the right of a plan of so many pixels, (2,). Return the width of both."""
    left, count = plan[0], int((plan[1] - MARGIN) // ROW) - 2
    for first in range(0, len(objects), count):
        shown = objects[first : first + count]
        rows: list[tuple[str, ...]] = [("id", "name", "length", "width", "height")]
        rows += [(str(o.id), o.name, *(f"{side:.2f}" for side in o.size)) for o in shown]
        names = LETTER * max(len(row[1]) for row in rows)
        ends = left + np.cumsum([ID_WIDTH, LETTER, names + SIDE_WIDTH, SIDE_WIDTH, SIDE_WIDTH])
        style: dict = dict(size=FONT, transform=None, parse_math=False)
        figure.text(ends[-1], plan[1] - MARGIN + ROW, "in metres", ha="right", **style)
        for number, row in enumerate(rows):
            y, ink = plan[1] - MARGIN - ROW * number, shown[number - 1].ink if number else "black"
            for column, (x, cell) in enumerate(zip(ends, row, strict=True)):
                side, colour = "left" if column == 1 else "right", "black" if column else ink
                figure.text(x, y, cell, ha=side, color=colour, **style)
        left = ends[-1] + 20
    return left


def _draw_scale(axes: Axes, corner: np.ndarray, most: float) -> None:
    """Draw a bar of a round length, up to about `most`."""
    length = MaxNLocator(1, steps=[1, 2, 5, 10]).tick_values(0, most / 2)[1]
    x, y = corner
    axes.plot([x, x + length], [y, y], color="black", lw=2, marker="|", markersize=10)
    above: dict = dict(xytext=(0, 5), textcoords="offset points", ha="center")
    axes.annotate(f"{length:g} m", (x + length / 2, y), **above)


def _draw_x_axis(axes: Axes, start: np.ndarray, turn: complex) -> None:
    """Show the direction from which headings count."""
    style: dict = dict(textcoords="offset points", ha="center", va="center")
    arrow = dict(arrowstyle="<-", shrinkB=0)
    axes.annotate("x", tuple(start), (36 * turn.real, 36 * turn.imag), arrowprops=arrow, **style)
