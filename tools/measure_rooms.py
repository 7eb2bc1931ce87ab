"""Compare generated rooms with real scans, by the figures in docs/generated-rooms.md."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room

SHELL = (1, 2, 22)  # Wall, floor and ceiling.


def measure(scan: Scan) -> dict[str, float]:
    """Return the figures of one scan with the fields `semantic` and `instance`."""
    semantic, instance = scan.fields["semantic"], scan.fields["instance"].astype(np.int64)
    shell = np.isin(semantic, SHELL)
    objects = np.flatnonzero(np.bincount(instance[~shell & (instance > 0)]) >= 100)
    fine = compute_superpoints(scan.xyz, scan.rgb)[:, 0]
    shared = np.zeros((fine.max() + 1, instance.max() + 1))
    np.add.at(shared, (fine, instance), 1)
    best = (shared.argmax(1)[:, None] == objects).T @ shared
    hits = best[np.arange(len(objects)), objects]
    distances, near = KDTree(scan.xyz).query(scan.xyz[::20], 12)
    patches = scan.xyz[near] - scan.xyz[near].mean(1, keepdims=True)
    roughness = 1000 * np.linalg.svd(patches, compute_uv=False)[:, -1] / np.sqrt(12)
    return {
        "Points": len(scan),
        "Objects of 100 points or more": len(objects),
        "Points on walls, floor and ceiling, %": 100 * shell.mean(),
        "Radius of 12 neighbours, mm": 1000 * np.median(distances[:, -1]),
        "Their distance from a plane on objects, mm": np.median(roughness[~shell[::20]]),
        "The same on walls, floor and ceiling, mm": np.median(roughness[shell[::20]]),
        "Fine superpoints": len(shared),
        "Mean IoU that superpoints allow, %": 100
        * np.mean(hits / (best.sum(1) + shared.sum(0)[objects] - hits)),
    }


def report(name: str, rows: list[dict[str, float]]) -> None:
    """Print each figure's median, and its 10th and 90th percentiles."""
    print(f"{name}: {len(rows)} scans")
    for key in rows[0]:
        low, median, high = np.percentile([row[key] for row in rows], (10, 50, 90))
        print(f"  {key}: {median:,.1f} ({low:,.1f}-{high:,.1f})")


def main() -> None:
    """Measure both generators, and any real scans given."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", nargs="*", type=Path, help=".npz: xyz, rgb, semantic, instance")
    parser.add_argument("--rooms", type=int, default=60)
    args = parser.parse_args()
    for generate in (generate_room, generate_varied_room):
        generate(0)  # Compiles.
        rows = []
        for seed in range(args.rooms):
            start = time.process_time()
            scan = generate(seed)
            rows.append({"CPU time, ms": 1000 * (time.process_time() - start), **measure(scan)})
        report(generate.__name__, rows)
    if args.real:
        files = [dict(np.load(path)) for path in args.real]
        report("real", [measure(Scan(f.pop("xyz"), f.pop("rgb"), fields=f)) for f in files])


if __name__ == "__main__":
    main()
