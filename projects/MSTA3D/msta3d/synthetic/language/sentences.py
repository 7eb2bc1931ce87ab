"""Template sentences about a labelled scan, each true of exactly one object by a clear margin."""

import colorsys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.language import wording

MIN_POINTS = 100  # Smaller objects are rivals, but neither targets nor landmarks.
# Ranges of hue in degrees, of saturation and of value.
COLOURS = dict(
    black=((0, 360), (0, 1), (0, 0.18)),
    white=((0, 360), (0, 0.22), (0.62, 1)),
    grey=((0, 360), (0, 0.2), (0.27, 0.52)),
    brown=((15, 45), (0.32, 1), (0.2, 0.8)),
    red=((-20, 10), (0.4, 1), (0.2, 1)),
    yellow=((48, 68), (0.4, 1), (0.35, 1)),
    green=((80, 165), (0.25, 1), (0.18, 1)),
    blue=((190, 255), (0.25, 1), (0.18, 1)),
    purple=((265, 330), (0.25, 1), (0.18, 1)),
)
COLOUR_MARGINS = (12, 0.1, 0.09)
SHARES = dict(colour=0.25, size=0.15, distance=0.27, stack=0.08, only=0.12, nothing=0.13)


@dataclass(frozen=True, eq=False)
class Thing:
    """An object as its points show it."""

    instance: int
    label: int
    points: int
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray
    size: float
    hsv: tuple[float, ...]

    def has(self, colour: str, roughly: bool = False) -> bool:
        """Tell whether it has a colour plainly, or even `roughly`."""
        ranges = zip(self.hsv, COLOURS[colour], COLOUR_MARGINS, strict=True)
        return all(
            (value - low + roughly * margin) % 360 <= high - low + 2 * roughly * margin
            for value, (low, high), margin in ranges
        )

    def rests_on(self, other: "Thing", slack: float) -> bool:
        """Tell whether it stands on the other's top, within `slack` metres."""
        over = ((self.centre > other.low - slack) & (self.centre < other.high + slack))[:2].all()
        return bool(over and abs(self.low[2] - other.high[2]) < 0.1 + 2 * slack)


class Fact(NamedTuple):
    """What picks out one object of a class, or none."""

    family: str
    label: int
    target: Thing | None
    word: str = ""
    landmark: Thing | None = None


def describe_scan(dice: Dice, scan: Scan, count: int, with_new: bool) -> list[dict]:
    """Return up to `count` sentences about a coloured scan, as `read_sentences` would.

    Args:
        dice: The source of randomness.
        scan: With the fields `semantic` (the ids of `NAMES`) and `instance`, and z up.
        count: The most sentences. A fact may be told in several ways.
        with_new: Whether to use the templates and colour-class pairs that training must not see.
    """
    families = defaultdict(list)
    for fact in _facts(dice, _things(scan)):
        if with_new or (fact.word, fact.label) not in wording.NEW_PAIRS:
            families[fact.family].append(fact)
    sentences = {}
    shares = np.array([SHARES[family] for family in families])
    for family in dice.choice(list(families), count, p=shares / shares.sum()):
        sentence = _tell(dice, dice.pick(*families[family]), with_new and dice.chance(0.3))
        sentences[sentence["text"]] = sentence
    return list(sentences.values())


def _things(scan: Scan) -> dict[int, list[Thing]]:
    """Return the objects that have a name, by class."""
    assert scan.rgb is not None
    things, instance = defaultdict(list), scan.fields["instance"]
    for number, first in zip(*np.unique(instance, return_index=True), strict=True):
        if (label := int(scan.fields["semantic"][first])) in wording.NAMES:
            xyz, rgb = scan.xyz[instance == number], scan.rgb[instance == number]
            hue, *rest = colorsys.rgb_to_hsv(*rgb.mean(0) / 255)
            place = xyz.mean(0), xyz.min(0), xyz.max(0), float(np.linalg.norm(xyz.std(0)))
            things[label].append(Thing(int(number), label, len(xyz), *place, (360 * hue, *rest)))
    return dict(things)


