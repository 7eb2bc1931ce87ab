import logging

import numpy as np
import pytest
import torch
from mmdet3d.registry import METRICS
from mmdet3d.structures import DepthInstance3DBoxes, Det3DDataSample
from mmengine.evaluator import Evaluator
from mmengine.logging import MMLogger
from mmengine.structures import InstanceData

import msta3d.plugin  # noqa: F401
from msta3d.structures.masks import SuperpointMasks


@pytest.fixture
def make_sample():
    """Build what the model returns, from masks (dense, or on `superpoints`) and annotations."""

    def make(masks, labels, scores, *, superpoints=None, boxes=None, name="room", **truth):
        members = torch.as_tensor(np.asarray(masks, bool))
        predictions = InstanceData(
            masks=SuperpointMasks.from_dense(members)
            if superpoints is None
            else SuperpointMasks(members, torch.as_tensor(superpoints)),
            labels_3d=torch.as_tensor(labels, dtype=torch.long),
            scores_3d=torch.as_tensor(scores, dtype=torch.float32),
        )
        if boxes is not None:
            predictions.bboxes_3d = boxes
        sample = Det3DDataSample(metainfo=dict(lidar_path=f"data/points/{name}.bin"))
        sample.pred_instances_3d, sample.eval_ann_info = predictions, truth
        return sample

    return make


@pytest.fixture
def random_sample(make_sample):
    """A scene with void, small and two-class instances, and masks from poor to exact, with ties."""

    def make(seed, num_classes=3):
        rng = np.random.default_rng(seed)
        superpoints = rng.permutation(np.repeat(np.arange(80), rng.integers(0, 60, 80)))
        owner = rng.integers(0, 12, 80)
        instance = owner[superpoints]
        stray = rng.random(len(instance)) < 0.05
        instance[stray] = rng.integers(-1, 12, stray.sum())
        classes = rng.integers(0, num_classes + 1, 12)
        semantic = classes[instance]
        semantic[superpoints < 3] = 0
        target = rng.integers(0, 12, 25)
        members = (owner == target[:, None]) ^ (rng.random((25, 80)) < rng.random((25, 1)) * 0.08)
        labels = np.where(rng.random(25) < 0.8, classes[target], 1) % num_classes
        true_boxes = rng.uniform(0.5, 2, (12, 6))
        boxes = true_boxes[target] + rng.uniform(-0.3, 0.3, (25, 6))
        return make_sample(
            members,
            labels,
            np.sort(rng.integers(1, 20, 25) / 20)[::-1].copy(),
            superpoints=superpoints,
            boxes=DepthInstance3DBoxes(boxes, box_dim=6),
            name=f"room{seed}",
            pts_semantic_mask=semantic,
            pts_instance_mask=instance,
            pts_object_mask=np.where(instance < 9, instance, -1),
            gt_bboxes_3d=DepthInstance3DBoxes(true_boxes, box_dim=6),
            gt_labels_3d=classes % num_classes,
        )

    return make


@pytest.fixture
def evaluate():
    """Run a metric, given as a config, over samples as mmengine's loops do."""

    def run(config, samples, classes="abc", **meta):
        evaluator = Evaluator(METRICS.build(config))
        evaluator.dataset_meta = dict(classes=tuple(classes), **meta)
        for sample in samples:
            evaluator.process([sample])
        return evaluator.evaluate(len(samples))

    return run


@pytest.fixture
def log_file(tmp_path):
    """The file of a new current logger, placed as a runner places it."""
    path = tmp_path / "work" / "20250101_000000" / "run.log"
    path.parent.mkdir(parents=True)
    logger = MMLogger.get_instance(str(tmp_path), log_file=str(path), log_level=logging.INFO)
    yield path
    del MMLogger._instance_dict[str(tmp_path)]
    for handler in logger.handlers:
        handler.close()
