import numpy as np
import pytest
import torch
from mmdet3d.structures import PointData

from msta3d.structures.errors import InputError

NAMES = ["a", "b", "c", "void", "wall", "floor", "ceiling"]
A, B, C, VOID, WALL, FLOOR, CEILING = range(7)
METRIC = dict(type="IndoorPanopticMetric")


@pytest.fixture
def scene(make_sample):
    """Builds a sample from columns: the true label and id, and the predicted ones."""

    def make(true, true_ids, semantic, ids):
        truth = dict(pts_semantic_mask=np.array(true), pts_instance_mask=np.array(true_ids))
        sample = make_sample(np.zeros((0, len(true))), [], [], **truth)
        sample.superpoint_probs = torch.zeros(1, len(NAMES))
        sample.pred_pts_seg = PointData(
            pts_semantic_mask=torch.tensor(semantic),
            panoptic_ids=torch.tensor(ids),
        )
        return sample

    return make


@pytest.fixture
def worked(scene):
    runs = [
        (8, A, 1, A, 0),  # Found with an IoU of 0.8.
        (2, A, 1, WALL, -1),
        (5, A, 2, A, -1),  # Classed rightly, but in no object.
        (9, WALL, 3, WALL, -1),  # Two walls are one segment.
        (9, WALL, 4, WALL, -1),
        (4, CEILING, 5, B, 1),
        (7, VOID, 0, A, 0),
    ]
    counts, *columns = zip(*runs, strict=True)
    return scene(*(np.repeat(column, counts) for column in columns))


def test_a_worked_scene(evaluate, worked):
    scores = evaluate(METRIC, [worked], label2cat=dict(enumerate(NAMES)))
    pq_a = 0.8 / 1.5  # The classes b and ceiling score 0, and c and floor are absent.
    expected = dict(mIoU=13 / 15 + 0.9, PQ=pq_a + 0.9, SQ=0.8 + 0.9, RQ=1 / 1.5 + 1)
    expected = {key: total / 4 for key, total in expected.items()}
    assert scores == pytest.approx(expected | dict(PQ_things=pq_a / 2, PQ_stuff=0.9 / 2))


def test_an_ignored_class_is_void(evaluate, worked):
    scores = evaluate(METRIC | dict(ignore=["Ceiling"]), [worked], label2cat=dict(enumerate(NAMES)))
    assert scores["mIoU"] == pytest.approx((13 / 15 + 0.9) / 2)
    assert scores["PQ_things"] == pytest.approx(0.8 / 1.5)


def test_it_equals_the_stock_metric_on_labels_in_that_ones_form(evaluate, scene):
    rng, ours, stock = np.random.default_rng(0), [], []
    for _ in range(3):
        true_ids = rng.integers(40, size=3000)
        ids = np.where(rng.random(3000) < true_ids / 60, rng.integers(40, size=3000), true_ids)
        true, labels = true_ids % 7, np.where(ids % 7 == VOID, A, ids % 7)
        ours.append(scene(true, true_ids, labels, ids))
        stock.append(scene(true, true_ids * (true < VOID), labels, ids))
        stock[-1].pred_pts_seg.pts_instance_mask = torch.tensor(ids * (labels < VOID))
    kinds = dict(thing_class_inds=[A, B, C], stuff_class_inds=[WALL, FLOOR, CEILING])
    config = dict(type="PanopticSegMetric", **kinds, min_num_points=1, id_offset=2**16)
    meta = dict(label2cat=dict(enumerate(NAMES)), ignore_index=VOID)
    expected = evaluate(config, stock, NAMES, **meta)
    keys = "miou", "pq", "sq_mean", "rq_mean", "pq_things", "pq_stuff"
    assert 0.2 < expected["pq"] < 0.8
    assert [*evaluate(METRIC, ours, **meta).values()] == pytest.approx([expected[k] for k in keys])


def test_a_model_for_other_classes_is_refused(evaluate, worked):
    with pytest.raises(InputError, match="other classes"):
        evaluate(METRIC, [worked], "ab")
