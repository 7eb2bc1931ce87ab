"""Chairs, sofas and benches."""

import math

from msta3d.synthetic.core import furniture
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import SIDES, Label, legs, pedestal
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use
from msta3d.synthetic.varied.parts import ring, rod, runners, shifted, spaced, splayed_legs, stem


def _seat(width: float, depth: float, y: float, height: float) -> tuple[Ledge]:
    """Return the ledges of something to sit on."""
    return (Ledge((0, y, height - 0.02), (width, depth, 0.8), Use.SEAT),)


def _back(dice: Dice, width: float, height: float, pad: float, solid: bool) -> list[Part]:
    """Return a backrest that rises from the origin: a panel, a band, a ladder or spindles."""
    lean, bend = dice(0.03, 0.3), (-dice(0, 0.07), 2 * width)
    kind = dice.pick("panel", "panel", "band", "band", "ladder", "spindles")

    def panel(low: float, high: float, soft: float) -> Part:
        base, size = (0, -lean * (low + high) / 2, low), (width, pad, high - low)
        taper = dice.pick(0, dice(-0.25, 0.25))
        return Part(base, size, 0, (soft, 0.03, soft), lean, 0, bend, 0.003, taper)

    def posts(places: list[float], thick: float) -> list[Part]:
        return [rod((x, 0, -0.05), (x, -lean * height, 0.95 * height), thick) for x in places]

    if solid:
        return [panel(dice(0, 0.14), height, dice(0.04, 0.2)), Part((0, 0, -0.1), (0.1, 0.04, 0.3))]
    if kind == "panel":
        return [panel(-0.03, height, dice(0.02, 0.18))]
    sides = posts([i * (width / 2 - 0.02) for i in SIDES], dice(0.025, 0.045))
    if kind == "band":
        return [*sides, panel(height * dice(0.25, 0.7), height, dice(0.02, 0.1))]
    if kind == "ladder":
        return sides + [panel(z * height - 0.07, z * height, 0.02) for z in (0.4, 0.7, 1)]
    count = dice.count(1, 4)
    spindles = posts(spaced(count, 0.8 * width), 0.06 if count == 1 else 0.028)
    return [*sides, *spindles, panel(height - dice(0.06, 0.12), height, 0.03)]


def _open_arms(dice: Dice, width: float, depth: float, low: float, high: float) -> list[Part]:
    size = (dice(0.04, 0.09), depth * dice(0.55, 0.95), dice(0.03, 0.05))
    posts = dice.pick((0.0,), (0.45,), (-0.45, 0.45))
    parts = []
    for i in SIDES:
        parts.append(Part((i * width / 2, -0.02, high), size, 1, 0.02))
        parts += [
            Part((i * width / 2, y * size[1] - 0.02, low), (0.035, 0.045, high - low), 1)
            for y in posts
        ]
    return parts


def chair(dice: Dice, office: bool = False) -> Item:
    """Return a side chair on legs or runners, or an office chair on castors."""
    if not office and dice.chance(0.1):
        return furniture.chair(dice)
    width, depth, seat = dice(0.4, 0.54) + 0.04 * office, dice(0.4, 0.52), dice(0.42, 0.52)
    pad = dice(0.06, 0.12) if office or dice.chance(0.35) else dice(0.03, 0.05)
    rise, soft = dice(0.36, 0.72) if office else dice(0.3, 0.56), dice(0.02, 0.2)
    cushion = (width, depth, pad)
    parts = [Part((0, 0, seat - pad), cushion, 0, (soft, soft, 0.04), dice(0, 0.08), lumps=0.004)]
    if office:
        parts += pedestal(dice(0.27, 0.35), seat - pad, 5)
    elif dice.chance(0.75):
        parts += splayed_legs(dice, width + 0.02, depth + 0.04, seat - pad, 0.05)
    else:
        parts += runners(dice, width, depth, seat - pad)
    parts += shifted(
        _back(dice, width * dice(0.85, 1), rise, 0.7 * pad, office), 0, -depth / 2, seat
    )
    if dice.chance(0.75 if office else 0.3):
        parts += _open_arms(dice, width + 0.05, depth, seat - pad, seat + dice(0.15, 0.23))
        width += 0.1
    size = (width, depth + 0.1, seat + rise)
    return Item(Label.CHAIR, size, parts, ledges=_seat(cushion[0], depth, 0.02, seat))


def any_chair(dice: Dice) -> Item:
    """Return a side chair or an office chair."""
    return chair(dice, office=dice.chance(0.45))


