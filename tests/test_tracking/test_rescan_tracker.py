import numpy as np

from msta3d.tracking.rescan_tracker import RescanTracker

UNITS = np.eye(12)


def test_perfect_embeddings_make_no_id_switch_and_restore_what_comes_back():
    rng, tracker, ids = np.random.default_rng(0), RescanTracker(), {}
    for _ in range(40):
        present = rng.permutation(12)[: rng.integers(12)]
        distances = rng.uniform(0, 9, (len(present), len(ids)))
        found = tracker.update(UNITS[present], distances, rng.random(distances.shape))
        assert [ids.setdefault(k, i) for k, i in zip(present, found, strict=True)] == list(found)
    assert sorted(ids.values()) == list(range(12))


def test_the_only_object_gets_a_new_id_when_it_is_replaced():
    tracker = RescanTracker()
    tracker.update(UNITS[:1])
    assert tracker.update(UNITS[1:2], np.zeros((1, 1)), np.ones((1, 1))).tolist() == [1]


def test_distance_tells_twins_apart():
    for distances, expected in (([[3, 0.1], [0.2, 3]], [1, 0]), ([[0.1, 3], [3, 0.2]], [0, 1])):
        tracker = RescanTracker()
        tracker.update(UNITS[[0, 0]])
        assert tracker.update(UNITS[[0, 0]], np.array(distances)).tolist() == expected


def test_a_weak_object_continues_a_track_but_starts_none():
    tracker = RescanTracker()
    tracker.update(UNITS[:1])
    assert tracker.update(UNITS[[1, 0]], starts=np.zeros(2, bool)).tolist() == [-1, 0]
