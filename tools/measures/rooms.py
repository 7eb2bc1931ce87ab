"""Generated rooms beside real scans: each figure's median, and its 10th and 90th percentiles."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from harness.scans import CEILING, FLOOR, WALL, labelled_scan, true_objects
from harness.tables import markdown
from harness.training import seconds
from measures.superpoints import ceiling
from msta3d.geometry.thinning import group_means
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room


def contrasts(scan: Scan, fine: np.ndarray, pairs: np.ndarray) -> tuple[float, float]:
    """Return the median colour distance of touching superpoints in one object, and across two.

    `fine` is each point's superpoint, (N,), and `pairs` are neighbouring points, (2, M).
    """
    if scan.rgb is None:
        return np.nan, np.nan
    colours, instance = group_means(scan.rgb, fine), scan.fields["instance"]
    owner = pd.Series(instance).groupby(fine).agg(lambda ids: np.bincount(ids).argmax()).to_numpy()
    objects = instance[true_objects(scan, 1) > 0]
    a, b = np.unique(np.sort(fine[pairs], 0), axis=1)
    counted = (
        (a != b) & (owner[a] * owner[b] > 0) & np.isin(owner[np.stack([a, b])], objects).any(0)
    )
    distance, same = np.linalg.norm(colours[a] - colours[b], axis=1), owner[a] == owner[b]
    return np.median(distance[counted & same]), np.median(distance[counted & ~same])


def measure(scan: Scan) -> dict[str, float]:
    """Return the figures of one labelled scan."""
    shell = np.isin(scan.fields["semantic"], (WALL, FLOOR, CEILING))
    fine = compute_superpoints(scan.xyz, scan.rgb)[:, 0]
    ious = ceiling(scan, fine)
    distances, near = KDTree(scan.xyz).query(scan.xyz[::20], 12)
    patches = scan.xyz[near] - scan.xyz[near].mean(1, keepdims=True)
    roughness = 1000 * np.linalg.svd(patches, compute_uv=False)[:, -1] / np.sqrt(12)
    within, across = contrasts(scan, fine, np.stack([near[:, 0].repeat(12), near.ravel()]))
    return {
        "Points": len(scan),
        "Objects of 100 points or more": len(ious),
        "Points on walls, floor and ceiling, %": 100 * shell.mean(),
        "Radius of 12 neighbours, mm": 1000 * np.median(distances[:, -1]),
        "Their distance from a plane on objects, mm": np.median(roughness[~shell[::20]]),
        "The same on walls, floor and ceiling, mm": np.median(roughness[shell[::20]]),
        "Fine superpoints": fine.max() + 1,
        "Mean IoU that superpoints allow, %": 100 * ious.mean(),
        "Colour distance of touching superpoints in one object": within,
        "The same across two objects": across,
    }


def main(paths: list[Path], rooms: int) -> None:
    columns, rows = {}, {}
    for name, generate in dict(Plain=generate_room, Varied=generate_varied_room).items():
        columns[name] = [measure(generate(seed)) for seed in range(rooms)]
        for seed, figures in enumerate(columns[name]):  # By now its kernels are compiled.
            figures["CPU time, ms"] = 1000 * seconds(partial(generate, seed), time.process_time)
    if paths:
        columns["Real"] = [measure(labelled_scan(path)) for path in paths]
    for name, scans in columns.items():
        for key in scans[0]:
            low, median, high = np.nanpercentile([scan[key] for scan in scans], (10, 50, 90))
            row = rows.setdefault(key, dict(Figure=key))
            row[f"{name}, {len(scans)} scans"] = f"{median:,.1f} ({low:,.1f}-{high:,.1f})"
    print(markdown(list(rows.values())))
