"""Measure the host memory and the time that the metrics take over a validation split.

The scenes are random, with the sizes of ScanNet's. Exits with 1 if memory grows by 100 MB.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch
from mmdet3d.evaluation.functional.scannet_utils import evaluate_semantic_instance as core
from mmdet3d.structures import DepthInstance3DBoxes
from mmengine.logging import MMLogger

from msta3d import evaluation
from msta3d.compat import restore_in1d
from msta3d.structures.masks import SuperpointMasks

POINTS, SUPERPOINTS, OBJECTS, MASKS = 150_000, 1500, 30, 100
LIMIT_MB = 100


def make_scene(seed: int, num_classes: int) -> dict:
    """Return a sample whose masks are noisy copies of its objects. Half its points are void."""
    rng = np.random.default_rng(seed)
    # Mesh vertices come in short runs of one superpoint.
    superpoints = np.repeat(rng.integers(0, SUPERPOINTS, POINTS // 10), 10)
    owner = rng.integers(-OBJECTS, OBJECTS, SUPERPOINTS).clip(-1)
    instance = owner[superpoints]
    classes = rng.integers(0, num_classes, OBJECTS)
    target = rng.integers(0, OBJECTS, MASKS)
    members = (owner == target[:, None]) ^ (rng.random((MASKS, SUPERPOINTS)) < 0.005)
    labels = np.where(rng.random(MASKS) < 0.5, classes[target], rng.integers(0, num_classes, MASKS))
    boxes = rng.uniform(0.5, 3, (OBJECTS, 6))
    return dict(
        lidar_path=f"scene{seed:04d}_00.bin",
        pred_instances_3d=dict(
            masks=SuperpointMasks(torch.from_numpy(members), torch.from_numpy(superpoints)),
            labels_3d=torch.from_numpy(labels),
            scores_3d=torch.from_numpy(-np.sort(-rng.random(MASKS, np.float32))),
            bboxes_3d=DepthInstance3DBoxes(
                boxes[target] + rng.uniform(-0.2, 0.2, (MASKS, 6)), box_dim=6
            ),
        ),
        eval_ann_info=dict(
            pts_semantic_mask=np.where(instance < 0, num_classes, classes[instance]),
            pts_instance_mask=instance,
            pts_object_mask=instance,
            gt_bboxes_3d=DepthInstance3DBoxes(boxes, box_dim=6),
            gt_labels_3d=classes,
        ),
    )


def time_dense_core(scene: dict, num_classes: int) -> tuple[float, float]:
    """Return the seconds to expand the masks, and in mmdet3d's `assign_instances_for_scan`."""
    restore_in1d()
    found, truth = scene["pred_instances_3d"], scene["eval_ann_info"]
    instance = truth["pts_instance_mask"]
    ids = np.where(instance < 0, 0, (truth["pts_semantic_mask"] + 1) * 1000 + instance)
    start = time.perf_counter()
    dense = found["masks"].dense().numpy()
    expansion = time.perf_counter() - start
    masks = {
        i: dict(mask=mask, label_id=found["labels_3d"][i] + 1, conf=found["scores_3d"][i])
        for i, mask in enumerate(dense)
    }
    names = {label: str(label) for label in range(1, num_classes + 1)}
    start = time.perf_counter()
    core.assign_instances_for_scan(
        masks, ids, core.get_options(), list(names), list(names.values()), names
    )
    return expansion, time.perf_counter() - start


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=312)
    parser.add_argument("--classes", type=int, default=18)
    parser.add_argument("--submission", action="store_true", help="write an archive instead")
    args = parser.parse_args()
    torch.set_num_threads(1)
    MMLogger.get_instance("benchmark", log_level="ERROR")
    folder = tempfile.TemporaryDirectory()
    archive = Path(folder.name, "submission.zip")
    if args.submission:
        metrics = {"submission": evaluation.ScanNetSubmission(archive)}
    else:
        metrics = {
            "mask AP": evaluation.OverlapInstanceSegMetric(),
            "agnostic AP": evaluation.OverlapInstanceSegMetric(class_agnostic=True),
            "coverage": evaluation.CoverageMetric(),
            "box AP": evaluation.InstanceBoxMetric(),
        }
    for metric in metrics.values():
        ids = range(args.classes)
        metric.dataset_meta = dict(classes=[str(i) for i in ids], class_ids=ids)

    before = psutil.Process().memory_info().rss / 1e6
    seconds: dict[str, list[float]] = {name: [] for name in metrics}
    for seed in range(args.scenes):
        scene = make_scene(seed, args.classes)
        for name, metric in metrics.items():
            start = time.perf_counter()
            metric.process(None, [scene])
            seconds[name].append(time.perf_counter() - start)
    print(f"{args.scenes} scenes of {POINTS:,} points and {MASKS} masks, {args.classes} classes")
    for name, metric in metrics.items():
        start = time.perf_counter()
        metric.evaluate(args.scenes)
        growth = peak_megabytes() - before
        print(
            f"{name:12} {np.median(seconds[name]) * 1e3:5.1f} ms a scene, "
            f"{time.perf_counter() - start:4.1f} s at the end; peak growth so far {growth:.0f} MB"
        )
    if args.submission:
        print(f"archive: {archive.stat().st_size / 1e6:.0f} MB")
    else:
        dense = [time_dense_core(make_scene(i, args.classes), args.classes) for i in range(9)]
        expansion, core_ms = np.median(dense, 0) * 1e3
        print(
            f"mmdet3d's assign_instances_for_scan: {core_ms:.1f} ms a scene, "
            f"after {expansion:.1f} ms to expand the masks"
        )
    folder.cleanup()
    if growth >= LIMIT_MB:
        sys.exit(f"memory grew by {growth:.0f} MB; the limit is {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
