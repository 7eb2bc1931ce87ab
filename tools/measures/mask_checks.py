"""Whether results outlast what should not matter: a turn, saving as text, and rooms next door."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from harness.generated import join_rooms, squared
from measures.mask_scores import crossed, ious, measures, tally
from msta3d.structures.frame import turn_up
from msta3d.structures.scan import GREY, Scan
from msta3d.structures.segmentation import Segmentation

Segment = Callable[[Scan | Path], Segmentation]
MAP_ORIGIN = (500_000, 5_000_000, 100)


def come_back(before: Segmentation, after: Segmentation) -> np.ndarray:
    """Return which objects of a result another result of the same points has at IoU 0.9, (I,)."""
    table = crossed(before.instance, after.instance, (len(before), len(after)))
    return ious(table).max(1, initial=0) >= 0.9


def turned(segment: Segment, scan: Scan, up: np.ndarray) -> Segmentation:
    """Segment a scan after a turn about its up direction, by an angle drawn for this scan."""
    angle = np.random.default_rng(len(scan)).uniform(0, 2 * np.pi)
    return segment(replace(scan, xyz=Rotation.from_rotvec(angle * up).apply(scan.xyz)))


def as_text(segment: Segment, scan: Scan, up: np.ndarray) -> Segmentation:
    """Segment a text file of a scan's points in map coordinates, with z up, to the millimetre."""
    xyz = scan.xyz @ turn_up(up).T + MAP_ORIGIN
    values = xyz if scan.rgb is None else np.c_[xyz, scan.rgb]
    with TemporaryDirectory() as folder:
        path = Path(folder, "scan.xyz")
        np.savetxt(path, values, ["%.3f"] * 3 + ["%d"] * (values.shape[1] - 3))
        return segment(path)


def floor_rows(segment: Segment, scans: list[Scan], ups: list[np.ndarray]) -> list[dict]:
    """Return the measures of the same points as single rooms, and as one floor of those rooms."""
    rooms = []
    for scan, up in zip(scans, ups, strict=True):
        xyz = scan.xyz @ turn_up(up).T
        rgb = np.full(xyz.shape, round(GREY), np.uint8) if scan.rgb is None else scan.rgb
        level = xyz - (0, 0, np.percentile(xyz[:, 2], 1))
        rooms.append(squared(Scan(level, rgb, fields=scan.fields)))
    apart, joined = (
        measures([tally(scan, segment(scan)) for scan in way])
        for way in (rooms, [join_rooms(rooms)])
    )
    return [
        {"Measure": name, "One by one": apart[name], "As one floor": joined[name]} for name in apart
    ]