def stool(dice: Dice, height: float | None = None) -> Item:
    """Return a stool, which may have a low back."""
    width, height, pad = dice(0.3, 0.42), height or dice(0.42, 0.78), dice(0.03, 0.09)
    soft, top = dice.pick(0.04, 1.0), height - pad
    parts = (
        stem(dice, 0.25, top) if dice.chance(0.3) else splayed_legs(dice, width, width, top, 0.05)
    )
    parts.append(Part((0, 0, top), (width, width, pad), 0, (soft, soft, 0.03)))
    if dice.chance(0.3):
        parts += shifted(_back(dice, width, dice(0.2, 0.35), 0.04, False), 0, -width / 2, height)
        return Item(Label.CHAIR, (width, width, height + 0.3), parts)
    return Item(Label.STOOL, (width, width, height), parts)


class _Suite:
    """The style that the pieces of an upholstered suite share."""

    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.depth, self.seat, self.height = dice(0.65, 1), dice(0.38, 0.48), dice(0.66, 1.02)
        self.back, self.arm, self.soft = dice(0.1, 0.25), dice(0.07, 0.26), dice(0.02, 0.12)
        self.arm_top = min(self.seat + dice(0.08, 0.32), self.height)
        self.lift, self.lean = dice.pick(0.03, 0.05, dice(0.08, 0.24)), dice(0, 0.25)
        self.arms = dice.pick("block", "block", "block", "rolled", "rolled", "open", "none")
        self.cushioned, self.lumps = dice.chance(0.6), dice(0.003, 0.018)
        self.cover = int(dice.chance(0.2))

    def piece(self, width: float, seats: int, ends: tuple[int, ...] = SIDES) -> list[Part]:
        """Return a run of seats with arms at the given ends."""
        depth, seat, back, soft, lift = self.depth, self.seat, self.back, self.soft, self.lift
        rear, size = (back - depth) / 2, (width - 0.02, back, self.height - lift - 0.04)
        parts = [
            Part((0, 0, lift), (width - 0.02, depth - 0.04, seat - lift - 0.1), 0, 0.03),
            Part((0, rear, lift), size, 0, soft, self.lean / 2, lumps=self.lumps / 2),
            *legs(self.dice, width, depth, lift + 0.01),
        ]
        arm = self.arm if self.arms in ("block", "rolled") else 0.0
        if self.arms == "open":
            parts += _open_arms(self.dice, width, depth, lift, seat + 0.18)
        for x in [i * (width - arm) / 2 for i in ends if arm]:
            parts.append(Part((x, 0, lift), (arm, depth, self.arm_top - lift), 0, soft))
            if self.arms == "rolled":
                roll = (arm + 0.07, depth, 0.18)
                parts.append(Part((x, 0, self.arm_top - 0.15), roll, 0, 0.1, lumps=self.lumps))
        inner = width - arm * len(ends)
        for x in spaced(seats, inner):
            x, w = x - arm * sum(ends) / 2, inner / seats
            base, size = (x, back / 2, seat - 0.15), (w, depth - back, 0.16)
            parts.append(Part(base, size, self.cover, soft, 0.04, lumps=self.lumps))
            if self.cushioned:
                base, size = (x, rear + back / 2 + 0.04, seat), (w, 0.18, self.height - seat + 0.03)
                parts.append(Part(base, size, self.cover, 0.09, 0.1 + self.lean, lumps=self.lumps))
        return parts

    def ledges(self, width: float, y: float = 0.0) -> tuple[Ledge]:
        """Return the seat of a piece that is this wide, and has its middle at `y`."""
        rear = self.back + 0.12 * self.cushioned
        return _seat(width - 2 * self.arm, self.depth - rear, y + rear / 2, self.seat)


