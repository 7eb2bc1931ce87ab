"""One scan of a room, laid on the last one and compared with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from msta3d.geometry.registration import Outline, bend, register
from msta3d.geometry.skin import BUILT, CELL, LOOSE, Skin
from msta3d.geometry.thinning import first_of_each, group_means, number_cells
from msta3d.ops.objects import claim_superpoints, scoring
from msta3d.structures.frame import Frame, move
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.tracking.changes import Change, find_changes
from msta3d.tracking.differences import FAR, Comparison

WEAK = 0.5  # Objects with this part of the threshold's score continue a track, but start none.
MAP_POINTS = 20_000


class Visit:
    """A scan of N points, of which M stand for its surface.

    Args:
        head: A model's `PromptHead`.
        scan: The scan, encoded.
        frame: The way from its file's coordinates to those of `scan`.
        earlier: The last visit that is aligned; None for the first.

    Attributes:
        placement: The transform from `scan` to the first scan, (4, 4); None if none was found.
        overlap: What `register` reached.
        objects: All that the model finds, also the weak ones.
        cells: The surface point for each of the scan's, (N,).
        fine: The superpoint of each surface point, (M,).
        skin: The surface in the first scan, without the drift between the two.
        gone: The earlier visit's `known` against `skin`; None if the two are not compared.
        new: The reverse.
        changes: What differs between them.
        unseen: The points of that `known` which lie where this scan does not reach, (U,).
        known: `skin` and then those, for the next visit to be compared with.
    """

    def __init__(self, head: Any, scan: EncodedScan, frame: Frame, earlier: "Visit | None") -> None:
        xyz, fine = scan.xyz.cpu().numpy(), scan.superpoints.cpu().numpy()
        colours = np.log(1.1 + scan.means[:, 3:6].cpu().numpy().clip(-1, 1))[fine]
        self.scan, self.frame, self.outline, self.overlap = scan, frame, Outline(xyz, colours), 1.0
        self.placement: np.ndarray | None = np.eye(4)
        if earlier:
            # Both are in metres by now, so the guess is rigid whatever the files' units.
            guess = replace(earlier.frame, scale=frame.scale).matrix @ np.linalg.inv(frame.matrix)
            step, self.overlap = register(self.outline, earlier.outline, guess)
            self.placement = None if step is None else earlier.placement @ step
        self.objects = scoring(head.answer(scan, Prompt()), WEAK * head.score_thr["all"])
        self.cells = number_cells(xyz, CELL)
        first, xyz = first_of_each(self.cells), group_means(xyz, self.cells)
        self.fine, colours = fine[first], colours[first]
        if earlier and self.placement is not None:
            xyz = bend(move(xyz, self.placement), earlier.known.tree)
        owner = claim_superpoints(self.objects, self.fine, 0)[1]
        rest = np.where(head.on_structure(scan)[self.fine], BUILT, LOOSE)
        values = (
            self.outline.heights[first],
            colours - colours.mean(0),
            np.where(owner < 0, rest, owner),
        )
        self.skin = Skin(xyz, *values)
        self.known: Skin = self.skin
        self.gone: Comparison | None = None
        self.new: Comparison | None = None
        self.changes: list[Change] = []
        self.unseen = np.zeros(0, int)
        if earlier and self.placement is not None:
            self._compare(earlier.known)

    def distances(self) -> np.ndarray:
        """Return some places that only one of the two scans shows, and their gaps, (P, 4).

        A gap is how far off the other scan is, up to `FAR`. It is negative in the earlier scan.
        """
        parts = [np.zeros((0, 4))]
        for sign, side in ((-1, self.gone), (1, self.new)):
            if side:
                parts.append(np.c_[side.own.xyz, sign * side.gaps][side.gaps >= side.radius])
        return np.random.default_rng(0).permutation(np.concatenate(parts))[:MAP_POINTS]

    def _compare(self, known: Skin) -> None:
        self.gone, self.new = Comparison(known, self.skin), Comparison(self.skin, known)
        self.changes, unseen = find_changes(self.gone, self.new), self.gone.gaps >= FAR
        for change in self.changes:
            unseen[change.before] = False
        self.unseen = np.flatnonzero(unseen)
        if len(self.unseen):
            self.known = self.skin.joined(known, self.unseen)
