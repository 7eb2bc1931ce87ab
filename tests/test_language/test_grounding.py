"""Sentences about a room of boxes, whose names are known."""

import numpy as np
import pytest

from msta3d.language import words
from msta3d.language.grounding import ground
from msta3d.language.layout import Layout
from msta3d.language.parsing import parse
from msta3d.models.naming.evidence import measure_extents
from msta3d.synthetic.core.shapes import turn

GREY, RED = (120, 120, 120), (170, 30, 30)
# Each has a name, two corners and a colour. The room is 6 by 5 m, with its window at y = 5.
THINGS = dict(
    window=("window", (2.5, 4.95, 1), (3.5, 5, 2), GREY),
    door=("door", (0, 0.5, 0), (0.05, 1.4, 2), GREY),
    desk=("desk", (4.2, 0, 0.68), (5.6, 0.7, 0.75), GREY),
    west=("box", (1.5, 4, 0), (1.9, 4.4, 0.4), GREY),
    east=("box", (4, 4, 0), (4.4, 4.4, 0.4), RED),
    corner=("box", (0.05, 4.5, 0), (0.45, 4.95, 0.4), GREY),
    top=("box", (4.6, 0.1, 0.75), (4.9, 0.4, 1), GREY),
    below=("box", (5, 0.3, 0), (5.3, 0.6, 0.3), GREY),
    large=("box", (2.2, 0.3, 0), (3, 1.1, 0.9), GREY),
    middle=("box", (2.8, 2.3, 0), (3.2, 2.7, 0.4), GREY),
)


@pytest.fixture(scope="module", params=[0, 2.2])
def answer(request):
    rng = np.random.default_rng(0)
    shell = rng.random((15_000, 3)) * (6, 5, 2.4)
    for part, axis, at in zip(np.split(shell, 5), (2, 0, 0, 1, 1), (0, 0, 6, 0, 5), strict=True):
        part[:, axis] = at
    boxes = [rng.uniform(low, high, (500, 3)) for _, low, high, _ in THINGS.values()]
    xyz, counts = (
        turn(np.concatenate([shell, *boxes]), request.param),
        [15_000] + [500] * len(boxes),
    )
    rgb = np.repeat([GREY, *(thing[3] for thing in THINGS.values())], counts, 0)
    instance = np.repeat(np.arange(-1, len(boxes)), counts)
    structure = np.repeat([1, 0, -1], [3000, 12_000, 500 * len(boxes)])
    extent = measure_extents(xyz, xyz[:, 2], instance, len(boxes))
    layout, kinds = (
        Layout.of(xyz, rgb, instance, structure, extent),
        [t[0] for t in THINGS.values()],
    )

    def answer(text):
        merits, scores = ground(
            parse(text), layout, np.ones(len(kinds)), lambda names: 1.0 * (np.c_[kinds] == names)
        )
        return list(THINGS)[merits.argmax()], scores[merits.argmax()]

    return answer


@pytest.mark.parametrize(
    ("text", "thing"),
    [
        ("the red box", "east"),
        ("the biggest box", "large"),
        ("the box on the desk", "top"),
        ("the box under the desk", "below"),
        ("the box on the floor near the desk", "below"),
        ("the box between the door and the desk", "large"),
        ("the box in the middle of the room", "middle"),
        ("the box in the corner, far from the desk", "corner"),
        ("the box closest to the door", "large"),
        ("the box to the left of the window", "west"),
        ("the box to the right of the window", "east"),
        ("facing the window, the leftmost box", "corner"),
        ("facing the window, the second box from the left", "west"),
        ("This is a grey box. It is near the window, and next to a piano.", "west"),
    ],
)
def test_the_described_thing_ranks_first(answer, text, thing):
    assert answer(text)[0] == thing


def test_a_bare_name_scores_as_the_name_and_what_is_absent_scores_little(answer):
    assert answer("the door") == ("door", 1)
    assert answer("the piano")[1] == 0 and answer("the green door")[1] < 0.05


def test_any_string_of_words_gets_a_score(answer):
    rng = np.random.default_rng(0)
    known = [*words.RELATIONS, *words.PLACES, *words.SIZES, *words.RANKS, *words.NEGATIONS]
    small = ["box", "desk", "it", "its", "this", "you", "and", "from", "thing", "red", "kiln", "."]
    for _ in range(300):
        text = " ".join(
            rng.choice(small if rng.random() < 0.6 else sorted(known)) for _ in range(9)
        )
        assert 0 <= answer(f"{text} the box")[1] <= 1, text
