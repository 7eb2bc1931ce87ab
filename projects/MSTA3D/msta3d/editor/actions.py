"""What the user asks for on the page, as edits."""

import re
from dataclasses import dataclass, replace

import numpy as np

from msta3d.editor.clicks import Clicks
from msta3d.editor.draft import Edit, Facts
from msta3d.editor.history import History
from msta3d.editor.view import View
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.segmentation import FIRST_OBJECT, FIRST_STRUCTURE, NOTHING

NAMES = ("new", "grow", "trim", "paint", "merge", "mark", "rename", "confirm", "confirm_all")
MAX_LETTERS = 100
CRUMB = 0.1  # A new object does not leave less than this share of another.
_KINDS = dict(nothing=NOTHING) | {name: FIRST_STRUCTURE + k for k, name in enumerate(STRUCTURE)}


@dataclass(frozen=True)
class Actions:
    """Each method of `NAMES` returns an edit, and changes nothing.

    Attributes:
        history: Of the draft.
        view: It knows the page's points.
        clicks: The model.
        chosen: The codes of the objects that are chosen on the page, the first one first.
    """

    history: History
    view: View
    clicks: Clicks
    chosen: list[int]

    def __post_init__(self) -> None:
        if not set(self.chosen) <= set(self.history.draft.codes.tolist()):
            raise InputError("That object is gone")

    def new(self, point: int) -> Edit:
        """Make the object that the model finds at one of the page's points, or split it off."""
        draft, row = self.history.draft, self._clicked(point, ())
        owners = draft.owner[: draft.points]
        points, name = self.clicks.new(row, (owners == owners[row]) & (owners >= FIRST_OBJECT))
        left = np.bincount(owners, ~points) / np.bincount(owners).clip(1)
        points |= (left < CRUMB)[owners] & (owners >= FIRST_OBJECT)
        edit = draft.assign("new object", self._free(points, row), draft.new_code, (), name)
        return replace(edit, click=(draft.new_code, row))

    def grow(self, point: int) -> Edit:
        """Give the chosen object a point, and what the model says goes with it."""
        return self._refine("grow", point, self._one())

    def trim(self, point: int) -> Edit:
        """Likewise, take them from it."""
        return self._refine("trim", point, NOTHING)

    def paint(self, points: str, kind: str) -> Edit:
        """Give points to the chosen object or a new one, or make them one of `_KINDS`.

        Those take points only from the chosen objects, if there are any.
        """
        draft = self.history.draft
        rows = draft.rows_at(self.view.points(points))
        if kind == "object":
            owner = self._one() if self.chosen else draft.new_code
            return draft.assign(f"paint {self._ids()}", rows, owner, self.chosen)
        if self.chosen:
            rows = rows[np.isin(draft.owner[rows], self.chosen)]
        text = "erase" if kind == "nothing" else f"paint {kind}"
        return draft.assign(text, rows, _KINDS[kind], self.chosen)

    def merge(self) -> Edit:
        """Add the other chosen objects to the first."""
        if len(self.chosen) < 2:
            raise InputError("Choose two or more objects to merge, with Shift")
        draft, (first, *others) = self.history.draft, self.chosen
        return draft.assign(f"merge {self._ids()}", draft.rows_of(others), first, self.chosen)

    def mark(self, kind: str) -> Edit:
        """Make the chosen objects one of `_KINDS`. "nothing" deletes them."""
        text = f"delete {self._ids()}" if kind == "nothing" else f"mark {self._ids()} as {kind}"
        draft = self.history.draft
        return draft.assign(text, draft.rows_of(self._some()), _KINDS[kind], self.chosen)

    def rename(self, name: str) -> Edit:
        """Name the chosen objects. A name that the result has in another letter case is that."""
        name, facts = " ".join(str(name).split()), self.history.draft.facts
        if not (0 < len(name) <= MAX_LETTERS and name.isprintable()):
            raise InputError(f"A name has from 1 to {MAX_LETTERS} printable letters")
        if name.casefold().removesuffix("s") in STRUCTURE or re.fullmatch(r"[-+]?[\d.]+", name):
            raise InputError("A number is no name; for wall, floor and ceiling, press 7, 8 or 9")
        others = [own.name for code, own in facts.items() if own.name and code not in self.chosen]
        known = {other.casefold(): other for other in (*others, *self.history.draft.start.classes)}
        name = known.get(name.casefold(), name)
        named = {code: facts[code]._replace(name=name) for code in self._some()}
        return Edit(f"rename {self._ids()}", facts=named)

    def confirm(self) -> Edit:
        """Confirm the chosen objects, or take that back if they all are."""
        facts = {code: self.history.draft.facts[code] for code in self._some()}
        now = not all(own.confirmed for own in facts.values())
        text = f"{'confirm' if now else 'unconfirm'} {self._ids()}"
        return Edit(text, facts={code: Facts(own.name, now) for code, own in facts.items()})

    def confirm_all(self) -> Edit:
        return self.history.draft.confirm_all("confirm all")

    def _refine(self, verb: str, point: int, owner: int) -> Edit:
        draft, code, row = self.history.draft, self._one(), self._clicked(point, self.chosen)
        mask = draft.owner[: draft.points] == code
        if mask[row] == (owner == code):
            side = "in the object already" if mask[row] else "not in the object"
            raise InputError(f"That point is {side}")
        earlier = [s.click[1] for s in self.history.done if s.click and s.click[0] == code]
        points = self.clicks.refine(mask, [*(other for other in earlier if other != row), row])
        edit = draft.assign(f"{verb} {self._ids()}", self._free(points, row), owner, self.chosen)
        return replace(edit, click=(code, row))

    def _clicked(self, point: int, allowed: list[int] | tuple) -> int:
        draft, row = self.history.draft, int(self.view.rows[point])
        owner = int(draft.owner[row])
        if owner >= FIRST_OBJECT and draft.facts[owner].confirmed and owner not in allowed:
            raise InputError(f"#{draft.id_of(owner)} is confirmed, so it keeps its points")
        return row

    def _free(self, points: np.ndarray, clicked: int) -> np.ndarray:
        """Return the rows of a model's answer. It overrules the user only where they clicked."""
        draft = self.history.draft
        points[clicked] = True
        rows = draft.rows_at(points)
        return rows if draft.sure[clicked] else rows[~draft.sure[rows]]

    def _some(self) -> list[int]:
        if not self.chosen:
            raise InputError("Choose an object first")
        return self.chosen

    def _one(self) -> int:
        if len(self._some()) > 1:
            raise InputError("Choose only one object")
        return self.chosen[0]

    def _ids(self) -> str:
        ids = self.history.draft.id_of(np.array(self.chosen, int))
        return ", ".join(f"#{number}" for number in ids) or "a new object"
