import pickle
import re

import numpy as np
import pytest
import torch
from mmdet3d.evaluation.functional.scannet_utils.evaluate_semantic_instance import scannet_eval

from msta3d.compat import restore_in1d
from msta3d.evaluation.overlap_instance_seg_metric import OverlapInstanceSegMetric
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks

AP = dict(type="OverlapInstanceSegMetric", classwise=True)
AGNOSTIC = dict(type="OverlapInstanceSegMetric", class_agnostic=True)
COLUMNS = ("AP", "AP50", "AP25")


def per_class(metrics, classes):
    return [[metrics[f"{column}/{name}"] for column in COLUMNS] for name in classes]


def dense_reference(scenes, classes):
    """mmdet3d's core on (point masks, labels, scores, truth as ScanNet encodes it) per scene."""
    restore_in1d()
    predictions = [
        {
            f"{number}_{i}": dict(mask=masks[i], label_id=labels[i] + 1, conf=scores[i])
            for i in range(len(masks))
        }
        for number, (masks, labels, scores, _) in enumerate(scenes)
    ]
    names = dict(enumerate(classes, 1))
    result = scannet_eval(predictions, [s[3] for s in scenes], None, list(names), classes, names)
    return [list(result["classes"][name].values()) for name in classes]


@pytest.fixture
def perfect(make_sample):
    """A scene of equal instances with the given classes, predicted exactly."""

    def make(labels, size=100, ids=None):
        superpoints = np.repeat(np.arange(len(labels)), size)
        return make_sample(
            np.eye(len(labels)),
            labels,
            np.ones(len(labels)),
            superpoints=superpoints,
            pts_semantic_mask=np.repeat(labels, size),
            pts_instance_mask=superpoints if ids is None else np.repeat(ids, size),
        )

    return make


