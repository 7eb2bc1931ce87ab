"""Scores the objects that `msta3d segment` writes, whatever their classes, and their names."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch

from baselines.clusters import planes_and_clusters
from harness.scans import FLOOR, SCANNET, WALL, labelled_scan, true_objects
from harness.tables import markdown
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.overlaps import Overlaps, count_overlaps
from msta3d.models.msta3d.object_post_processing import ObjectPostProcessor
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

Found = tuple[np.ndarray, np.ndarray]  # Each point's object, (N,), or -1; and the scores, (I,).
TAKEN = "Walls and floors taken"


def overlaps(truth: np.ndarray, found: Found) -> Overlaps:
    """Compare found objects with each point's true one, (N,), which is -1 for none."""
    instance, scores = found
    members = torch.eye(len(scores), len(scores) + 1, dtype=torch.bool)
    masks = SuperpointMasks(members, torch.from_numpy(instance.astype(int) % (len(scores) + 1)))
    labels = torch.zeros(len(scores), dtype=torch.long)
    return count_overlaps(masks, labels, torch.as_tensor(scores), np.zeros_like(truth), truth)


def score(scans: list[Scan], found: list[Found]) -> dict[str, float]:
    """Return AP, AP50 and AP25, and the share of wall and floor points that lie inside objects."""
    met, taken = [], []
    for scan, objects in zip(scans, found, strict=True):
        met.append(overlaps(true_objects(scan, 1), objects))  # AP has its own rule for small ones.
        taken.append(objects[0][np.isin(scan.fields["semantic"], (WALL, FLOOR))] >= 0)
    values = *average_precision(met, 1)[0], np.concatenate(taken).mean()
    return dict(zip(("AP", "AP50", "AP25", TAKEN), values, strict=True))


def count_names(scans: list[Scan], results: list[Segmentation]) -> list[dict]:
    """Count, for each name, the objects that bear it and those that mostly lie on that class."""
    ids, right = dict(zip(SCANNET.classes, SCANNET.class_ids, strict=True)), defaultdict(list)
    for scan, result in zip(scans, results, strict=True):
        semantic = scan.fields["semantic"]
        for number, label in enumerate(result.label):
            name, truth = result.classes[label], np.bincount(semantic[result.instance == number])
            right[name].append(truth.argmax() == ids.get(name))
    return [
        {"Name": name, "Objects": len(hits), "Rightly named": sum(hits) if name in ids else ""}
        for name, hits in sorted(right.items())
    ]


def main(
    paths: list[Path], checkpoint: str, background_thr: float | None, no_colour: bool, search: bool
) -> None:
    scans = [replace(scan, rgb=None) if no_colour else scan for scan in map(labelled_scan, paths)]
    inferencer = MSTA3DInferencer(weights=checkpoint)
    if background_thr is not None:
        settings = dict(vars(inferencer.model.post_processor), background_thr=background_thr)
        inferencer.model.post_processor = ObjectPostProcessor(**settings)
    results = inferencer(scans)["predictions"]
    rows = [dict(Method=checkpoint, **score(scans, [(r.instance, r.score) for r in results]))]
    grid = product((0.02, 0.04, 0.06), (0.02, 0.04, 0.08), (0.04, 0.06, 0.08))
    for setting in grid if search else [(0.04, 0.08, 0.08)]:
        found = [planes_and_clusters(scan.xyz, *setting) for scan in scans]
        rows.append(dict(Method=f"planes and clusters {setting}", **score(scans, found)))
    print(markdown(rows), markdown(count_names(scans, results)), sep="\n")
