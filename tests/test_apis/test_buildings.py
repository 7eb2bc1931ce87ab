"""Scans as people have them give the shipped models' objects of the plain room."""

import numpy as np
import pytest

from msta3d import PromptedInferencer
from msta3d.synthetic.core.shapes import turn
from msta3d.synthetic.room import generate_room

RISE = np.array([0, 0, 3.1, 0, 0, 0])


@pytest.fixture(scope="module")
def finder():
    return PromptedInferencer(device="cpu")


@pytest.fixture(scope="module")
def scan():
    return generate_room(3)


@pytest.fixture(scope="module")
def room(scan):
    return np.c_[scan.xyz, scan.rgb]


def found(scan, instance):
    """Count the true objects that some mask matches at IoU 0.5."""
    ids = scan.fields["instance"] * (scan.fields["semantic"] > 2)
    masks = [instance == number for number in np.unique(instance[instance >= 0])]
    truths = (ids == number for number in np.unique(ids[ids > 0]))
    return sum(any(2 * (t & m).sum() > (t | m).sum() for m in masks) for t in truths)


def test_a_street_and_reflections_below_cost_no_object_and_make_none(finder, scan, room):
    rng = np.random.default_rng(0)
    street = np.c_[rng.uniform((4, -10, -3), (24, 10, -3), (3000, 3)), room[:3000, 3:]]
    mirrored = room[(room[:, 2] > 0.3) & (room[:, 2] < 1)][::8] * (1, 1, -1, 1, 1, 1)
    plain, *others = finder([room, np.r_[room, street], np.r_[room, mirrored]])["predictions"]
    for result in others:
        assert found(scan, result.instance[: len(room)]) >= 0.9 * found(scan, plain.instance) > 5
        assert (result.instance[len(room) :] == -1).all()


def test_every_storey_is_segmented_searched_and_clicked_as_if_alone(finder, scan, room):
    building = np.concatenate([room + k * RISE for k in range(4)])
    alone, encoded = found(scan, finder(room)["predictions"][0].instance), finder.encode(building)
    for result in (finder(building)["predictions"][0], finder.find(encoded)):
        assert min(found(scan, part) for part in np.split(result.instance, 4)) >= 0.9 * alone > 5
        assert np.ptp(result.box.reshape(-1, 2, 3), axis=1)[:, 2].max() < RISE[2]
    bed = scan.fields["semantic"] == 4
    clicked = finder.find(encoded, click=room[bed][0, :3] + 2 * RISE[:3])
    assert [found(scan, part) for part in np.split(clicked.instance, 4)] == [0, 0, 1, 0]
    twin = finder.find(room, like=(encoded, clicked.instance == 0)).instance == 0
    assert bed[twin].mean() > 0.8


def test_a_change_upstairs_is_reported_there_alone(finder, scan, room):
    bed = scan.fields["semantic"] == 4
    before, after = np.r_[room, room + RISE], np.r_[room, room[~bed] + RISE]
    after = after[:, [1, 0, 2, 3, 4, 5]] * (1, -1, 1, 1, 1, 1) + 5 * np.eye(6)[2]
    _, (_, entry) = finder.track([before, after])
    (change,) = entry["changes"]
    assert change["change"] == "removed"
    np.testing.assert_allclose(change["before"], (room[bed] + RISE).mean(0)[:3], atol=0.3)


def test_a_floor_is_searched_and_tracked_in_tiles(finder, scan, room):
    bed, step = scan.fields["semantic"] == 4, np.ptp(room[:, 0]) + 0.2
    count = int(finder.model.tiling.max_extent / step) + 1
    rooms = [
        room * (1, (-1) ** (k > 0), 1, 1, 1, 1) + k * step * np.eye(6)[0] for k in range(count)
    ]
    encoded, alone = finder.encode(np.concatenate(rooms)), found(scan, finder.find(room).instance)
    assert len(encoded.scan.parts) > 2
    parts = np.split(finder.find(encoded).instance, count)
    assert np.mean([found(scan, part) for part in parts]) >= 0.85 * alone > 5
    beds = finder.find(encoded, names="bed")
    assert len(beds) == count == sum(found(scan, part) for part in np.split(beds.instance, count))
    boxed = finder.find(encoded, box=beds.box[0] + np.repeat([-0.02, 0.02], 3)).instance == 0
    assert boxed[beds.instance == 0].mean() > 0.8

    after = np.concatenate([*rooms[:-1], rooms[-1][~bed]])
    after[:, :3] = turn(after[:, :3], 0.6)
    _, (_, entry) = finder.track([encoded, after])
    (change,) = entry["changes"]
    assert (change["change"], change["class"]) == ("removed", "bed")
    np.testing.assert_allclose(change["before"], rooms[-1][bed].mean(0)[:3], atol=0.3)
