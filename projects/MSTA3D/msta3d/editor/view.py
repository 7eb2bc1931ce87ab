"""What a browser is shown of a draft, and what has changed since it last asked."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from msta3d.editor.draft import Draft, Edit
from msta3d.geometry import thinning
from msta3d.geometry.sizes import upright_box, without_strays
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import FIRST_OBJECT, MEASURES, members
from msta3d.visualization import viewer

FINEST_CELL = 0.01  # Metres.
_MEASURED = 200_000  # The most points of an object that are measured before it is saved.


class View:
    """M points that stand for a scan's N on the page.

    Attributes:
        version: Counts the changes.
        rows: Those points, (M,).
    """

    def __init__(self, title: str, draft: Draft, scan: Scan, frame: Frame) -> None:
        self.draft, self.version = draft, 0
        self.rows, self._stand_in = _stand_ins(scan, frame)
        self._page = viewer.Page(title, scan, frame, self.rows)
        self._changed_at = np.zeros(len(self.rows), np.int32)
        self._measures: dict[int, dict] = {}  # By code, until the object's points change.
        start, first = draft.start, draft.start.owners()
        now = draft.owner[: len(scan)]
        moved = {*np.unique(np.r_[first[first != now], now[first != now]]).tolist()}
        counts = np.bincount(first, minlength=FIRST_OBJECT + len(start))
        for row in range(len(start) if start.size is not None else 0):
            if (code := FIRST_OBJECT + row) not in moved:
                known = {name: getattr(start, name)[row] for name in MEASURES}
                self._measures[code] = dict(known, points=int(counts[code]))

    def points(self, bits: str) -> np.ndarray:
        """Return the points, (N,) bool, that some shown ones stand for: a bit each, in base64."""
        marks = np.unpackbits(np.frombuffer(b64decode(bits), np.uint8), bitorder="little")
        if len(marks) != -(-len(self.rows) // 8) * 8:
            raise InputError("These points are of another scan")
        return np.append(marks[: len(self.rows)], 0).astype(bool)[self._stand_in]

    def note(self, inverse: Edit) -> None:
        """Take note of a step that has been made, given the edit that would take it back."""
        self.version += 1
        shown = self._stand_in[inverse.rows[inverse.rows < len(self._stand_in)]]
        self._changed_at[shown[shown >= 0]] = self.version
        for owners in (inverse.owner, self.draft.owner[inverse.rows]):
            for code in np.flatnonzero(np.bincount(owners)).tolist():
                self._measures.pop(code, None)

    def page(self, scene: dict) -> Iterator[bytes]:
        """Return the whole page as the draft is now, with more for its scene."""
        return self._page.parts(self.draft.owner[self.rows], dict(scene, objects=self._objects()))

    def since(self, version: int) -> dict:
        """Return the objects, and in base64 each shown point that has changed with its owner."""
        changed = np.flatnonzero(self._changed_at > version)
        pairs = np.c_[changed, self.draft.owner[self.rows[changed]]].astype("<u4")
        return dict(objects=self._objects(), owners=b64encode(pairs.tobytes()).decode())

    def _objects(self) -> list[dict]:
        codes = self.draft.codes
        self._measure(sorted({*codes.tolist()} - self._measures.keys()))
        known = [self._measures[code] for code in codes.tolist()]
        columns: dict = {name: np.array([own[name] for own in known]) for name in MEASURES}
        columns.update({name: columns[name].reshape(-1, 3) for name in ("size", "centre")})
        entries = self._page.objects(replace(self.draft.objects(), **columns), codes)
        return [
            entry | dict(points=own["points"]) for entry, own in zip(entries, known, strict=True)
        ]

    def _measure(self, codes: list[int]) -> None:
        """Measure objects by their own points. Their storey would take the whole scan, so is -1."""
        if not codes:
            return
        scan, frame, rows = self._page.scan, self._page.frame, self.draft.rows_of(codes)
        groups = np.searchsorted(codes, self.draft.owner[rows])
        for code, own in zip(codes, members(groups, len(codes)), strict=True):
            points = rows[own][rows[own] < len(scan)]
            used = points[self._stand_in[points] >= 0][:: 1 + len(points) // _MEASURED]
            xyz = frame.to_model(scan.xyz[used] if len(used) else self._page.origin[None])
            middle, size, heading = upright_box(without_strays(xyz - xyz[0]))
            self._measures[code] = dict(
                size=size,
                centre=frame.to_file(middle + xyz[0]),
                heading=heading,
                storey=-1,
                points=len(points),
            )


def _stand_ins(scan: Scan, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return the points to show, (M,), and which of them stands for each, (N,); -1 for none.

    Of too many for a page, one stands for each cube of a grid that is about as fine as it can be.
    """
    rows, side = np.flatnonzero(scan.present()), FINEST_CELL
    cells = np.arange(count := len(rows))
    if count > viewer.MAX_POINTS:
        xyz = scan.xyz[rows]
        xyz -= thinning.median_point(xyz)
        xyz *= frame.scale
    while count > viewer.MAX_POINTS:
        cells = thinning.number_cells(xyz, side)
        count = cells.max() + 1
        side *= 1.1 * (count / viewer.MAX_POINTS) ** 0.5
    stand_in = np.full(len(scan), -1, np.int32)
    stand_in[rows] = cells
    return rows[thinning.first_of_each(cells)], stand_in