def _facts(dice: Dice, things: dict[int, list[Thing]]) -> Iterator[Fact]:
    landmarks = [one[0] for one in things.values() if len(one) == 1 and one[0].points >= MIN_POINTS]
    yield from (Fact("only", thing.label, thing) for thing in landmarks)
    for label in dice.permutation(sorted(wording.NAMES.keys() - things.keys()))[:6].tolist():
        yield Fact("nothing", label, None, dice.pick("", "", dice.pick(*COLOURS)))
        if landmarks and dice.chance(0.4):
            yield Fact("nothing", label, None, "nearest", dice.pick(*landmarks))
    yield from (Fact("nothing", 0, None) for _ in range(2))
    for label, group in things.items():
        colour = dice.pick(*COLOURS)
        if not any(thing.has(colour, roughly=True) for thing in group):
            yield Fact("nothing", label, None, colour)
        if len(group) > 1:
            for fact in _contrasts(group, [mark for mark in landmarks if mark.label != label]):
                if fact.target and fact.target.points >= MIN_POINTS:
                    yield fact


def _contrasts(group: list[Thing], landmarks: list[Thing]) -> Iterator[Fact]:
    """Yield what tells one of a class's objects from the others. A target may be None."""

    def only(plainly: list[bool], roughly: list[bool]) -> Thing | None:
        return group[plainly.index(True)] if sum(plainly) == sum(roughly) == 1 else None

    def most(values: np.ndarray, margin: float) -> Thing | None:
        second, first = np.argsort(values)[-2:]
        return group[first] if values[first] - values[second] > margin else None

    label = group[0].label
    for colour in COLOURS:
        fits = ([thing.has(colour, roughly) for thing in group] for roughly in (False, True))
        yield Fact("colour", label, only(*fits), colour)
    sizes, tops = np.array([(np.log(t.size + 1e-3), t.high[2]) for t in group]).T
    extremes = dict(largest=sizes, smallest=-sizes, highest=tops, lowest=-tops)
    yield from (Fact("size", label, most(values, 0.3), word) for word, values in extremes.items())
    for mark in landmarks:
        metres = np.array([np.linalg.norm(thing.centre - mark.centre) for thing in group])
        yield Fact("distance", label, most(-metres, 0.6), "nearest", mark)
        yield Fact("distance", label, most(metres, 0.6), "farthest", mark)
        on = ([thing.rests_on(mark, slack) for thing in group] for slack in (0, 0.15))
        under = ([mark.rests_on(thing, slack) for thing in group] for slack in (0, 0.15))
        yield Fact("stack", label, only(*on), "on", mark)
        yield Fact("stack", label, only(*under), "under", mark)


def _tell(dice: Dice, fact: Fact, new_template: bool) -> dict:
    def name(label: int) -> str:
        names = wording.NAMES.get(label)
        return dice.pick(*names[:1], *names) if names else dice.pick(*wording.ABSENT)

    templates: tuple[str, ...]
    words, templates, kind = dict(n=name(fact.label)), wording.PLAIN, "only of its class"
    if fact.landmark:
        words.update(r=dice.pick(*wording.RELATIONS[fact.word]), l=name(fact.landmark.label))
        templates, kind = wording.NEW_RELATION if new_template else wording.RELATION, "relation"
    elif fact.word:
        words.update(a=dice.pick(*(wording.COLOURS | wording.SIZES)[fact.word]))
        templates, kind = wording.NEW_ATTRIBUTE if new_template else wording.ATTRIBUTE, "attribute"
    if (fact.word, fact.label) in wording.NEW_PAIRS:
        kind += ", new pair"
    elif fact.word and new_template:
        kind += ", new template"
    return dict(
        text=dice.pick(*templates).format(**words),
        kind=kind if fact.target else "nothing",
        target=fact.target and fact.target.instance,
        anchors=[fact.landmark.instance] if fact.landmark else [],
    )
