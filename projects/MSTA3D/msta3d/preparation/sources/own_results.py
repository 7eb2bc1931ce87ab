"""Our own results as labels, also once another program has saved them again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from msta3d.fileio.result_scans import scan_of
from msta3d.fileio.results import LAS_PREFIX, point_fields, read_segmentation
from msta3d.preparation.sources.own_labels import bare, find_field
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan

SAME_PLACE = 0.002  # Metres. Saving as float32, LAS or text moves a point by less.
_KEYS = ("instance", "label", "score")
_ADVICE = "put the result's .npz and .json files and its scan anywhere in SOURCE, or links to them"
_NO_RESULT = f"its result is not found, or its points were moved; {_ADVICE}"


def result_fields(cloud: Scan) -> dict[str, str]:
    """Return the names under which a cloud has a result's "instance", "label" and "score"."""
    names = {
        bare(name): name for name, values in cloud.fields.items() if values.dtype.kind in "iuf"
    }
    prefix = bare(LAS_PREFIX) if bare(f"{LAS_PREFIX}instance") in names else ""
    return {key: names[prefix + key] for key in _KEYS if prefix + key in names}


def is_result(cloud: Scan) -> bool:
    """Tell a result by what outlasts saving it again: its palette, or its three fields."""
    names = result_fields(cloud)
    if _has_palette(cloud):
        return True
    if len(names) < len(_KEYS):
        return False
    if _is_copy(cloud):  # A copy of a scan that was labelled before still has those labels.
        return not find_field(cloud.fields, "instance", None)
    scores = np.unique(np.nan_to_num(cloud.fields[names["score"]]))
    return 0 <= scores[0] <= scores[-1] <= 1 and len(scores) < len(cloud) / 10


def _is_copy(cloud: Scan) -> bool:
    return bare(LAS_PREFIX) in bare(result_fields(cloud).get("instance", ""))


def _has_palette(cloud: Scan) -> bool:
    if cloud.rgb is None:
        return False
    digits = 256 ** np.arange(3)
    shown = np.unique(cloud.rgb[:: 1 + len(cloud) // 100_000] @ digits)
    palette = np.vstack([instance_colours(np.arange(-1, 10_000)), *STRUCTURE_COLOURS.values()])
    return len(shown) > 1 and bool(np.isin(shown, palette @ digits).all())


@dataclass(frozen=True)
class Link:
    """What a result's cloud goes back to.

    Attributes:
        arrays: The result's .npz file.
        scan: The file that was segmented.
        classes: The result's class names.
        frame: The unit and up direction that it was segmented with, if it tells.
        corrected: Whether the cloud's points or labels differ from the result's.
        unconfirmed: How many of its objects are, if it is taken as `msta3d edit` left it.
    """

    arrays: Path
    scan: Path
    classes: tuple[str, ...]
    frame: Frame | None
    corrected: bool
    unconfirmed: int | None = None


@dataclass(frozen=True)
class Results:
    """The .npz files of the results in a source, and the folders in which their scans may lie."""

    arrays: list[Path]
    folders: list[Path]

    def restore(
        self, path: Path, cloud: Scan, columns: Sequence[str] | None
    ) -> tuple[Scan, dict[str, np.ndarray], Link | None]:
        """Return the scan that was segmented, the cloud's fields on its points, and the link.

        The scan's points that were cut from the cloud are hidden. A cloud without a result is
        returned as it is, if it may as well be another program's.
        """
        likely = sorted(
            self.arrays, key=lambda arrays: _likeness(path, cloud, arrays), reverse=True
        )
        faults = []
        for arrays in likely[:3]:
            try:
                return self._trace(cloud, arrays, columns)
            except InputError as error:
                faults.append(error)
        if cloud.rgb is None or _has_palette(cloud) or _is_copy(cloud):
            raise faults[0] if faults else InputError(_NO_RESULT)
        return cloud, cloud.fields, None

    def _trace(
        self, cloud: Scan, arrays: Path, columns: Sequence[str] | None
    ) -> tuple[Scan, dict[str, np.ndarray], Link]:
        result = read_segmentation(arrays)
        file, scan = scan_of(arrays, result, columns, _ADVICE, self.folders)
        rows = _match(scan, cloud, SAME_PLACE / (result.frame or Frame()).unit)
        if 2 * (rows >= 0).sum() < min(cloud.present().sum(), scan.present().sum()):
            raise InputError(_NO_RESULT)
        fields = {
            name: np.where(rows < 0, -1, values[rows].astype(float))
            for name, values in cloud.fields.items()
            if values.dtype.kind in "iuf"
        }
        written, names = point_fields(result, slice(None)), result_fields(cloud)
        same = (k in names and np.array_equal(fields[names[k]], written[k]) for k in _KEYS[:2])
        link = Link(arrays, file.resolve(), result.classes, result.frame, not all(same))
        return replace(scan, hidden=rows < 0), fields, link


def _match(scan: Scan, cloud: Scan, reach: float) -> np.ndarray:
    """Return the cloud's point within `reach` of each of the scan's, (N,); -1 for none."""
    wanted, rows = scan.present(), np.full(len(scan), -1)
    if len(cloud) == len(scan) and np.allclose(cloud.xyz[wanted], scan.xyz[wanted], 0, reach):
        rows[wanted] = np.flatnonzero(wanted)
    else:
        present = np.flatnonzero(cloud.present())
        _, nearest = cKDTree(cloud.xyz[present]).query(scan.xyz[wanted], distance_upper_bound=reach)
        rows[wanted] = np.append(present, -1)[nearest]
    return rows


def _likeness(path: Path, cloud: Scan, arrays: Path) -> tuple[float, float]:
    """Tell how well a cloud's objects, and then its name, go with a result's."""
    rows = slice(None, None, 1 + len(cloud) // 2000)
    names, xyz = result_fields(cloud), cloud.xyz[rows, None]
    fields = {key: cloud.fields[name][rows, None] for key, name in names.items()}
    with np.load(arrays) as stored:
        box, own = stored["box"], {key: stored[key] for key in _KEYS[1:] if key in fields}
    inside = ((xyz >= box[:, :3]) & (xyz <= box[:, 3:])).all(2)
    agree = sum((inside & np.isclose(fields[k], own[k], atol=1e-5)).any(1).mean() for k in own)
    return round(agree, 2), SequenceMatcher(None, path.stem, arrays.stem).ratio()
