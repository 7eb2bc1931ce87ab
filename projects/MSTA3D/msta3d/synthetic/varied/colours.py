"""The colours and patterns of materials, with what is usual for each class of object."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item
from msta3d.synthetic.varied.noise import noise
from msta3d.synthetic.varied.parts import Look

PATTERNS = (0.55, 0.2, 0.06)  # Wavelengths.
NEUTRALS = {"white": (0.72, 0.97), "grey": (0.3, 0.62), "black": (0.06, 0.2)}
FIXED: dict[int, str] = {Look.WHITE: "white", Look.BLACK: "black", Look.METAL: "grey"}


def _families(**weights: int) -> tuple[str, ...]:
    return tuple(family for family, weight in weights.items() for _ in range(weight))


ANYTHING = _families(wood=2, beige=2, white=3, grey=3, black=3, muted=3, vivid=2)
WALLS = _families(white=6, beige=4, grey=1, muted=1, wood=1)
FLOORS = _families(wood=4, beige=2, grey=3, black=2, muted=1, white=1)
FITTINGS = _families(black=4, grey=3, wood=3, white=1)  # Legs, frames and handles.
USUAL: dict[int, tuple[str, ...]] = {
    label: families
    for families, labels in {
        _families(wood=8, white=3, beige=2, grey=1, black=2): (
            *(Label.CABINET, Label.TABLE, Label.DESK, Label.DOOR, Label.BOOKSHELF),
            *(Label.SHELVES, Label.DRESSER, Label.NIGHT_STAND),
        ),
        _families(black=4, grey=3, muted=4, wood=3, beige=2, vivid=1): (
            Label.CHAIR,
            Label.SOFA,
            Label.OTTOMAN,
            Label.STOOL,
            Label.BENCH,
        ),
        _families(white=3, beige=2, grey=2, muted=4, vivid=1, black=1): (
            *(Label.BED, Label.PILLOW, Label.CURTAIN, Label.SHOWER_CURTAIN, Label.TOWEL),
        ),
        _families(black=4, grey=2, muted=3, vivid=2, white=1): (
            Label.BAG,
            Label.CLOTHES,
            Label.BACKPACK,
            Label.SUITCASE,
            Label.SHOES,
        ),
        _families(white=3, beige=2, grey=2, black=2, wood=1): (
            *(Label.COUNTER, Label.WINDOW, Label.BLINDS, Label.REFRIGERATOR, Label.LAMP),
        ),
        _families(black=4, grey=3, white=2, beige=1, muted=1, vivid=1): (Label.BIN,),
        _families(black=4, grey=2, white=1): (
            Label.MONITOR,
            Label.TELEVISION,
            Label.KEYBOARD,
            Label.COMPUTER,
            Label.LAPTOP,
        ),
        _families(white=4, beige=1, grey=2, black=2): (Label.PRINTER, Label.RADIATOR),
        _families(wood=3, beige=2, white=2, muted=1, vivid=1): (Label.BOX,),
    }.items()
    for label in labels
}


class Finish(NamedTuple):
    """How a material looks.

    Attributes:
        colour: Red, green and blue, from 0 to 1.
        pattern: The strength of its broad, middling and fine pattern.
        motley: How much that varies in hue, beside brightness.
        mark: The colour of its prints, stickers and stains.
        cover: The share that they cover.
    """

    colour: list[float]
    pattern: list[float]
    motley: float
    mark: list[float]
    cover: float


def _colour(dice: Dice, family: str) -> list[float]:
    """Return red, green and blue, from 0 to 1."""
    if family in NEUTRALS:
        value, warmth = dice(*NEUTRALS[family]), dice(-0.12, 0.2)
    elif family == "wood":
        value, warmth = dice(0.2, 0.75), dice(0.45, 1.1)
    elif family == "beige":
        value, warmth = dice(0.45, 0.85), dice(0.15, 0.5)
    elif family == "green":
        value = dice(0.2, 0.45)
        return [dice(0.65, 0.95) * value, value, 0.5 * value]
    else:
        value, dye = (
            (dice(0.18, 0.65), dice(0.15, 0.55))
            if family == "muted"
            else (dice(0.35, 0.8), dice(0.5, 0.85))
        )
        mid = dice.random()
        blue, red, green = (1, 0.7 * mid, 0), (0, 0.5 + mid / 2, 1 - mid / 4), (mid, 0, 1 - mid)
        lacking = dice.pick(blue, blue, blue, red, red, green, (0, mid / 2, 1), (mid / 2, 1, 0))
        return [value * (1 - dye * lack) for lack in lacking]
    return [value, value * (1 - dice(0.26, 0.38) * warmth), value * (1 - 0.58 * warmth)]


def choose_finishes(dice: Dice, items: Iterable[Item]) -> dict[tuple[int, int], Finish]:
    """Return the look of each pair of an item's `finish` and a part's `material`."""
    palette: dict[str, list[float]] = {}  # A room's woods often match, and so do its fabrics.
    matching = dice(0.25, 0.75)

    def draw(
        families: tuple[str, ...], pattern: float, cover: float, motley: float = 0.2
    ) -> Finish:
        family = dice.pick(*families)
        colour, shade = _colour(dice, family), dice(0.9, 1.1)
        if dice.chance(matching):
            colour = palette.setdefault(family, colour)
        patterns = [pattern * dice(0, 1.3) for _ in PATTERNS]
        mark = _colour(dice, dice.pick(*ANYTHING))
        return Finish([shade * channel for channel in colour], patterns, motley, mark, cover)

    shared: dict[int, Finish] = {
        Look.PAINT: draw(WALLS, 0.015 + 0.1 * dice.random() ** 4, 0.03 * dice.random() ** 3),
        Look.FLOORING: draw(FLOORS, 0.03 + 0.17 * dice.random() ** 2, 0.03 * dice.random() ** 3),
    }
    finishes: dict[tuple[int, int], Finish] = {}
    for item in items:
        usual = USUAL.get(item.label, ANYTHING)
        for material in sorted({part.material for part in item.parts}):
            if (item.finish, material) in finishes:
                continue
            pattern, cover = 0.04 + 0.36 * dice.random() ** 5, 0.25 * dice.random() ** 5
            main = finishes.get((item.finish, 0))
            if material in shared:
                finish = shared[material]
            elif material in FIXED:
                finish = draw((FIXED[material],), 0.4 * pattern, 0.2 * cover)
            elif material == Look.LEAF:
                finish = draw(("green",), 0.4, cover)
            elif material == Look.BUSY:
                finish = draw(ANYTHING, dice(0.15, 0.5), dice(0.15, 0.5), dice(0.15, 0.5))
            elif material == 1:
                finish = main if main and dice.chance(0.55) else draw(FITTINGS, pattern, 0)
            elif item.label == Label.DOOR and dice.chance(0.1):
                finish = shared[Look.PAINT]
            else:
                families = usual if material == 0 or dice.chance(0.5) else ANYTHING
                finish = draw(families, pattern, cover)
            finishes[item.finish, material] = finish
    return finishes


def paint(
    dice: Dice, xyz: np.ndarray, finishes: list[Finish], which: list[np.ndarray]
) -> np.ndarray:
    """Return the unlit colours of N points, (3, N), from 0 to about 1.

    Args:
        dice: Decides the patterns.
        xyz: Positions, (3, N).
        finishes: The materials.
        which: Those whose colours are averaged at each point, each (N,). The first gives patterns.
    """
    colour, pattern, motley, mark, cover = (
        np.array(values, np.float32).T.copy() for values in zip(*finishes, strict=True)
    )
    own, fields = which[0], []
    for wavelength in PATTERNS:  # Each bends the next, so that the waves show no grid.
        fields.append(noise(dice, xyz, wavelength, 5))
        xyz = xyz + 0.1 * wavelength * fields[-1][:3]
    rgb = sum(colour.take(rows, 1) for rows in which) / np.float32(len(which))
    marked = (3 * (ndtri(cover)[own] - 0.8 * fields[0][4] - 0.6 * fields[1][4]) + 0.5).clip(0, 0.8)
    rgb += marked * (mark.take(own, 1) - rgb)
    gain = np.zeros((4, len(own)), np.float32)  # Logarithms for each channel, and for all.
    for field, strength in zip(fields, pattern, strict=True):
        gain += np.tanh(1.5 * field[:4]) * strength[own]
    return np.asarray(rgb * np.exp(gain[3] + motley[own] * gain[:3]))
