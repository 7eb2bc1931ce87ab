import re

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.language import wording
from msta3d.synthetic.language.sentences import describe_scan

# Chairs: 1 is red, small and by the door; 2 is blue, large and far; 3 is nearly as red as 1.
THINGS = {
    1: (5, (1, 0, 0), 0.4, (200, 30, 30)),
    2: (5, (5, 0, 0), 0.9, (30, 60, 200)),
    3: (5, (3, 0, 0), 0.6, (200, 130, 130)),
    4: (8, (0, 0, 0), 0.5, (240, 240, 240)),
}


def sentences(with_new):
    label, place, size, rgb = (
        np.repeat(values, 200, 0) for values in zip(*THINGS.values(), strict=True)
    )
    xyz = place + size[:, None] * np.random.default_rng(0).random((800, 3))
    fields = dict(semantic=label, instance=np.repeat(list(THINGS), 200))
    scan = Scan(xyz, rgb.astype(np.uint8), fields=fields)
    return describe_scan(Dice(np.random.PCG64(0)), scan, 400, with_new)


def says(sentence, words):
    return re.search(rf"\b({'|'.join(words)})\b", sentence["text"])


def test_each_sentence_is_true_of_its_target_alone():
    clues = {
        1: [*wording.RELATIONS["nearest"], *wording.SIZES["smallest"], *wording.SIZES["lowest"]],
        2: [
            *wording.RELATIONS["farthest"],
            *wording.SIZES["largest"],
            *wording.SIZES["highest"],
            "blue",
        ],
        4: wording.NAMES[8],
    }
    told = sentences(with_new=True)
    assert {s["target"] for s in told} == {1, 2, 4, None}
    for sentence in told:
        if sentence["target"]:
            assert says(sentence, clues[sentence["target"]]) and not says(sentence, ["red"])
            assert sentence["anchors"] == [4] * sentence["kind"].startswith("relation")
        elif says(sentence, wording.NAMES[5]):
            assert not says(sentence, ["red", "blue", *clues[1], *clues[2]])


def test_training_sees_no_held_out_template_or_pair():
    held_out = ["show me", "of every", "point out", "I mean", "blue (chair|armchair|seat)"]
    assert not any(says(sentence, held_out) for sentence in sentences(with_new=False))
    assert all("new" in s["kind"] for s in sentences(True) if s["target"] and says(s, held_out))
