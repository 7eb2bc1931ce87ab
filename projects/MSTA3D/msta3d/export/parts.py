"""Cutting a scan into parts, each with its faces."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from msta3d.export.export import Export
from msta3d.structures.segmentation import Segmentation, members


class Part(NamedTuple):
    """M points and F faces of a scan.

    Attributes:
        rows: The scan's points, ascending, (M,).
        faces: The scan's faces, (F,).
        corners: Their corners as indices into `rows`, (F, 3).
    """

    rows: np.ndarray
    faces: np.ndarray
    corners: np.ndarray


def split_scan(
    export: Export, group: Callable[[Segmentation], np.ndarray], count: int
) -> Iterator[Part]:
    """Yield a part for each of `count` groups. Points that are not present are in none.

    A face brings all its corners along, so the parts fit together without gaps.

    Args:
        export: The scan and its result.
        group: Gives the group of each of a result's points, (N,); -1 for none.
        count: The number of groups.
    """
    scan, present = export.scan, export.scan.present()
    faces, owners = np.zeros((0, 3), int), np.zeros(0, int)
    if scan.faces is not None and export.on_faces is not None:
        faces = scan.faces
        owners = np.where(present[faces].all(1), group(export.on_faces), -1)
    points = members(np.where(present, group(export.result), -1), count)
    for rows, own in zip(points, members(owners, count), strict=True):
        rows = np.union1d(rows, faces[own]) if len(own) else rows
        yield Part(rows, own, np.searchsorted(rows, faces[own]))


def object_names(segmentation: Segmentation) -> list[str]:
    """Name objects by id and class. With the id in front, no file is reserved, hidden or alike."""
    ids, labels = segmentation.object_ids, segmentation.label
    digits = max(3, len(str(ids.max(initial=0))))
    names = [re.sub(r"\W+", "_", name)[:50].strip("_") or "object" for name in segmentation.classes]
    names.append("unnamed")  # For the label -1.
    return [f"{i:0{digits}}_{names[label]}" for i, label in zip(ids, labels, strict=True)]
