"""What every writer is given."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from msta3d.geometry.sizes import measure_objects
from msta3d.geometry.surface import Surface
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Export:
    """A segmented scan of N points on its way to the disk.

    Attributes:
        scan: The points.
        result: Their objects, which are measured here if they come without sizes.
        source: The file that the scan came from, if any.
        options: Which of the optional formats are asked for.
        changes: After tracking, what the viewer lists as changed.
        truth: In a test, each point's true object, (N,), for the picture; -1 for none.
    """

    scan: Scan
    result: Segmentation
    source: Path | None = None
    options: dict[str, bool] = field(default_factory=dict)
    changes: dict | None = None
    truth: np.ndarray | None = None

    def __post_init__(self) -> None:
        if len(self.result.instance) != len(self.scan):
            raise InputError(f"{len(self.result.instance)} ids for {len(self.scan)} points")
        if self.result.size is None:
            object.__setattr__(self, "result", measure_objects(self.result, self.scan, self.frame))

    @cached_property
    def on_faces(self) -> Segmentation | None:
        """The result for the scan's faces, if it has any."""
        return None if self.scan.faces is None else self.result.on_faces(self.scan.faces)

    @cached_property
    def surface(self) -> Surface:
        return Surface.of(self.scan, self.frame)

    @property
    def frame(self) -> Frame:
        """The result's, or else the one that the file states."""
        return self.result.frame or Frame.stated(self.scan)