@pytest.mark.golden
def test_equals_the_benchmark_script(evaluation_case, make_sample, evaluate):
    case = np.load(evaluation_case)
    classes, samples = case["class_names"].tolist(), []
    for i in range(case["num_scenes"]):
        known = case[f"gt_semantic_{i}"][:, None] == case["class_ids"]
        samples.append(
            make_sample(
                *(case[f"pred_{field}_{i}"] for field in ("masks", "labels", "scores")),
                pts_semantic_mask=np.where(known.any(1), known.argmax(1), len(classes)),
                pts_instance_mask=case[f"gt_instance_{i}"],
            )
        )
    metrics = evaluate(AP, samples, classes)
    np.testing.assert_allclose(per_class(metrics, classes), case["expected_per_class"], atol=1e-6)
    for column in COLUMNS:
        np.testing.assert_allclose(metrics[column], case[f"expected_{column.lower()}"], atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_equals_mmdet3d_on_dense_masks(seed, random_sample, evaluate):
    samples, scenes = [random_sample(3 * seed + i) for i in range(3)], []
    for sample in samples:
        found, truth = sample.pred_instances_3d, sample.eval_ann_info
        semantic, instance = truth["pts_semantic_mask"], truth["pts_instance_mask"]
        ids = np.where((semantic < 3) & (instance >= 0), (semantic + 1) * 1000 + instance, 0)
        masks = found.masks.dense().numpy()
        scenes.append((masks, found.labels_3d.tolist(), found.scores_3d.tolist(), ids))
    expected = dense_reference(scenes, "abc")
    assert 0 < np.nanmean(expected) < 1
    np.testing.assert_allclose(per_class(evaluate(AP, samples), "abc"), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_agnostic_equals_mmdet3d_on_painted_masks(seed, random_sample, evaluate):
    sample = random_sample(seed)
    found, objects = sample.pred_instances_3d, sample.eval_ann_info["pts_object_mask"]
    painted = np.full(len(objects), -1)
    for i in reversed(range(len(found))):
        painted[found.masks.dense()[i].numpy()] = i
    masks = painted == np.arange(len(found))[:, None]
    scene = masks, [0] * len(found), found.scores_3d.tolist(), (objects + 1000) * (objects >= 0)
    (expected,) = dense_reference([scene], ["object"])
    assert 0 < expected[2] < 1
    # The dataset's one class is not among the model's three.
    assert evaluate(AGNOSTIC, [sample], ["thing"]) == pytest.approx(
        {f"agnostic_{column}": value for column, value in zip(COLUMNS, expected, strict=True)}
    )


def test_keys_are_flat_floats(perfect, evaluate):
    metrics = evaluate(dict(type="OverlapInstanceSegMetric"), [perfect([0, 1])])
    assert metrics == {"AP": 1, "AP50": 1, "AP25": 1}
    assert {type(value) for value in metrics.values()} == {float}


def test_groups_average_their_classes_with_truth(perfect, evaluate):
    sample = perfect([0, 1, 2])
    sample.pred_instances_3d = sample.pred_instances_3d[::2]
    groups = dict(head=("a", "b"), common=("c", "d"), tail=("e",))
    metrics = evaluate(AP, [sample], "abcde", groups=groups)
    assert (metrics["head_AP"], metrics["common_AP50"]) == (0.5, 1)
    assert np.isnan(metrics["tail_AP25"])
    assert metrics["AP"] == pytest.approx(2 / 3)


def test_first_classes_count_and_one_without_truth_is_shown(perfect, evaluate, log_file):
    classes = ["[bold]100%s", "{0}", "007"]
    metrics = evaluate(AP, [perfect([0, 1])], classes)
    np.testing.assert_equal(per_class(metrics, classes), [[1] * 3, [1] * 3, [np.nan] * 3])
    for name, shown in zip(classes, ["1.0000", "1.0000", "no truth"], strict=True):
        assert re.search(rf"\| {re.escape(name)} +\| {shown}", log_file.read_text())


def test_one_class_among_points_labelled_minus_100(make_sample, evaluate):
    labels = np.repeat([0, -100], 200)
    sample = make_sample(
        [labels == 0], [0], [1], pts_semantic_mask=labels, pts_instance_mask=labels
    )
    assert evaluate(AP, [sample], ["pipe"])["AP"] == 1


def test_over_a_thousand_instances_of_a_class(perfect, evaluate):
    sample = perfect([0] * 1200, size=2)
    sample.pred_instances_3d = sample.pred_instances_3d[:900]
    metrics = evaluate(dict(AP, min_points=2), [sample])
    assert metrics["AP/a"] == pytest.approx(0.75)
    assert np.isnan(metrics["AP/b"])


def test_an_id_with_two_classes_is_two_instances(perfect, evaluate):
    metrics = evaluate(AP, [perfect([0, 1, 1], ids=[2**62, 2**62, 0])])
    assert (metrics["AP/a"], metrics["AP/b"]) == (1, 1)


@pytest.mark.parametrize("config", [AP, AGNOSTIC])
def test_scenes_without_masks_truth_or_points(config, make_sample, evaluate):
    def scene(masks, points, instance):
        ids = np.full(points, instance)
        truth = dict(pts_semantic_mask=ids * 0, pts_instance_mask=ids, pts_object_mask=ids)
        return make_sample(np.ones((masks, points)), [0] * masks, [1] * masks, **truth)

    scenes = [scene(1, 100, 0), scene(0, 100, 0), scene(1, 100, -1), scene(0, 0, 0), scene(1, 0, 0)]
    assert next(iter(evaluate(config, scenes).values())) == 0.5


def test_a_class_whose_masks_all_lie_on_void_scores_zero(make_sample, evaluate):
    ids = np.repeat([0, 3], 100)
    sample = make_sample([ids == 3], [0], [1], pts_semantic_mask=ids, pts_instance_mask=ids)
    assert evaluate(AP, [sample])["AP"] == 0


def test_warns_when_every_instance_is_too_small(perfect, evaluate, log_file):
    assert np.isnan(evaluate(AP, [perfect([0], size=99)])["AP"])
    assert "min_points" in log_file.read_text()


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda s: s.eval_ann_info.clear(), "has no labels.*ScanNetSubmission"),
        (lambda s: s.eval_ann_info.update(pts_instance_mask=np.zeros(7)), "keep every point"),
        (lambda s: s.eval_ann_info["pts_semantic_mask"].fill(39), "true class 39"),
        (lambda s: s.pred_instances_3d.labels_3d.fill_(3), "predicted class"),
        (lambda s: s.pred_instances_3d.scores_3d.fill_(torch.nan), "not finite"),
    ],
)
@pytest.mark.parametrize("metric", ["OverlapInstanceSegMetric", "CoverageMetric"])
def test_errors_name_the_scene(metric, change, message, random_sample, evaluate):
    sample = random_sample(7)
    change(sample)
    with pytest.raises(InputError, match=f"room7.*{message}"):
        evaluate(dict(type=metric), [sample])


def test_a_large_scene_is_never_expanded_and_leaves_a_small_record(make_sample, monkeypatch):
    monkeypatch.delattr(SuperpointMasks, "dense")
    rng = np.random.default_rng(0)
    superpoints = rng.integers(0, 1500, 150_000)
    sample = make_sample(
        rng.random((100, 1500)) < 0.05,
        rng.integers(0, 18, 100),
        rng.random(100),
        superpoints=superpoints,
        pts_semantic_mask=superpoints // 30 % 18,
        pts_instance_mask=superpoints // 30,
    )
    metric = OverlapInstanceSegMetric()
    metric.dataset_meta = dict(classes=range(18))
    metric.process(None, [sample.to_dict()])
    assert len(pickle.dumps(metric.results)) < 20_000
