"""A result while it is corrected. Every correction is one `Edit`, whose inverse is another."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, vstack

from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.naming import PER_OBJECT
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import FIRST_OBJECT, FIRST_STRUCTURE, NOTHING, Segmentation


class Facts(NamedTuple):
    """What the user can say of an object."""

    name: str | None
    confirmed: bool = False


@dataclass(frozen=True, eq=False)
class Edit:
    """Gives P rows an owner, and some objects new facts.

    Attributes:
        text: What the user did.
        rows: Points, and after them any faces that have labels of their own, (P,), ascending.
        owner: Their code, as `Segmentation.owners` has it: one for all, or (P,).
        sure: Whether the user vouches for that, outside the objects: one for all, or (P,).
        facts: By code. None takes back the making of an object.
        click: The object's code and the point, if a click on it led to this.
    """

    text: str
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    owner: Any = NOTHING
    sure: Any = False
    facts: Mapping[int, Facts | None] = field(default_factory=dict)
    click: tuple[int, int] | None = None


class Draft:
    """The labels of a scan's N points and of F faces, as edits have left them.

    Args:
        start: The result before any of them.
        scan: Its scan.

    Attributes:
        owner: Each row's code, (N + F,). F is 0 unless the faces have labels of their own.
        sure: Whether the user vouches for it, (N + F,).
        facts: By code. An object lasts as long as it has a row, and its code is never used again.
    """

    def __init__(self, start: Segmentation, scan: Scan) -> None:
        self.start, self.points = start, len(scan)
        self._faces = None if start.face_instance is None else scan.faces
        self.owner = self._first_owners()
        self.sure = np.zeros(len(self.owner), bool)
        if start.confirmed_points is not None:
            self.sure[: self.points] = start.confirmed_points
        confirmed = np.zeros(len(start), bool) if start.confirmed is None else start.confirmed
        self.facts = {
            FIRST_OBJECT + row: Facts(start.class_name(row), bool(confirmed[row]))
            for row in range(len(start))
        }
        self._sizes = np.bincount(self.owner, minlength=self.new_code)

    @property
    def new_code(self) -> int:
        """The code of the next object to be made."""
        return FIRST_OBJECT + len(self.facts)

    @property
    def codes(self) -> np.ndarray:
        """Those of the I objects that there are, (I,), ascending."""
        return FIRST_OBJECT + np.flatnonzero(self._sizes[FIRST_OBJECT:])

    def id_of(self, codes: Any) -> Any:
        """Return objects' ids. Each keeps its own, and new ones follow all of the start's."""
        ids, rows = self.start.object_ids, np.subtract(codes, FIRST_OBJECT)
        new = ids.max(initial=-1) + 1 + np.arange(np.max(rows, initial=0) + 1)
        return np.append(ids, new)[rows]

    def rows_of(self, codes: Collection[int]) -> np.ndarray:
        """Return the rows that have one of these owners."""
        return np.flatnonzero(self._among(codes)[self.owner])

    def rows_at(self, points: np.ndarray) -> np.ndarray:
        """Return the rows of some points, (N,) bool, and of the faces that are mostly of them."""
        faces = [] if self._faces is None else [points[self._faces].sum(1) > 1]
        return np.flatnonzero(np.concatenate([points, *faces]))

    def assign(
        self,
        text: str,
        rows: np.ndarray,
        owner: int,
        chosen: Collection[int] = (),
        name: str = "object",
    ) -> Edit:
        """Return the edit that gives rows to an owner. `new_code` makes an object with that `name`.

        Confirmed objects keep their rows unless they are `chosen`. An object whose rows change is
        no longer confirmed. The user vouches for a wall, floor or ceiling, but not for what is
        left when an object goes.
        """
        sure, before = FIRST_STRUCTURE <= owner < FIRST_OBJECT, self.owner[rows]
        locked = [code for code, own in self.facts.items() if own.confirmed and code not in chosen]
        changes = (before != owner) | (sure & ~self.sure[rows])
        rows = rows[changes & ~self._among(locked)[before]]
        if not len(rows):
            return Edit(text)
        touched = {owner, *np.flatnonzero(np.bincount(self.owner[rows])).tolist()}
        facts = {code: Facts(self.facts[code].name) for code in touched & self.facts.keys()}
        return Edit(
            text,
            rows,
            owner,
            sure,
            facts | ({owner: Facts(name)} if owner == self.new_code else {}),
        )

    def confirm_all(self, text: str) -> Edit:
        """Return the edit that confirms every object, and all that lies between them."""
        rows = np.flatnonzero((self.owner < FIRST_OBJECT) & ~self.sure)
        facts = {code: Facts(self.facts[code].name, True) for code in self.codes.tolist()}
        return Edit(text, rows, self.owner[rows], True, facts)

    def changes(self, edit: Edit) -> bool:
        """Tell whether an edit that this draft has made would do anything."""
        return len(edit.rows) > 0 or any(self.facts.get(c) != f for c, f in edit.facts.items())

    def apply(self, edit: Edit) -> Edit:
        """Make an edit, and return the one that takes it back."""
        rows, facts = edit.rows, {code: self.facts.get(code) for code in edit.facts}
        inverse = Edit(edit.text, rows, self.owner[rows], self.sure[rows], facts)
        self.owner[rows], self.sure[rows] = edit.owner, edit.sure
        self.facts = {c: f for c, f in {**self.facts, **edit.facts}.items() if f is not None}
        sizes = np.append(self._sizes, 0)
        sizes += np.bincount(self.owner[rows], minlength=len(sizes))
        sizes -= np.bincount(inverse.owner, minlength=len(sizes))
        self._sizes = sizes[: self.new_code]
        return inverse

    def objects(self) -> Segmentation:
        """Return the objects of `codes`, without their points and measures."""
        start, codes = self.start, self.codes
        facts = [self.facts[code] for code in codes.tolist()]
        names = dict.fromkeys([*start.classes, *(own.name for own in facts if own.name)])
        labels = {name: label for label, name in enumerate(names)}
        label = np.array([labels.get(own.name or "", -1) for own in facts], np.int64)
        confirmed = np.array([own.confirmed for own in facts], bool)

        def kept(values: Any, new: float = 0) -> Any:
            if values is None:
                return None
            values = np.concatenate([values, np.full((1, *values.shape[1:]), new, values.dtype)])
            return values[(codes - FIRST_OBJECT).clip(max=len(start))]

        if naming := start.naming:
            probs = np.pad(kept(naming.probs), [(0, 0), (0, len(names) - len(start.classes))])
            rows: dict = {
                key: kept(getattr(naming, key), key == "mask_score") for key in PER_OBJECT
            }
            rows.update(label=label, probs=probs)
            naming = replace(naming, **rows)
        return Segmentation(
            np.zeros(0, np.int32),
            label,
            np.where(confirmed, np.float32(1), kept(start.score, 1)),
            np.zeros((len(codes), 6)),
            tuple(names),
            frame=start.frame,
            ids=self.id_of(codes),
            naming=naming,
            track=kept(start.track, -1),
            fields={name: kept(values) for name, values in start.fields.items()},
            confirmed=confirmed,
            confirmed_points=np.zeros(0, bool),
        )

    def result(self, scan: Scan) -> Segmentation:
        """Return the corrected result, which has yet to be measured."""
        start, codes, count = self.start, self.codes, self.points
        numbers, kinds = np.full(self.new_code, -1, np.int32), np.full(self.new_code, -1, np.int8)
        numbers[codes], kinds[FIRST_STRUCTURE:FIRST_OBJECT] = (
            range(len(codes)),
            range(len(STRUCTURE)),
        )
        labels = dict(instance=numbers[self.owner])
        if start.structure is not None or self._sizes[FIRST_STRUCTURE:FIRST_OBJECT].any():
            labels["structure"] = kinds[self.owner]
        if start.built_in is not None:  # The user's word counts for more than the model's guess.
            names = (start.class_name(row) for row in range(len(start)))
            renamed = [
                c for c, name in enumerate(names, FIRST_OBJECT) if name != self.facts[c].name
            ]
            made = range(FIRST_OBJECT + len(start), self.new_code)
            renamed += [code for code in made if self.facts[code].name != "object"]
            told = self._among([*range(FIRST_STRUCTURE, FIRST_OBJECT), *renamed])
            guessed = [v for v in (start.built_in, start.face_built_in) if v is not None]
            labels["built_in"] = np.concatenate(guessed) & ~told[self.owner]
        arrays: dict = {name: values[:count] for name, values in labels.items()}
        if self._faces is not None:
            arrays |= {f"face_{name}": values[count:] for name, values in labels.items()}
        return replace(
            self.objects(),
            box=scan.boxes(arrays["instance"], len(codes)),
            masks=self._masks(arrays["instance"]),
            confirmed_points=self.sure[:count].copy(),
            **arrays,
        )

    def _masks(self, instance: np.ndarray) -> csr_matrix | None:
        """Keep the overlapping masks of unchanged objects. Any other's is its own points."""
        if (masks := self.start.masks) is None:
            return None
        first, codes, rows = self._first_owners(), self.codes, np.flatnonzero(instance >= 0)
        moved = first != self.owner
        changed = np.isin(codes, np.r_[first[moved], self.owner[moved]])
        members = np.ones(len(rows), bool), (instance[rows], rows)
        both = vstack([csr_matrix(members, (len(codes), self.points)), masks], "csr")
        return both[np.where(changed, np.arange(len(codes)), len(codes) + codes - FIRST_OBJECT)]

    def _first_owners(self) -> np.ndarray:
        faces = [] if self._faces is None else [self.start.on_faces(self._faces).owners()]
        return np.concatenate([self.start.owners(), *faces])

    def _among(self, codes: Collection[int]) -> np.ndarray:
        """Return a table that tells for each code whether it is one of these."""
        table = np.zeros(self.new_code, bool)
        table[list(codes)] = True
        return table
