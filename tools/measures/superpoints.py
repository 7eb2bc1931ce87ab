"""The ceiling of superpoints: the IoU of objects if each superpoint went to its commonest one."""

from pathlib import Path

import numpy as np

from baselines.segment import usual_superpoints
from harness.scans import labelled_scan, split_rooms, true_objects
from harness.tables import markdown
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.scan import Scan

METHODS = {
    "Usual": lambda scan: usual_superpoints(scan.xyz),
    "Ours, fine": lambda scan: compute_superpoints(scan.xyz, scan.rgb)[:, 0],
    "Ours, fine, without colour": lambda scan: compute_superpoints(scan.xyz)[:, 0],
    "Ours, coarse": lambda scan: compute_superpoints(scan.xyz, scan.rgb)[:, 1],
}


def ceiling(scan: Scan, superpoints: np.ndarray) -> np.ndarray:
    """Return the IoU, (I,), that superpoints, (N,), allow each of a scan's `true_objects`."""
    instance, objects = scan.fields["instance"], true_objects(scan)
    table = np.zeros((superpoints.max() + 1, instance.max() + 1))
    np.add.at(table, (superpoints, instance), 1)
    sizes, ids = table.sum(0), np.unique(objects[objects >= 0])
    shared = np.bincount(table.argmax(1), table.max(1), len(sizes))
    taken = np.bincount(table.argmax(1), table.sum(1), len(sizes))
    return shared[ids] / (sizes + taken - shared)[ids]


def main(paths: list[Path]) -> None:
    scans, rows = {path: labelled_scan(path) for path in paths}, []
    for name, method in METHODS.items():
        found, row = {path: method(scan) for path, scan in scans.items()}, {}
        for split, part in (split_rooms(paths) | dict(all=paths)).items():
            ious = np.concatenate([ceiling(scans[path], found[path]) for path in part])
            count = np.mean([found[path].max() + 1 for path in part])
            row[f"{split.capitalize()}, {len(part)} scans"] = f"{ious.mean():.3f} ({count:,.0f})"
        rows.append({"Ceiling (superpoints a scan)": name, **row})
    print(markdown(rows))
