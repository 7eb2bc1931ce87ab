"""Compare our superpoints for clouds with the usual method, in quality and in time.

FOLDER holds labelled ScanNet scans as sceneNNNN_NN.npz, each with the arrays xyz, rgb,
semantic (NYU40 ids) and instance (0 where unannotated).
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from msta3d.ops.superpoints.graph import segment_graph
from msta3d.ops.superpoints.segment import compute_superpoints

LAST_TUNING_ROOM = 5
WALL_FLOOR_CEILING = (1, 2, 22)


def usual(xyz: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Normals from 16 neighbours, then Felzenszwalb's method on 7. One scale, and no colour."""
    near = KDTree(xyz).query(xyz, 16)[1]
    around = xyz[near]
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0].astype(np.float32)
    weights = 1 - np.abs(np.einsum("ij,ikj->ik", normals, normals[near[:, 1:8]])).ravel()
    order = np.argsort(weights)
    edges = np.stack([order // 7, near[:, 1:8].ravel()[order]], 1)
    return segment_graph(len(xyz), edges, weights[order], 0.005, 12)


METHODS: dict[str, Callable] = {
    "usual": usual,
    "ours": lambda xyz, rgb: compute_superpoints(xyz, rgb)[:, 0],
    "ours, no colour": lambda xyz, rgb: compute_superpoints(xyz)[:, 0],
    "ours, coarse": lambda xyz, rgb: compute_superpoints(xyz, rgb)[:, 1],
}


def ceiling_ious(superpoints: np.ndarray, scan: dict[str, np.ndarray]) -> np.ndarray:
    """Return the IoU of each object of 100 points or more, if superpoints take their majority."""
    instance = scan["instance"].astype(np.int64)
    table = np.zeros((superpoints.max() + 1, instance.max() + 1))
    np.add.at(table, (superpoints, instance), 1)
    sizes = table.sum(0)
    shared = np.bincount(table.argmax(1), table.max(1), len(sizes))
    taken = np.bincount(table.argmax(1), table.sum(1), len(sizes))
    objects = np.unique(instance[(instance > 0) & ~np.isin(scan["semantic"], WALL_FLOOR_CEILING)])
    objects = objects[sizes[objects] >= 100]
    return shared[objects] / (sizes + taken - shared)[objects]


def print_quality(scans: dict[str, dict[str, np.ndarray]]) -> None:
    tuning = [name for name in scans if int(name[5:9]) <= LAST_TUNING_ROOM]
    splits = {"tuning": tuning, "held out": sorted({*scans} - {*tuning}), "all": list(scans)}
    print("| Method | Rooms | Scans | Superpoints a scan | Mean ceiling IoU |")
    for label, method in METHODS.items():
        found = {name: method(scan["xyz"], scan["rgb"]) for name, scan in scans.items()}
        for split, names in splits.items():
            if names:
                count = np.mean([found[name].max() + 1 for name in names])
                iou = np.concatenate([ceiling_ious(found[name], scans[name]) for name in names])
                print(f"| {label} | {split} | {len(names)} | {count:.0f} | {iou.mean():.4f} |")


def print_times(scan: dict[str, np.ndarray]) -> None:
    xyz, rgb = scan["xyz"].astype(np.float64), scan["rgb"]
    rng = np.random.default_rng(0)
    clouds = {
        "one scan": xyz,
        "ten side by side": np.concatenate(
            [xyz + i * np.ptp(xyz, axis=0) * (1, 0, 0) for i in range(10)]
        ),
        "ten times as dense": np.tile(xyz, (10, 1)) + rng.normal(0, 0.005, (10 * len(xyz), 3)),
    }
    print("\n| Cloud | Points | Usual | Ours, both scales | Ratio |")
    for label, cloud in clouds.items():
        colours = np.resize(rgb, cloud.shape)
        best = {"usual": np.inf, "ours": np.inf}
        for name in list(best) * 5:
            start = time.process_time()
            METHODS[name](cloud, colours)
            best[name] = min(best[name], 1000 * (time.process_time() - start))
        theirs, ours = best.values()
        print(
            f"| {label} | {len(cloud):,} | {theirs:.0f} ms | {ours:.0f} ms | {ours / theirs:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    folder = parser.parse_args().folder
    scans = {path.stem: dict(np.load(path)) for path in sorted(folder.glob("scene*.npz"))}
    if not scans:
        parser.error(f"{folder} holds no scene*.npz")
    print_quality(scans)
    print_times(next(iter(scans.values())))


if __name__ == "__main__":
    main()
