from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from msta3d.structures.naming import Naming


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The I objects of a scan of N points, in the file's own order, frame and unit.

    Attributes:
        instance: Each point's object, (N,) int32; -1 for none. Every object has a point.
        label: Each object's index into `classes`, (I,) int64; -1 if naming found none.
        score: Each object's confidence, (I,) float32; descending unless they were named.
        box: The minimum and maximum corners of each object's points, (I, 6) float64.
        classes: The class names.
        superpoints: Each point's fine and coarse superpoint, (N, 2); -1 for an unused point.
        masks: The objects' masks before each point went to one of them, (I, N) bool, or None.
        up: The unit vector that points up in the file's frame.
        unit: Metres per unit of the file.
        ids: The id under which each object is written, (I,), ascending. None numbers them from 0.
        naming: What an image-text model made of them, if one named them.
        track: After tracking, each object's id that lasts across the scans, (I,) int64.
        changes: After tracking, what the viewer lists as changed.
    """

    instance: np.ndarray
    label: np.ndarray
    score: np.ndarray
    box: np.ndarray
    classes: tuple[str, ...]
    superpoints: np.ndarray
    masks: csr_matrix | None = None
    up: tuple[float, float, float] = (0.0, 0.0, 1.0)
    unit: float = 1.0
    ids: np.ndarray | None = None
    naming: Naming | None = None
    track: np.ndarray | None = None
    changes: dict | None = None

    def __len__(self) -> int:
        return len(self.label)

    @property
    def object_ids(self) -> np.ndarray:
        """`ids`, or else 0 to I - 1."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def class_name(self, index: int) -> str | None:
        """Return the name of an object's class, if it has one."""
        return self.classes[self.label[index]] if self.label[index] >= 0 else None

    @property
    def shades(self) -> np.ndarray:
        """What picks each object's colour, (I,): its track, so that it keeps that, or its id."""
        return self.object_ids if self.track is None else self.track
