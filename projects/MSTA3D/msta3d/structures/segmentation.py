from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.naming import Naming

MEASURES = ("size", "centre", "heading", "storey")
_PER_OBJECT = ("label", "score", "box", "masks", "ids", "naming", "track", *MEASURES)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The I objects of a scan of N points, in the file's own order, coordinates and unit.

    Index it as an array of objects: `result[result.score > 0.5]` keeps all that is known of those
    objects, and numbers them anew in `instance`. The points of the others get -1.

    Attributes:
        instance: Each point's object, (N,) int32; -1 for none.
        label: Each object's index into `classes`, (I,) int64; -1 if no name was found.
        score: Each object's confidence, (I,) float32; descending unless they were named.
        box: The minimum and maximum corners of each object's points, (I, 6) float64.
        classes: The class names.
        superpoints: Each point's fine and coarse superpoint, (N, 2), with -1 for an unused point.
            None if the objects were given or read from a file.
        masks: The objects' masks before each point went to one of them, (I, N) bool, or None.
        frame: The unit and up direction that the scan was taken to have; None if unknown.
        ids: The distinct ids under which the objects are written, (I,). None numbers them from 0.
        naming: What an image-text model made of them, if one named them.
        track: After tracking, each object's id that lasts across the scans, (I,) int64.
        fields: Any other values by name, each (I, ...), such as those that a head predicts.
        structure: What each point outside the objects is, (N,) int8: 0 wall, 1 floor, 2 ceiling,
            and -1 for any other point. None if unknown, as from a model that was not taught them.
        size: The length, width and height of each object's upright box in metres, (I, 3), with
            the length at least the width. None, like the next three, if it was never measured.
        centre: The centre of that box in the file's coordinates, (I, 3).
        heading: The angle from x to its length, anticlockwise from above once the scan stands
            upright, (I,), in radians from -pi/2 to pi/2.
        storey: The storey that has most of each object, (I,) int64, from 0 for the lowest.
    """

    instance: np.ndarray
    label: np.ndarray
    score: np.ndarray
    box: np.ndarray
    classes: tuple[str, ...]
    superpoints: np.ndarray | None = None
    masks: csr_matrix | None = None
    frame: Frame | None = None
    ids: np.ndarray | None = None
    naming: Naming | None = None
    track: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    structure: np.ndarray | None = None
    size: np.ndarray | None = None
    centre: np.ndarray | None = None
    heading: np.ndarray | None = None
    storey: np.ndarray | None = None

    def __post_init__(self) -> None:
        count, points = len(self), len(self.instance)
        shapes: dict = dict.fromkeys(
            ("label", "score", "ids", "track", "heading", "storey"), (count,)
        )
        shapes.update(dict.fromkeys(("size", "centre"), (count, 3)))
        shapes.update(dict.fromkeys(("instance", "structure"), (points,)))
        shapes.update(box=(count, 6), superpoints=(points, 2), masks=(count, points))
        for name, shape in shapes.items():
            if (value := getattr(self, name)) is not None and value.shape != shape:
                raise InputError(f"{name} has the shape {value.shape}, and not {shape}")
        if len({getattr(self, name) is None for name in MEASURES}) > 1:
            raise InputError("size goes with centre, heading and storey: give all four or none")
        for name, values in (self.fields | dict(naming=(self.naming or self).label)).items():
            if len(values) != count:
                raise InputError(f"{name} has {len(values)} rows for {count} objects")
        ends = dict(instance=count, label=len(self.classes), structure=len(STRUCTURE))
        for name, end in ends.items():
            if (values := getattr(self, name)) is None:
                continue
            if values.dtype.kind != "i" or values.min(initial=0) < -1 or (values >= end).any():
                raise InputError(f"{name} must hold whole numbers from -1 to {end - 1}")
        if self.ids is not None and len(np.unique(self.ids[self.ids >= 0])) < count:
            raise InputError("ids must be distinct, and 0 or more")

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, index: Any) -> "Segmentation":
        """Select objects by a number, a slice, numbers or a boolean mask."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        if len(np.unique(rows)) < len(rows):
            raise InputError("an object cannot be selected twice, since a point has one object")
        numbers = np.full(len(self) + 1, -1, np.int32)
        numbers[rows] = np.arange(len(rows))
        known = {k: v[rows] for k in _PER_OBJECT if (v := getattr(self, k)) is not None}
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, instance=numbers[self.instance], fields=fields, **known)

    @property
    def object_ids(self) -> np.ndarray:
        """`ids`, or else 0 to I - 1."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def class_name(self, index: int) -> str | None:
        """Return the name of an object's class, if it has one."""
        return self.classes[self.label[index]] if self.label[index] >= 0 else None

    def corners(self, frame: Frame) -> np.ndarray:
        """Return the upright boxes' corners in the model's coordinates of `frame`, (I, 8, 3).

        The first four are the bottom's, anticlockwise from above, and the others lie over them.
        """
        assert self.size is not None and self.centre is not None and self.heading is not None
        signs = [(*xy, z) for z, xy in product((-1, 1), [(-1, -1), (1, -1), (1, 1), (-1, 1)])]
        along, across, up = np.moveaxis(self.size[:, None] / 2 * signs, 2, 0)
        cos, sin = np.cos(self.heading)[:, None], np.sin(self.heading)[:, None]
        offsets = np.stack([along * cos - across * sin, along * sin + across * cos, up], 2)
        return frame.to_model(self.centre)[:, None] + offsets

    @property
    def shades(self) -> np.ndarray:
        """What picks each object's colour, (I,): its track, so that it keeps that, or its id."""
        return self.object_ids if self.track is None else self.track
