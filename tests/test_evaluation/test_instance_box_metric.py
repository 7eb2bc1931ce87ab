import pickle
import sys

import numpy as np
import pytest
import torch
from mmdet3d.structures import DepthInstance3DBoxes
from shapely.geometry import box as rectangle

from msta3d.evaluation.instance_box_metric import InstanceBoxMetric
from msta3d.structures.errors import InputError

BOX = dict(type="InstanceBoxMetric")


@pytest.fixture
def scene(make_sample):
    """Cubes in a row along x; each is (class, position), and predictions fall in score."""

    def make(predicted, true, side=1.0):
        def boxes(cubes):
            rows = np.reshape([[x, 0, 0, 1, 1, 1] for _, x in cubes], (-1, 6)) * side
            return DepthInstance3DBoxes(rows, box_dim=6, origin=(0.5, 0.5, 0.5))

        return make_sample(
            np.ones((len(predicted), 1)),
            [label for label, _ in predicted],
            np.linspace(0.9, 0.1, len(predicted)),
            boxes=boxes(predicted),
            gt_bboxes_3d=boxes(true),
            gt_labels_3d=np.array([label for label, _ in true], int),
        )

    return make


@pytest.mark.parametrize("side", [1, 0.002])
def test_by_hand(side, scene, evaluate):
    # In order of score: a miss, an IoU of 1/3, an exact box.
    sample = scene([(0, 9), (0, 0.5), (0, 3)], [(0, 0), (0, 3)], side)
    assert evaluate(BOX, [sample]) == pytest.approx(
        {"box/mAP_0.25": 2 / 3, "box/mAR_0.25": 1, "box/mAP_0.50": 1 / 6, "box/mAR_0.50": 0.5}
    )


def test_a_class_without_truth_is_left_out_and_one_without_boxes_scores_zero(scene, evaluate):
    metrics = evaluate(BOX, [scene([(2, 0), (0, 0)], [(0, 0), (1, 3)])])
    assert set(metrics.values()) == {0.5}


def test_scenes_without_boxes_or_truth(scene, evaluate):
    hit, missed, spurious = scene([(0, 0)], [(0, 0)]), scene([], [(0, 0)]), scene([(0, 0)], [])
    spurious.pred_instances_3d.scores_3d.fill_(1)
    assert evaluate(BOX, [hit, missed, spurious, scene([], [])])["box/mAP_0.50"] == 0.25
    assert set(evaluate(BOX, [missed]).values()) == {0}
    assert np.isnan(list(evaluate(BOX, [spurious]).values())).all()


@pytest.mark.parametrize("seed", range(3))
def test_equals_indoor_metric_with_polygon_iou(seed, random_sample, evaluate, monkeypatch):
    def polygon_iou(*sets):
        first, second = (
            [rectangle(x - w / 2, y - h / 2, x + w / 2, y + h / 2) for x, y, w, h, _ in s.tolist()]
            for s in sets
        )
        return torch.tensor([[(a & b).area / (a | b).area for b in second] for a in first])

    samples = [random_sample(3 * seed + i) for i in range(3)]
    metrics = evaluate(BOX, samples)
    monkeypatch.setattr("mmdet3d.structures.bbox_3d.base_box3d.box_iou_rotated", polygon_iou)
    # It calls float() on arrays of one element, which NumPy 2.4 refuses.
    module = sys.modules["mmdet3d.evaluation.functional.indoor_eval"]
    monkeypatch.setattr(module, "float", lambda value: np.asarray(value).item(), raising=False)
    expected = evaluate(dict(type="IndoorMetric", prefix="box"), samples)
    assert 0 < metrics["box/mAP_0.50"] < metrics["box/mAP_0.25"] < 1
    assert metrics == pytest.approx({key: expected[key] for key in metrics})


def test_keeps_nothing_per_point(random_sample):
    metric = InstanceBoxMetric()
    metric.dataset_meta = dict(classes="abc")
    metric.process(None, [random_sample(0).to_dict()])
    assert len(pickle.dumps(metric.results)) < 2500


def test_errors_name_the_scene(random_sample, evaluate):
    sample = random_sample(7)
    sample.eval_ann_info["gt_bboxes_3d"].tensor[0, 6] = 0.3
    with pytest.raises(InputError, match=r"room7.*axis-aligned"):
        evaluate(BOX, [sample])
    sample.eval_ann_info = {}
    with pytest.raises(InputError, match="room7 has no labels"):
        evaluate(BOX, [sample])
