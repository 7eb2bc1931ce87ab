"""Before and after the model: files, superpoints, the training pipeline and the metrics."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from mmdet3d.registry import METRICS
from mmdet3d.structures import DepthInstance3DBoxes
from mmengine.evaluator import Evaluator

from baselines import pipeline as plain_pipeline
from baselines.evaluation import mask_ap
from baselines.segment import read_ply, usual_superpoints
from benchmarks import recipes
from benchmarks.comparison import Case, Comparison, Side
from benchmarks.scenes import PLUS
from msta3d.fileio.scans import read_scan
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.masks import SuperpointMasks

MASKS, SCENES, SPLIT_SCENES = 100, 8, 312
MASK_AP = dict(type="OverlapInstanceSegMetric")
ALL_METRICS = [
    MASK_AP,
    dict(MASK_AP, class_agnostic=True),
    dict(type="CoverageMetric"),
    dict(type="InstanceBoxMetric"),
]


def _read_ours(path: Path) -> tuple:
    scan = read_scan(path)
    return scan.xyz, scan.rgb


def _reader(read: Callable, case: Case) -> Callable:
    return partial(read, case.scene.ply)


def _read_digest(arrays: tuple) -> dict:
    return dict(xyz=arrays[0], rgb=arrays[1].astype(int))


def loading(case: Case) -> Iterator[Comparison]:
    """Reading a binary PLY file."""
    sides = [
        Side("read_scan", partial(_reader, _read_ours), _read_digest),
        Side("plyfile", partial(_reader, read_ply), _read_digest, baseline=True),
    ]
    yield Comparison("Loading a PLY file", sides, tolerance=0, repeats=3)


def _superpoints(ours: bool, case: Case) -> Callable:
    xyz, rgb = _read_ours(case.scene.ply)
    return partial(compute_superpoints, xyz, rgb) if ours else partial(usual_superpoints, xyz)


def _superpoint_count(ids: np.ndarray) -> dict:
    return dict(superpoints=ids.max() + 1)


def superpoints(case: Case) -> Iterator[Comparison]:
    """Superpoints of a cloud."""
    sides = [
        Side("ours, two scales", partial(_superpoints, True), _superpoint_count),
        Side("usual, one scale", partial(_superpoints, False), _superpoint_count, baseline=True),
    ]
    yield Comparison("Superpoints", sides)


def _our_pipeline(name: str, case: Case) -> Callable:
    return partial(recipes.dataset(recipes.config(case, name), "train").__getitem__, 0)


def _plain_pipeline(case: Case) -> Callable:
    return partial(plain_pipeline.training_scene, recipes.entry(case))


def _scene_digest(scene: dict) -> dict:
    """Return sums, since rounding decides on a few points at the border of a crop."""
    if sample := scene.get("data_samples"):
        scene = dict(
            points=scene["inputs"]["points"],
            grid_xyz=sample.grid_xyz,
            superpoints=sample.superpoints.fine,
            labels=sample.gt_instances_3d.labels_3d,
            masks=sample.gt_instances_3d.superpoint_masks,
        )
    covered = (scene["masks"] * scene["superpoints"].bincount()).sum(1)
    return dict(
        points=len(scene["points"]),
        spread=torch.cat([scene["points"][:, :6], scene["grid_xyz"]], 1).std(0).numpy(),
        targets=np.bincount(scene["labels"], covered, 18),
    )


def pipeline(case: Case) -> Iterator[Comparison]:
    """From a prepared scene's files to an augmented sample with targets."""
    sides = [
        Side(label, partial(_our_pipeline, name), _scene_digest)
        for label, name in recipes.RECIPES.items()
    ]
    sides.append(Side("SPFormer", _plain_pipeline, _scene_digest, baseline=True))
    yield Comparison("Training pipeline", sides, tolerance=2e-3, repeats=3)


