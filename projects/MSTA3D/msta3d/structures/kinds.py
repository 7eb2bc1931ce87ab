"""The kinds of thing that rooms hold, from general knowledge. No scan was measured for them."""

import csv
import re
import unicodedata
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

EXTENTS = ("length", "width", "height", "base")
_PURPOSE = re.compile(r"(?:some|any|an? )?(?:things?|where|place|objects?) (?:to|for|that) (.+)")
_PREPOSITIONS = "of", "on", "in", "with", "for", "by", "near", "next", "under", "above"
_SMALL_WORDS = "a", "an", "and", "the", "my", "on", "in", "at", "from", "with", "out", "things"


class Kind(NamedTuple):
    """A row of `kinds.tsv`.

    Attributes:
        name: What it is usually called.
        also: Its other names.
        under: The broader kind that it is one of, if any.
        shapes: The classes that the starter takes it for, the likeliest first.
        common: From 1 for rare to 3 for common.
        ranges: The usual least and greatest of `EXTENTS` in metres; the base is over the floor.
        use: What it is for, if there is a word for that.
    """

    name: str
    also: tuple[str, ...]
    under: str
    shapes: tuple[str, ...]
    common: int
    ranges: tuple[tuple[float, ...], ...]
    use: str


@cache
def kinds() -> tuple[Kind, ...]:
    """Return all T kinds."""
    lines = Path(__file__).with_name("kinds.tsv").read_text("utf-8").splitlines()
    return tuple(
        Kind(
            row["name"],
            tuple(filter(None, row["also"].split(","))),
            row["under"],
            tuple(row["shapes"].split(",")),
            int(row["common"]),
            tuple(tuple(int(cm) / 100 for cm in row[key].split("-")) for key in EXTENTS),
            row["use"] or "",
        )
        for row in csv.DictReader(lines, delimiter="\t")
    )


def kind_named(name: str) -> int:
    """Return the kind that has this `plain` name, also in the plural; or -1."""
    forms = name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ves$", "f", name)
    return next(
        (row for form in forms if (row := _by_name().get(form.replace(" ", ""))) is not None), -1
    )


def kind_of(name: str) -> tuple[int, bool]:
    """Return the kind of a name's last noun before any preposition, or -1; and if it says more.

    Case, punctuation, spaces and plural endings do not count.
    """
    words = re.findall(r"\w+", plain(name))
    if (row := kind_named(" ".join(words))) >= 0:
        return row, False
    head = list(takewhile(lambda word: word not in _PREPOSITIONS, words))
    for start in range(len(head)):
        if (row := kind_named(" ".join(head[start:]))) >= 0:
            return row, True
    return -1, False


def kinds_for(text: str) -> tuple[int, ...]:
    """Return the kinds whose use fits a text best, if it is like "something to sit on"."""
    if not (asked := _PURPOSE.fullmatch(" ".join(re.findall(r"\w+", plain(text))))):
        return ()
    wanted = _stems(asked[1])
    shared = [len(wanted & _stems(kind.use)) for kind in kinds()]
    return tuple(row for row, count in enumerate(shared) if count == max(*shared, 1))


def _stems(text: str) -> set[str]:
    """Make "sitting" and "sit" the same, and "storing" and "store"."""
    stems = (re.sub(r"(ing|e|s)$", "", word) for word in text.split() if word not in _SMALL_WORDS)
    return {re.sub(r"(.)\1$", r"\1", stem) for stem in stems}


@cache
def covered(index: int) -> tuple[int, ...]:
    """Return a kind and all narrower ones."""
    below = (row for row, kind in enumerate(kinds()) if kind.under == kinds()[index].name)
    return (index, *(narrower for row in below for narrower in covered(row)))


def plain(name: str) -> str:
    """Return text in lower case, with spaces for underscores."""
    return unicodedata.normalize("NFKC", name).lower().replace("_", " ")


@cache
def _by_name() -> dict[str, int]:
    names = ((row, name) for row, kind in enumerate(kinds()) for name in (kind.name, *kind.also))
    return {name.replace(" ", ""): row for row, name in names}
