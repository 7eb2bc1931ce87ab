import numpy as np
import pytest
from scipy.spatial import KDTree

from msta3d.synthetic.room import generate_room

SCORED = (3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 39)


@pytest.fixture(scope="module")
def rooms():
    return [generate_room((7, index)) for index in range(24)]


def objects(room):
    """Return the NYU40 id and the mask of each scored object."""
    semantic, instance = room.fields["semantic"], room.fields["instance"]
    masks = [instance == i for i in np.unique(instance[np.isin(semantic, SCORED)])]
    return [(semantic[mask][0], mask) for mask in masks]


def test_the_seed_decides_the_room(rooms):
    again = generate_room([7, 0])
    np.testing.assert_array_equal(again.xyz, rooms[0].xyz)
    np.testing.assert_array_equal(again.rgb, rooms[0].rgb)
    for name, values in again.fields.items():
        np.testing.assert_array_equal(values, rooms[0].fields[name])
    assert len({room.xyz.tobytes() for room in rooms}) == len(rooms)


def test_labels_are_consistent(rooms):
    for room in rooms:
        semantic, instance = room.fields["semantic"], room.fields["instance"]
        assert set(semantic) <= {0, 1, 2, 40, *SCORED}
        np.testing.assert_array_equal(semantic == 0, instance == 0)
        pairs = np.unique((100 * instance + semantic)[instance > 0])
        np.testing.assert_array_equal(pairs // 100, np.arange(1, instance.max() + 1))
        assert np.isfinite(room.xyz).all() and room.rgb.dtype == np.uint8
        assert np.abs(room.xyz[semantic == 2, 2]).max() < 0.06


def test_sizes_and_classes_suit_a_small_benchmark(rooms):
    found = [objects(room) for room in rooms]
    assert all(25_000 <= len(room) <= 40_000 for room in rooms)
    assert 12 <= np.mean([len(each) for each in found]) <= 20
    labels = [label for each in found for label, mask in each if mask.sum() >= 100]
    assert len(labels) > 0.97 * sum(map(len, found))
    assert np.bincount(labels)[list(SCORED)].min() >= 5


def test_ids_name_objects_of_the_right_height(rooms):
    tops = {label: [] for label in SCORED}
    for room in rooms:
        for label, mask in objects(room):
            tops[label].append(room.xyz[mask, 2].max())
    chair, table, door, counter, refrigerator = (np.median(tops[i]) for i in (5, 7, 8, 12, 24))
    assert 0.4 < table < 0.8 < chair < 1.1 and 0.85 < counter < 1.1
    assert 1.4 < refrigerator < 1.9 < door < 2.2


def test_objects_touch(rooms):
    touching = []
    for room in rooms[:8]:
        masks = [mask for _, mask in objects(room)]
        for mask in masks:
            others = KDTree(room.xyz[np.any(masks, 0) & ~mask], balanced_tree=False)
            touching.append(others.query(room.xyz[mask], distance_upper_bound=0.06)[0].min() < 1)
    assert np.mean(touching) > 0.3


def test_order_ids_and_heading_leak_nothing(rooms):
    floor_ids, headings = set(), []
    for room in rooms:
        instance, floor = room.fields["instance"], room.fields["semantic"] == 2
        by_chance = ((np.bincount(instance) / len(room)) ** 2).sum()
        assert np.mean(instance[1:] == instance[:-1]) == pytest.approx(by_chance, abs=0.015)
        floor_ids.add(instance.max() - instance[floor][0])
        x, y = np.linalg.eigh(np.cov(room.xyz[floor, :2].T))[1][:, 1]
        headings.append(np.arctan2(y, x))
    assert len(floor_ids) > 8
    assert abs(np.exp(4j * np.array(headings)).mean()) < 0.5


def test_colour_does_not_tell_the_class(rooms):
    found = [(i, *o) for i, room in enumerate(rooms) for o in objects(room)]
    room, label = np.array([row[:2] for row in found]).T
    colour = np.array([rooms[i].rgb[mask].mean(0) for i, _, mask in found])
    distance = np.linalg.norm(colour[:, None] - colour, axis=2) + 1e6 * (room[:, None] == room)
    by_chance = ((np.bincount(label) / len(label)) ** 2).sum()
    assert np.mean(label[distance.argmin(1)] == label) < by_chance + 0.07


def test_the_rooms_of_the_published_comparison_are_unchanged():
    room = generate_room(0)
    assert len(room) == 33_826 and room.fields["instance"].sum() == 530_472
    assert abs(int(room.rgb.sum()) - 10_842_498) < 50  # Processors round sines differently.
    first = [[2.1047805, 0.8249392, 0.0063788], [1.0140852, 2.7499500, 0.5578606]]
    np.testing.assert_allclose(room.xyz[:2], first, atol=1e-6)
