"""Results that were corrected with `msta3d edit`. Only what the user confirmed is a label."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from msta3d.fileio.result_scans import scan_of
from msta3d.fileio.results import journal_of, read_segmentation
from msta3d.preparation.sources.own_labels import spell
from msta3d.preparation.sources.own_results import Link
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import FIRST_OBJECT

# What a point is that lies on no confirmed object. All but the last are in the order of the owners.
OTHERS = ("nothing", *STRUCTURE, "unchecked")
_ADVICE = "put the scan anywhere in SOURCE, or a link to it"


def read_edited(
    path: Path, columns: Sequence[str] | None, near: Sequence[Path]
) -> tuple[Scan, np.ndarray, dict[tuple[str, str], int], Link]:
    """Read an edited result's .npz file, and its scan, which may lie in a folder `near`.

    Returns:
        The scan; each point's index, (N,), into the confirmed objects and then `OTHERS`; the
        points of those objects, by name and id; and the link.
    """
    result = read_segmentation(path)
    assert result.confirmed is not None and result.confirmed_points is not None
    file, scan = scan_of(path, result, columns, _ADVICE, near)
    owners, objects = result.owners(), np.flatnonzero(result.confirmed)
    count, unchecked = len(objects), len(objects) + OTHERS.index("unchecked")
    places = np.full(FIRST_OBJECT + len(result), unchecked)
    places[:FIRST_OBJECT] = count + np.arange(FIRST_OBJECT)
    places[FIRST_OBJECT + objects] = range(count)
    rows = np.where((owners >= FIRST_OBJECT) | result.confirmed_points, places[owners], unchecked)
    sizes, ids = np.bincount(rows, minlength=count).tolist(), result.object_ids
    points = {
        (spell(result.class_name(row) or "object"), str(ids[row])): size
        for row, size in zip(objects.tolist(), sizes, strict=False)
    }
    link = Link(path, file.resolve(), result.classes, result.frame, True, len(result) - count)
    return scan, rows, points, link


def has_unsaved_steps(path: Path) -> bool:
    """Tell whether the editor has steps that the result at `path` lacks."""
    with suppress(OSError, LookupError, TypeError, ValueError):
        return not json.loads(journal_of(path).read_bytes())["saved"]
    return False
