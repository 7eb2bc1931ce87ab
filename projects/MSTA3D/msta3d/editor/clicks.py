"""Asking the model which points a click means."""

import warnings
from typing import Any

import numpy as np

from msta3d.geometry import thinning
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan

WHOLE = 400_000  # A scan of more points is encoded only around a click.
# Metres: how far that part reaches, how far the next click may lie from its middle, and its grid.
REACH, NEAR, CELL = 4.0, 2.0, 0.02
SHORTEST = 0.1  # Metres. A shorter object is not split.
HEARD = 20  # Of an object's clicks, the latest so many.


class Clicks:
    """Answers clicks on a scan of N points. It keeps the part that it encoded last.

    Args:
        inferencer: A `PromptedInferencer`.
        scan: The scan.
        frame: Its unit and up direction.
    """

    def __init__(self, inferencer: Any, scan: Scan, frame: Frame) -> None:
        self.inferencer, self.scan, self.frame = inferencer, scan, frame
        self._encoded: Any = None
        self._middle = np.zeros(3)

    def new(self, point: int, whole: np.ndarray) -> tuple[np.ndarray, str]:
        """Return the object at a point: its points, (N,) bool, and its name.

        It leaves out the far end of the `whole`, (N,) bool, that it is to be split from.
        """
        self._look_at(point)
        place, others = self.scan.xyz[point], self.scan.xyz[self._firsts[whole[self._firsts]]]
        gaps = np.linalg.norm((others - place) * self.frame.scale, axis=1)
        far = others[(gaps > SHORTEST) & (gaps == gaps.max(initial=0))][:1]
        found = self.inferencer.find(self._encoded, score_thr=0, click=place, remove=far)
        return self._spread(found.instance == 0), (len(found) and found.class_name(0)) or "object"

    def refine(self, mask: np.ndarray, points: list[int]) -> np.ndarray:
        """Return what the last of an object's clicks adds to it or takes away, (N,) bool.

        Args:
            mask: The object's points, (N,) bool.
            points: Its clicks. The last is to change sides, and the others are to stay.
        """
        self._look_at(point := points[-1])
        places = self.scan.xyz[points]
        gaps = np.linalg.norm((places - places[-1]) * self.frame.scale, axis=1)
        rows = np.array(points)[(gaps < NEAR) | (len(self.scan) <= WHOLE)][::-1][:HEARD]
        # Of clicks that the model sees as one point, the latest counts.
        rows = rows[np.unique(self._encoded.nearest(self.scan.xyz[rows]), return_index=True)[1]]
        inside = mask[rows] != (rows == point)
        add, remove = self.scan.xyz[rows[inside]], self.scan.xyz[rows[~inside]]
        found = self.inferencer.find(self._encoded, mask=mask[self._firsts], add=add, remove=remove)
        return (self._spread(found.instance == 0) != mask) & (mask == mask[point])

    def _look_at(self, point: int) -> None:
        """Encode the scan, or the part around a point, unless that has been done."""
        scan, place, scale = self.scan, self.scan.xyz[point], np.array(self.frame.scale)
        whole = len(scan) <= WHOLE
        if self._encoded and (whole or (np.abs(place - self._middle) * scale).max() <= NEAR):
            return
        if whole:
            part, rows = scan, np.arange(len(scan))
            cells = firsts = rows
        else:
            inside = scan.present()
            for values, middle, reach in zip(scan.xyz.T, place, REACH / scale, strict=True):
                inside &= (values > middle - reach) & (values < middle + reach)
            rows = np.flatnonzero(inside)
            cells = thinning.number_cells((scan.xyz[rows] - place) * scale, CELL)
            firsts = rows[thinning.first_of_each(cells)]
            colours = scan.appearance()
            part = Scan(
                scan.xyz[firsts], None if colours is None else colours[firsts], unit=scan.unit
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They were told when the scan was segmented.
            self._encoded = self.inferencer.encode(part, **self.frame.options(scan))
        self._middle, self._rows, self._cells, self._firsts = place, rows, cells, firsts

    def _spread(self, marked: np.ndarray) -> np.ndarray:
        """Carry marks from the encoded part's points to the scan's, (N,)."""
        points = np.zeros(len(self.scan), bool)
        points[self._rows] = marked[self._cells]
        return points
