from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.label_sets import BUILT_IN, STRUCTURE, building_parts
from msta3d.structures.naming import Naming

MEASURES = ("size", "centre", "heading", "storey")
STOREY_FIGURES = ("floor_area", "ceiling_height")
CONFIRMED = ("confirmed", "confirmed_points")
POINT_LABELS = ("instance", "structure", "built_in")
FACE_LABELS = tuple(f"face_{name}" for name in POINT_LABELS)
# A point's owner, as one code: nothing, then each of `STRUCTURE`, then each object.
NOTHING, FIRST_STRUCTURE, FIRST_OBJECT = 0, 1, 1 + len(STRUCTURE)
_PER_OBJECT = ("label", "score", "box", "masks", "ids", "naming", "track", "confirmed", *MEASURES)


def members(groups: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Yield the rows, ascending, at which `groups`, (N,), is 0, 1 and so on."""
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(count + 1))
    return (order[start:end] for start, end in pairwise(starts))


def leading_corners(faces: np.ndarray, instance: np.ndarray, structure: Any = -1) -> np.ndarray:
    """Return the corner of each face, (F,), whose labels most of the three have.

    Of three that differ, it is one outside the objects if there is any, so that no object gets a
    spike along the floor.
    """
    a, b, c = np.where(instance < 0, -3 - structure, instance)[faces.T]
    least = np.argmin([a, b, c], 0)
    return faces[np.arange(len(faces)), np.select([(a == b) | (a == c), b == c], [0, 1], least)]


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
        track: After tracking, each object's id that lasts across the scans, (I,) int64; or -1.
        fields: Any other values by name, each (I, ...), such as those that a head predicts.
        structure: What each point outside the objects is, (N,) int8: 0 wall, 1 floor, 2 ceiling,
            and -1 for any other point. None if unknown, as from a model that was not taught them.
        size: The length, width and height of each object's upright box in metres, (I, 3), with
            the length at least the width. None, like the next three, if it was never measured.
        centre: The centre of that box in the file's coordinates, (I, 3).
        heading: The angle from x to its length, anticlockwise from above once the scan stands
            upright, (I,), in radians from -pi/2 to pi/2.
        storey: The storey that has most of each object, (I,) int64, from 0 for the lowest.
        building: The part of the building that each point is, (N,); -1 for furniture. A property.
        built_in: Which points were taken for the building itself, with its doors and windows,
            whether or not they are in an object, (N,) bool, or None.
        floor_area: Each storey's, in square metres and also under the furniture; NaN if it shows no
            floor. None, like the next, if `building` is unknown or it was never measured.
        ceiling_height: Each storey's, in metres above its floor; NaN if it shows no ceiling.
        face_instance: `instance` for the F faces of a low-polygon mesh, (F,); else None.
        face_structure: Likewise, `structure`.
        face_built_in: Likewise, `built_in`.
        confirmed: Which objects the user has confirmed, (I,) bool; None if it was never edited.
        confirmed_points: Likewise, the points outside the objects, with their `structure`, (N,).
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
    built_in: np.ndarray | None = None
    floor_area: np.ndarray | None = None
    ceiling_height: np.ndarray | None = None
    face_instance: np.ndarray | None = None
    face_structure: np.ndarray | None = None
    face_built_in: np.ndarray | None = None
    confirmed: np.ndarray | None = None
    confirmed_points: np.ndarray | None = None

    def __post_init__(self) -> None:
        count, points = len(self), len(self.instance)
        shapes: dict = dict.fromkeys(
            ("label", "score", "ids", "track", "heading", "storey"), (count,)
        )
        shapes.update(dict.fromkeys(("size", "centre"), (count, 3)))
        shapes.update(dict.fromkeys(POINT_LABELS, (points,)))
        for names in (FACE_LABELS, STOREY_FIGURES):
            shapes.update(dict.fromkeys(names, (np.size(getattr(self, names[0])),)))
        shapes.update(box=(count, 6), superpoints=(points, 2), masks=(count, points))
        shapes.update(confirmed=(count,), confirmed_points=(points,))
        for name, shape in shapes.items():
            if (value := getattr(self, name)) is not None and value.shape != shape:
                raise InputError(f"{name} has the shape {value.shape}, and not {shape}")
        if len({getattr(self, name) is None for name in MEASURES}) > 1:
            raise InputError("size goes with centre, heading and storey: give all four or none")
        if (self.confirmed is None) != (self.confirmed_points is None):
            raise InputError("confirmed goes with confirmed_points: give both or neither")
        for name, values in (self.fields | dict(naming=(self.naming or self).label)).items():
            if len(values) != count:
                raise InputError(f"{name} has {len(values)} rows for {count} objects")
        ends = dict(instance=count, label=len(self.classes), structure=len(STRUCTURE))
        ends.update(face_instance=count, face_structure=len(STRUCTURE))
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
        if self.face_instance is not None:
            known["face_instance"] = numbers[self.face_instance]
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, instance=numbers[self.instance], fields=fields, **known)

    @property
    def object_ids(self) -> np.ndarray:
        """`ids`, or else 0 to I - 1."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def owners(self, points: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return `instance` and `structure` of some points as one code each, int32."""
        instance = self.instance[points]
        loose = NOTHING if self.structure is None else FIRST_STRUCTURE + self.structure[points]
        return np.where(instance < 0, loose, FIRST_OBJECT + instance).astype(np.int32, copy=False)

    def class_name(self, index: int) -> str | None:
        """Return the name of an object's class, if it has one."""
        return self.classes[self.label[index]] if self.label[index] >= 0 else None

    @property
    def building(self) -> np.ndarray | None:
        """What part of the building each point is, (N,) int8; None if the model knows no walls.

        0 is wall, 1 floor, 2 ceiling, and 3 any other, such as a door. All else is furniture, -1,
        whether or not it is an object. An object belongs to the building, whole, if its name says
        so or if most of its points are `built_in`.
        """
        if self.structure is None and not {*STRUCTURE} & {*map(str.casefold, self.classes)}:
            return None
        loose = np.full(len(self.instance), -1, np.int8)
        if self.structure is not None:
            loose[:] = self.structure
        if self.built_in is not None:
            loose[loose < 0] = BUILT_IN
            loose[~self.built_in] = -1
        return np.where(self.instance < 0, loose, self._object_parts()[self.instance])

    def on_faces(self, faces: np.ndarray) -> "Segmentation":
        """Return this result with its scan's faces, (F, 3), in place of the points.

        Without `face_instance`, a face is labelled like most of its corners.
        """
        if self.face_instance is None:
            known = -1 if self.structure is None else self.structure
            rows = leading_corners(faces, self.instance, known)
            own = (getattr(self, name) for name in POINT_LABELS)
            labels: list = [None if values is None else values[rows] for values in own]
        elif len(self.face_instance) == len(faces):
            labels = [getattr(self, name) for name in FACE_LABELS]
        else:
            raise InputError(f"{len(self.face_instance)} ids for {len(faces)} faces")
        instance, structure, built_in = labels
        if built_in is not None:  # Each object stays what its points make it.
            built_in = np.where(instance < 0, built_in, self._object_parts()[instance] >= 0)
        dropped: dict = dict.fromkeys(("superpoints", "masks", *CONFIRMED, *FACE_LABELS))
        return replace(self, instance=instance, structure=structure, built_in=built_in, **dropped)

    def _object_parts(self) -> np.ndarray:
        """Return `building` for each object, and then -1, (I + 1,)."""
        parts = np.array([*building_parts(self.classes), -1], np.int8)[np.append(self.label, -1)]
        if self.built_in is not None:
            votes = np.bincount(self.instance + 1, 2 * self.built_in - 1, len(self) + 1)[1:]
            parts[:-1][(parts[:-1] < 0) & (votes > 0)] = BUILT_IN
        return parts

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
        ids = self.object_ids
        return ids if self.track is None else np.where(self.track < 0, ids, self.track)
