"""Objects that stand alone, scanned from all round: with a class each, or with labelled parts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.furniture import SIDES, UPRIGHT_CYLINDER, Label
from msta3d.synthetic.core.scanning import scan_surfaces
from msta3d.synthetic.core.shapes import Item, Part, Solids, turn

CLASSES: dict[str, Callable[[Generator], Item]] = dict(
    bed=furniture.bed,
    bookshelf=furniture.bookshelf,
    cabinet=furniture.cabinet,
    chair=furniture.chair,
    desk=furniture.desk,
    door=furniture.door,
    refrigerator=furniture.refrigerator,
    sofa=furniture.sofa,
    table=furniture.table,
    window=furniture.window,
)


def _support(rng: Generator, width: float, depth: float, height: float, part: int) -> list[Part]:
    """Return four legs, or a column on a foot."""
    thick = rng.uniform(0.04, 0.08)
    if rng.random() < 0.3:
        sizes = (thick + 0.03, thick + 0.03, height), (0.7 * depth, 0.7 * depth, 0.04)
        return [Part((0, 0, 0), size, part, UPRIGHT_CYLINDER) for size in sizes]
    x, y = (np.array([width, depth]) - thick) / 2 * rng.uniform(0.8, 1)
    return [Part((i * x, j * y, 0), (thick, thick, height), part) for i in SIDES for j in SIDES]


def _chair(rng: Generator) -> list[Part]:
    """Return a back (0), a seat (1), legs (2) and sometimes arms (3)."""
    width, depth, seat, pad, back, lean, arm = rng.uniform(
        (0.4, 0.4, 0.3, 0.04, 0.25, 0, 0.14), (0.7, 0.6, 0.7, 0.14, 0.7, 0.25, 0.24)
    )
    parts = [
        Part((0, 0.02 - depth / 2, seat + pad), (width, 0.05, back), 0, 0.03, tilt=lean),
        Part((0, 0, seat), (width, depth, pad), 1, rng.uniform(0.01, 0.08)),
        *_support(rng, width, depth, seat, 2),
    ]
    for x in (-width / 2, width / 2) if rng.random() < 0.5 else ():
        parts.append(Part((x, 0, seat + pad + arm), (0.07, 0.9 * depth, 0.04), 3))
        parts.append(Part((x, 0.3 * depth, seat + pad), (0.04, 0.05, arm), 3))
    return parts


def _lamp(rng: Generator) -> list[Part]:
    """Return a base (0), a pole (1) and a shade (2)."""
    base, foot, pole, thick, shade, tall = rng.uniform(
        (0.25, 0.03, 0.3, 0.04, 0.3, 0.15), (0.5, 0.2, 1.3, 0.09, 0.6, 0.45)
    )
    rounding = UPRIGHT_CYLINDER if rng.random() < 0.7 else 0.02
    return [
        Part((0, 0, 0), (base, base, foot), 0, rounding),
        Part((0, 0, foot), (thick, thick, pole), 1, UPRIGHT_CYLINDER),
        Part((0, 0, foot + pole), (shade, shade, tall), 2, rounding),
    ]


def _table(rng: Generator) -> list[Part]:
    """Return a top (0), legs (1) and sometimes a shelf (2)."""
    width, depth, height, thick = rng.uniform((0.6, 0.5, 0.4, 0.03), (1.6, 0.9, 0.9, 0.08))
    corner = rng.uniform(0.01, 0.3)
    top = Part((0, 0, height), (width, depth, thick), 0, (corner, corner, 0.01))
    parts = [top, *_support(rng, width, depth, height, 1)]
    if rng.random() < 0.4:
        level = rng.uniform(0.2, 0.6) * height
        parts.append(Part((0, 0, level), (0.8 * width, 0.8 * depth, 0.03), 2))
    return parts


# Each category's maker, whose materials number the parts, and how many parts there are.
CATEGORIES = dict(Chair=(_chair, 4), Lamp=(_lamp, 3), Table=(_table, 3))


def generate_shape(seed: Sequence[int], name: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw an object, turn it about z at random and scan it. The same seed gives the same one.

    Args:
        seed: As `numpy.random.default_rng` takes it.
        name: One of `CLASSES` or `CATEGORIES`.
        count: The number of points.

    Returns:
        Positions in metres with z up, (count, 3), and for a category each point's part, (count,).
    """
    rng = np.random.default_rng(seed)
    if name in CLASSES:
        item = CLASSES[name](rng)
    else:
        item = Item(Label.OTHER_FURNITURE, (1, 1, 1), CATEGORIES[name][0](rng))
    solids = Solids([item])
    heights = np.resize([0.3, 2.4], 10)
    eyes = turn(
        np.column_stack([np.full(10, 2.2), np.zeros(10), heights]), np.arange(10) * np.pi / 5
    )
    wanted = 2 * count
    while len((surface := scan_surfaces(rng, solids, eyes, wanted)).xyz) < count:
        wanted += count  # A hole in the scan can take most of a small object.
    xyz = surface.xyz[:count] + rng.normal(0, 0.003, (count, 3))
    return turn(xyz, rng.uniform(0, 2 * np.pi)), solids.material[surface.part[:count]]
