from collections import defaultdict

import numpy as np
import pytest

COVERAGE = dict(type="CoverageMetric")


@pytest.fixture
def room(make_sample):
    """One class with instances of 300 and 100 points; a mask is (first point, end, score)."""

    def make(*masks):
        points = np.arange(400)
        return make_sample(
            np.reshape([(points >= start) & (points < end) for start, end, _ in masks], (-1, 400)),
            [0] * len(masks),
            [score for *_, score in masks],
            pts_semantic_mask=np.zeros(400, int),
            pts_instance_mask=np.repeat([1, 2], [300, 100]),
        )

    return make


def test_one_room_by_hand(room, evaluate):
    expected = dict(mPrec=1, mRec=0.5, mCov=0.4, mWCov=0.6)
    assert evaluate(COVERAGE, [room((0, 240, 0.9))]) == pytest.approx(expected)


def test_an_iou_of_exactly_one_half_is_a_hit(room, evaluate):
    assert evaluate(COVERAGE, [room((0, 150, 0.9), (300, 349, 0.9))])["mPrec"] == 0.5


def test_score_threshold_applies_and_is_logged(room, evaluate, log_file):
    sample = room((0, 300, 0.9), (300, 400, 0.25))
    assert evaluate(dict(COVERAGE, score_thr=0.25), [sample])["mRec"] == 1
    assert evaluate(dict(COVERAGE, score_thr=0.26), [sample])["mRec"] == 0.5
    assert "score 0.26 or more" in log_file.read_text()


def test_no_masks(room, evaluate):
    np.testing.assert_equal(
        evaluate(COVERAGE, [room()]), dict(mPrec=np.nan, mRec=0, mCov=0, mWCov=0)
    )


@pytest.mark.parametrize("seed", range(5))
def test_equals_sets_of_points(seed, random_sample, evaluate):
    samples = [random_sample(3 * seed + i) for i in range(3)]
    hits, covers, weighted, truths = (defaultdict(list) for _ in range(4))
    for sample in samples:
        found, truth = sample.pred_instances_3d, sample.eval_ann_info
        masks, objects, taken = defaultdict(list), defaultdict(lambda: defaultdict(set)), set()
        for i in np.flatnonzero(found.scores_3d >= 0.5):
            if points := set(np.flatnonzero(found.masks.dense()[i])) - taken:
                masks[int(found.labels_3d[i])].append(points)
                taken |= points
        for point, instance in enumerate(truth["pts_instance_mask"]):
            if instance >= 0:
                objects[truth["pts_semantic_mask"][point]][instance].add(point)
        for label in range(3):
            real = list(objects[label].values())
            iou = np.array([[len(m & t) / len(m | t) for t in real] for m in masks[label]])
            iou = iou.reshape(len(masks[label]), len(real))
            hits[label] += list(iou.max(1, initial=0) >= 0.5)
            truths[label] += real
            if real:
                best = iou.max(0, initial=0)
                covers[label].append(best.mean())
                weighted[label].append(np.average(best, weights=[len(t) for t in real]))
    expected = dict(
        mPrec=np.mean([np.mean(h) for h in hits.values() if h]),
        mRec=np.mean([sum(hits[k]) / len(t) for k, t in truths.items() if t]),
        mCov=np.mean([np.mean(c) for c in covers.values()]),
        mWCov=np.mean([np.mean(c) for c in weighted.values()]),
    )
    assert all(0 < value < 1 for value in expected.values())
    assert evaluate(dict(COVERAGE, score_thr=0.5), samples) == pytest.approx(expected)