def armchair(dice: Dice) -> Item:
    """Return an upholstered chair: square, tub-shaped, or low and reclined."""
    width, kind = dice(0.62, 1), dice.pick("square", "square", "square", "square", "tub", "low")
    suite = _Suite(dice)
    depth, seat, height, lift = min(suite.depth, width + 0.1), suite.seat, suite.height, suite.lift
    suite.depth, suite.arm = depth, min(suite.arm, 0.2 * width)
    if kind == "square":
        parts = suite.piece(width, 1)
    elif kind == "tub":
        wall = ring((width, depth, 0.85 * height - lift), dice(0.06, 0.14), 0, 0.08, range(-1, 6))
        cushion = (0.85 * width, 0.9 * depth, seat - lift)
        parts = shifted(wall, z=lift) + legs(dice, 0.7 * width, 0.7 * depth, lift + 0.01)
        parts.append(Part((0, 0.03, lift), cushion, suite.cover, (0.25, 0.25, 0.05), lumps=0.005))
    else:
        width, pad, lean = 0.8 * width, dice(0.06, 0.16), dice(0.25, 0.6)
        size, rest = (width, 0.75 * depth, pad), (width, pad, height - 0.28)
        parts = [
            Part((0, 0.1 * depth, 0.38 - pad), size, 0, 0.06, dice(0.05, 0.25), lumps=0.008),
            Part((0, -0.36 * depth, 0.27), rest, 0, 0.06, lean, 0, (-0.04, 2 * width), 0.008),
            *dice.pick(runners(dice, width, 0.8 * depth, 0.3), stem(dice, 0.3, 0.3)),
        ]
        if dice.chance(0.5):
            parts += _open_arms(dice, width + 0.05, 0.8 * depth, 0.05, 0.52)
    return Item(
        Label.CHAIR, (width, depth, height), parts, clearance=0.15, ledges=suite.ledges(width)
    )


def sofa(dice: Dice) -> Item:
    """Return a straight sofa of two to four seats."""
    if dice.chance(0.1):
        return furniture.sofa(dice)
    suite, seats = _Suite(dice), dice.pick(2, 2, 3, 3, 3, 4)
    width = seats * dice(0.52, 0.7) + 0.25
    parts = suite.piece(width, dice.pick(seats, seats, 1))
    size = (width, suite.depth, suite.height)
    return Item(Label.SOFA, size, parts, clearance=0.2, ledges=suite.ledges(width))


def sectional(dice: Dice) -> Item:
    """Return an L-shaped sofa, whose second leg has a back or is a chaise."""
    suite, width, reach, end = _Suite(dice), dice(2, 3.4), dice(0.6, 1.9), dice.side()
    depth, x = suite.depth, end * (width - suite.depth) / 2
    parts = shifted(suite.piece(width, round(width / 0.7), (-end,)), y=-reach / 2)
    if reach < 0.9:
        size = (depth, reach + 0.1, suite.seat - suite.lift)
        parts.append(Part((x, depth / 2 - 0.05, suite.lift), size, 0, 0.07, lumps=suite.lumps))
    else:
        leg = suite.piece(reach + depth - 0.1, round(reach / 0.7) + 1, (end,))
        parts += shifted(leg, x, 0.05, 0.005, end * math.pi / 2)
    size = (width, depth + reach, suite.height)
    return Item(Label.SOFA, size, parts, ledges=suite.ledges(width - 0.3, -reach / 2))


def ottoman(dice: Dice) -> Item:
    """Return a pouffe, a footstool or a beanbag."""
    width, height, lift = dice(0.4, 0.9), dice(0.34, 0.5), dice.pick(0.01, 0.04, 0.16)
    depth, soft = width * dice(0.6, 1), dice.pick(0.05, 0.08, 1.0)
    size = (width, depth, height - lift)
    if dice.chance(0.15):
        parts = [Part((0, 0, 0), (width, depth, 1.3 * height), 0, 0.3, lumps=0.035, taper=-0.3)]
        return Item(Label.OTHER_FURNITURE, (width, depth, 1.3 * height), parts)
    parts = [Part((0, 0, lift), size, 0, (soft, soft, 0.05), lumps=0.006)]
    parts += legs(dice, 0.8 * width, 0.8 * depth, lift + 0.01)
    return Item(Label.OTTOMAN, (width, depth, height), parts, surface=height)


def bench(dice: Dice, width: float | None = None) -> Item:
    """Return a bench: bare, or boxed in and backed like a booth."""
    width, depth, seat = width or dice(1, dice.pick(2.4, 4)), dice(0.35, 0.6), dice(0.42, 0.5)
    pad = dice.pick(0.05, 0.1, seat)
    parts = [Part((0, 0, seat - pad), (width, depth, pad), 0, 0.03)]
    if pad < seat:
        parts += dice.pick(legs, runners)(dice, width - 0.1, depth, seat - pad)
    height = seat + dice.pick(0, dice(0.35, 0.7))
    if height > seat:
        size = (width, dice(0.05, 0.14), height - seat + 0.05)
        parts.append(Part((0, 0.06 - depth / 2, seat - 0.05), size, 1, 0.04, dice(0, 0.15)))
    ledges = _seat(width, depth - 0.1, 0.05, seat)
    return Item(Label.BENCH, (width, depth, height), parts, clearance=0.2, ledges=ledges)
