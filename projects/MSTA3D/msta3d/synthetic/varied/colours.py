"""The colours and patterns of materials, with what is usual for each class of object."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item
from msta3d.synthetic.varied.noise import noise
from msta3d.synthetic.varied.parts import Look

PATTERNS = (0.06, 0.2, 0.55)  # Wavelengths.
NEUTRALS = {"white": (0.72, 0.92), "grey": (0.3, 0.62), "black": (0.08, 0.22)}


def _families(**weights: int) -> tuple[str, ...]:
    return tuple(family for family, weight in weights.items() for _ in range(weight))


ANYTHING = _families(wood=2, beige=2, white=3, grey=3, black=3, muted=3, vivid=2)
WALLS = _families(white=6, beige=4, grey=1, muted=1, wood=1)
FLOORS = _families(wood=3, beige=3, grey=3, black=1, muted=1, white=1)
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
    """A material's colour from 0 to 1, the strength of its pattern, and how coloured that is."""

    red: float
    green: float
    blue: float
    pattern: float
    motley: float


def _colour(dice: Dice, family: str) -> list[float]:
    """Return red, green and blue, from 0 to 1."""
    if family in NEUTRALS:
        value, warmth = dice(*NEUTRALS[family]), dice(-0.12, 0.2)
    elif family == "wood":
        value, warmth = dice(0.2, 0.75), dice(0.45, 1.1)
    elif family == "beige":
        value, warmth = dice(0.45, 0.85), dice(0.15, 0.5)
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

    def draw(families: tuple[str, ...], pattern: float, motley: float = 0.25) -> Finish:
        family = dice.pick(*families)
        colour, shade = _colour(dice, family), dice(0.9, 1.1)
        if dice.chance(matching):
            colour = palette.setdefault(family, colour)
        red, green, blue = (shade * channel for channel in colour)
        return Finish(red, green, blue, pattern, motley)

    shared = {
        Look.PAINT: draw(WALLS, 0.015 + 0.1 * dice.random() ** 4),
        Look.FLOORING: draw(FLOORS, 0.03 + 0.17 * dice.random() ** 2),
    }
    fixed = {Look.WHITE: "white", Look.BLACK: "black", Look.METAL: "grey"}
    finishes: dict[tuple[int, int], Finish] = {}
    for item in items:
        usual = USUAL.get(item.label, ANYTHING)
        for material in sorted({part.material for part in item.parts}):
            if (item.finish, material) in finishes:
                continue
            pattern, main = 0.04 + 0.4 * dice.random() ** 4, finishes.get((item.finish, 0))
            if material in shared:
                finish = shared[Look(material)]
            elif material in fixed:
                finish = draw((fixed[Look(material)],), 0.4 * pattern)
            elif material == Look.LEAF:
                green = dice(0.2, 0.45)
                finish = Finish(dice(0.65, 0.95) * green, green, 0.5 * green, 0.35, 0.25)
            elif material == Look.BUSY:
                red, green, blue = (0.15 + 0.55 * value for value in draw(ANYTHING, 0)[:3])
                finish = Finish(red, green, blue, dice(0.25, 0.6), dice(0.1, 0.45))
            elif material == 1:
                finish = main if main and dice.chance(0.55) else draw(FITTINGS, pattern)
            elif item.label == Label.DOOR and dice.chance(0.2):
                finish = shared[Look.PAINT]
            else:
                finish = draw(usual if material == 0 or dice.chance(0.5) else ANYTHING, pattern)
            finishes[item.finish, material] = finish
    return finishes


def paint(dice: Dice, xyz: np.ndarray, finishes: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """Return the unlit colours of N points, (3, N), from 0 to about 1.

    Args:
        dice: Decides the patterns.
        xyz: Positions, (3, N).
        finishes: Each part's `Finish`, (P, 5).
        parts: The parts whose colours are averaged at each point, each (N,).
    """
    columns = np.ascontiguousarray(finishes.T, np.float32)
    mixed = sum(columns.take(part, 1) for part in parts) / np.float32(len(parts))
    # Each material takes its own share of the fine, middling and broad pattern.
    seeds = finishes[:, :3].T * 1e4
    shares = (1.1 * np.sin(seeds)).astype(np.float32).take(parts[0], 1)
    pattern = np.zeros((4, xyz.shape[1]), np.float32)
    for wavelength, share in zip(PATTERNS, shares, strict=True):
        pattern += share * np.tanh(1.5 * noise(dice, xyz, wavelength, 4))
    return np.asarray(mixed[:3] * np.exp(mixed[3] * (pattern[3] + mixed[4] * pattern[:3])))
