"""Scores what `msta3d segment` writes on labelled scans, beside plane removal and clustering.

    python tools/score_starter.py SCAN.npz... [--checkpoint FILE] [--search]

Each file holds `xyz`, `rgb`, `semantic` (NYU40 ids) and `instance`. A scan's folder in the ScanNet
release works too. docs/starter.md has results.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.overlaps import count_overlaps
from msta3d.fileio.scans import read_scan
from msta3d.models.msta3d import ObjectPostProcessor
from msta3d.preparation.sources.scannet import load_scene
from msta3d.structures.label_sets import label_set
from msta3d.structures.masks import SuperpointMasks

SCANNET = label_set("scannet")
WALL_AND_FLOOR = (1, 2)


def labelled_scan(path):
    if not path.is_dir():
        return read_scan(path)
    scene = load_scene(path, labelled=True, ids=None)
    return replace(scene.scan, fields=dict(semantic=scene.semantic, instance=scene.instance))


def overlaps(scan, instance, scores):
    """Compare objects with the truth, whatever their classes. `instance` is -1 for none."""
    members = torch.eye(len(scores), len(scores) + 1, dtype=torch.bool)
    masks = SuperpointMasks(members, torch.from_numpy(instance.astype(int) % (len(scores) + 1)))
    none = np.isin(scan.fields["semantic"], SCANNET.non_object_ids)
    truth = np.where(none, -1, scan.fields["instance"].astype(int))
    labels = torch.zeros(len(scores), dtype=torch.long)
    return count_overlaps(masks, labels, torch.as_tensor(scores), np.zeros_like(truth), truth)


def score(scans, found):
    """Return AP, AP50, AP25, and the share of wall and floor points inside objects."""
    pairs = list(zip(scans, found, strict=True))
    taken = [ids[np.isin(s.fields["semantic"], WALL_AND_FLOOR)] >= 0 for s, (ids, _) in pairs]
    precision = average_precision([overlaps(scan, *objects) for scan, objects in pairs], 1)[0]
    return *precision, np.concatenate(taken).mean()


def planes_and_clusters(xyz, thickness, least_share, radius):
    """Remove large planes by RANSAC and cluster the rest by distance. Larger scores higher."""
    rng, rest = np.random.default_rng(0), np.arange(len(xyz))
    while len(rest) > 100:
        probes = xyz[rng.choice(rest, 2000)]
        near = cKDTree(probes).query(probes[:300], 30)[1]
        a, b, c = (probes[near[:, column]] for column in (0, 14, 29))
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
        inside = (np.abs(probes @ normals.T - (a * normals).sum(1)) < thickness) & normals.any(1)
        plane = probes[inside[:, inside.sum(0).argmax()]]
        normal = np.linalg.eigh(np.cov(plane.T))[1][:, 0]
        on_plane = np.abs((xyz[rest] - plane.mean(0)) @ normal) < thickness
        if on_plane.sum() < least_share * len(xyz):
            break
        rest = rest[~on_plane]
    pairs = cKDTree(xyz[rest]).query_pairs(radius, output_type="ndarray")
    graph = coo_matrix((np.ones(len(pairs), bool), pairs.T), (len(rest), len(rest)))
    clusters = connected_components(graph, directed=False)[1]
    sizes = np.bincount(clusters)
    instance = np.full(len(xyz), -1)
    instance[rest] = np.where(sizes >= 100, np.cumsum(sizes >= 100) - 1, -1)[clusters]
    return instance, sizes[sizes >= 100] / len(xyz)


def print_names(scans, results):
    """Count, for each name, the objects that bear it and those that mostly lie on that class."""
    ids, counts = dict(zip(SCANNET.classes, SCANNET.class_ids, strict=True)), {}
    for scan, result in zip(scans, results, strict=True):
        semantic = scan.fields["semantic"]
        for number, label in enumerate(result.label):
            name, truth = result.classes[label], np.bincount(semantic[result.instance == number])
            counts.setdefault(name, []).append(truth.argmax() == ids.get(name))
    for name, right in sorted(counts.items()):
        print(f"{name:16}{len(right):5} objects" + f", {sum(right)} rightly named" * (name in ids))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+")
    parser.add_argument("--checkpoint", default="starter")
    parser.add_argument("--background-thr", type=float, help="the starter's is 0.2; 1 is off")
    parser.add_argument("--no-colour", action="store_true")
    parser.add_argument(
        "--search", action="store_true", help="try 27 settings of the baseline on these scans"
    )
    args = parser.parse_args()
    scans = [labelled_scan(Path(path)) for path in args.scans]
    scans = [replace(scan, rgb=None) for scan in scans] if args.no_colour else scans
    inferencer = MSTA3DInferencer(weights=args.checkpoint)
    if args.background_thr is not None:
        settings = dict(vars(inferencer.model.post_processor), background_thr=args.background_thr)
        inferencer.model.post_processor = ObjectPostProcessor(**settings)
    results = inferencer(scans)["predictions"]
    rows = {args.checkpoint: score(scans, [(r.instance, r.score) for r in results])}
    grid = product((0.02, 0.04, 0.06), (0.02, 0.04, 0.08), (0.04, 0.06, 0.08))
    for setting in grid if args.search else [(0.04, 0.08, 0.08)]:
        found = [planes_and_clusters(scan.xyz, *setting) for scan in scans]
        rows[f"planes and clusters {setting}"] = score(scans, found)
    print(f"{'':42}{'AP':>7}{'AP50':>7}{'AP25':>7}  wall and floor in objects")
    for name, values in rows.items():
        print(f"{name[-42:]:42}" + "".join(f"{value:7.3f}" for value in values))
    print_names(scans, results)


if __name__ == "__main__":
    main()