def _predictions(case: Case, count: int, num_classes: int) -> Iterator[dict]:
    """Yield the scene `count` times with random classes, and noisy masks of its objects."""
    cfg = recipes.config(case, PLUS)
    sample = recipes.dataset(cfg, "val")[0]["data_samples"]
    truth, fine = sample.eval_ann_info, sample.superpoints.fine
    ids, objects = np.unique(truth["pts_object_mask"], return_inverse=True)
    owner = np.zeros(sample.num_superpoints["fine"], int)
    owner[fine] = objects
    for seed in range(count):
        rng = np.random.default_rng(seed)
        classes = np.where(ids < 0, num_classes, rng.integers(0, num_classes, len(ids)))
        target = rng.integers(0, len(ids), MASKS)
        members = (owner == target[:, None]) ^ (rng.random((MASKS, len(owner))) < 0.005)
        labels = np.where(rng.random(MASKS) < 0.5, classes[target], rng.integers(0, 999, MASKS))
        boxes = rng.uniform(0.5, 3, (len(ids), 6))
        yield dict(
            lidar_path=f"scene{seed:04d}_00.bin",
            pred_instances_3d=dict(
                masks=SuperpointMasks(torch.from_numpy(members), fine),
                labels_3d=torch.from_numpy(labels % num_classes),
                scores_3d=torch.from_numpy(rng.random(MASKS, np.float32)),
                bboxes_3d=DepthInstance3DBoxes(
                    boxes[target] + rng.uniform(-0.2, 0.2, (MASKS, 6)), box_dim=6
                ),
            ),
            eval_ann_info=dict(
                truth,
                pts_semantic_mask=classes[objects],
                pts_instance_mask=objects,
                gt_bboxes_3d=DepthInstance3DBoxes(boxes[ids >= 0], box_dim=6),
                gt_labels_3d=classes[ids >= 0],
            ),
        )


def _score(metrics: list[dict], num_classes: int, samples: Iterator[dict]) -> dict:
    evaluator, ids = Evaluator([METRICS.build(metric) for metric in metrics]), range(num_classes)
    evaluator.dataset_meta = dict(classes=list(map(str, ids)), class_ids=ids)
    count = sum(evaluator.process([sample]) is None for sample in samples)
    return evaluator.evaluate(count)


def _our_evaluation(case: Case) -> Callable:
    return partial(_score, [MASK_AP], 18, list(_predictions(case, SCENES, 18)))


def _dense_evaluation(case: Case) -> Callable:
    scenes = []
    for sample in _predictions(case, SCENES, 18):
        found, truth = sample["pred_instances_3d"], sample["eval_ann_info"]
        classes = truth["pts_semantic_mask"]
        scenes.append(
            dict(
                masks=found["masks"].dense().contiguous(),
                labels=found["labels_3d"],
                scores=found["scores_3d"],
                truth=np.where(classes == 18, 0, 1000 * (classes + 1) + truth["pts_instance_mask"]),
            )
        )
    return partial(mask_ap, scenes)


def evaluation(case: Case) -> Iterator[Comparison]:
    """Mask AP. The baseline is handed its masks already spread to the points."""
    sides = [
        Side("ours", _our_evaluation, dict),
        Side("ScanNet's script", _dense_evaluation, dict, baseline=True),
    ]
    yield Comparison(f"Mask AP of {SCENES} scenes", sides, tolerance=1e-6, warm_up=False)


def _split(metrics: list[dict], num_classes: int, count: int, case: Case) -> Callable:
    return lambda: _score(metrics, num_classes, _predictions(case, count, num_classes))


def validation(case: Case) -> Iterator[Comparison]:
    """All four metrics over a split of ScanNet's size, and a benchmark upload."""
    sides = [Side(f"{k} classes", partial(_split, ALL_METRICS, k, SPLIT_SCENES)) for k in (18, 198)]
    yield Comparison(f"Four metrics, {SPLIT_SCENES} scenes", sides, warm_up=False, repeats=0)
    upload = [dict(type="ScanNetSubmission", path=case.scene.root / "submission.zip")]
    sides = [Side("ours", partial(_split, upload, 18, 100))]
    yield Comparison("Submission, 100 scenes", sides, warm_up=False, repeats=0)
