import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial import KDTree

from msta3d.cli.generate import command
from msta3d.geometry.floors import find_floors
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.varied.layout import STOREY
from msta3d.synthetic.varied.room import generate_varied_room
from msta3d.synthetic.varied.sensors import SCANNERS

SCORED = [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39]
SHELL = [0, 1, 2, 22]


@pytest.fixture(scope="module")
def rooms():
    return [generate_varied_room((7, index)) for index in range(48)]


def objects(room):
    """Return the NYU40 id and the points of each object of 100 points or more."""
    semantic, instance = room.fields["semantic"], room.fields["instance"]
    sizes = np.bincount(instance[~np.isin(semantic, SHELL)])
    masks = [instance == i for i in np.flatnonzero(sizes >= 100)]
    return [(semantic[mask][0], room.xyz[mask]) for mask in masks]


def test_the_seed_decides_the_room(rooms):
    again = generate_varied_room([7, 0])
    np.testing.assert_equal(vars(again), vars(rooms[0]))
    assert len({room.xyz.tobytes() for room in rooms}) == len(rooms)


def test_labels_are_consistent(rooms):
    for room in rooms:
        semantic, instance = room.fields["semantic"], room.fields["instance"]
        assert semantic.min() >= 0 and semantic.max() <= 40
        np.testing.assert_array_equal(semantic == 0, instance == 0)
        pairs = np.unique((100 * instance + semantic)[instance > 0])
        np.testing.assert_array_equal(pairs // 100, np.arange(1, instance.max() + 1))
        assert np.isfinite(room.xyz).all()
        floor = room.xyz[semantic == 2, 2]
        assert abs(np.median(floor[floor < STOREY / 2])) < 0.3


def test_finer_kinds_lie_in_scannets_classes(rooms):
    kind, semantic = (np.hstack([room.fields[f] for room in rooms]) for f in ("kind", "semantic"))
    np.testing.assert_array_equal(kind[kind <= 40], semantic[kind <= 40])
    for label, wanted in ((Label.BIN, 39), (Label.MONITOR, 40), (Label.STOVE, 38)):
        assert set(semantic[kind == label].tolist()) == {wanted}


def test_rooms_are_full_and_of_every_sort(rooms):
    found = [objects(room) for room in rooms]
    assert 25_000 < np.median([len(room) for room in rooms]) < 50_000
    assert 20 <= np.median([len(each) for each in found]) <= 45
    assert set(SCORED) <= {label for each in found for label, _ in each}
    assert sum(room.rgb is None for room in rooms) < len(rooms) / 4
    assert 0 < sum(22 in room.fields["semantic"] for room in rooms) < len(rooms) / 2


def test_ids_name_objects_of_the_right_height(rooms):
    found = [each for room in rooms for each in objects(room)]
    chair, table, door, counter, toilet, bathtub = (
        np.median([xyz[:, 2].max() for label, xyz in found if label == wanted])
        for wanted in (5, 7, 8, 12, 33, 36)
    )
    assert 0.5 < table < 0.85 < chair < 1.1 and 0.85 < counter < 1.15
    assert 0.35 < bathtub < 0.68 < toilet < 0.95 and 1.6 < door < 2.3


def test_generate_writes_them_in_place_of_plain_rooms(tmp_path):
    options = [str(tmp_path), "--rooms=1", "--val-rooms=0", "--test-rooms=0", "--workers=1"]
    for extra in ([], ["--varied"]):
        assert CliRunner().invoke(command, options + extra, catch_exceptions=False).exit_code == 0
    room = generate_varied_room([0, 0, 0])
    points = np.fromfile(tmp_path / "points/room_train_00000.bin", np.float32).reshape(-1, 6)
    semantic = np.fromfile(tmp_path / "semantic_mask/room_train_00000.bin", np.int64)
    np.testing.assert_allclose(points[:, :3], room.xyz, atol=1e-5)
    np.testing.assert_array_equal(semantic, room.fields["semantic"])


def only(monkeypatch, name):
    monkeypatch.setattr("msta3d.synthetic.varied.room.SCANNERS", {name: SCANNERS[name]})


def test_laser_scans_have_a_ceiling_and_often_no_colour(monkeypatch):
    only(monkeypatch, "laser")
    scans = [generate_varied_room(seed) for seed in range(8)]
    assert all(np.mean(scan.fields["semantic"] == 22) > 0.03 for scan in scans)
    assert {scan.rgb is None for scan in scans} == {False, True}


def test_a_second_storey_is_furnished_and_scanned_like_the_first(monkeypatch):
    only(monkeypatch, "panorama")
    monkeypatch.setattr("msta3d.synthetic.varied.layout.TWO_STOREYS", 1)
    for scan in map(generate_varied_room, range(3)):
        upper = scan.xyz[:, 2] > STOREY - 0.3
        for storey in (upper, ~upper):
            assert {1, 2, 22} < set(scan.fields["semantic"][storey].tolist())
        assert np.mean(find_floors(scan.xyz).storey == upper) > 0.97


def test_single_views_hold_enough_to_learn_from(monkeypatch):
    only(monkeypatch, "one view")
    for scan in map(generate_varied_room, range(8)):
        assert len(scan) >= 5_000 and np.isfinite(scan.xyz).all() and objects(scan)


def test_full_meshes_are_dense_and_cut_short(monkeypatch):
    only(monkeypatch, "full mesh")
    for scan in map(generate_varied_room, range(3)):
        reach = KDTree(scan.xyz).query(scan.xyz[::50], 9)[0][:, -1]
        assert len(scan) < 140_000 and np.median(reach) < 0.035


def test_classes_have_their_usual_colours_and_doors_mostly_differ_from_walls(rooms):
    def colours(label):
        """The median in each room with colour; NaN where there is none."""
        found = [
            room.rgb[room.fields["semantic"] == label] for room in rooms if room.rgb is not None
        ]
        return np.array([np.median(rgb, 0) if len(rgb) > 100 else [np.nan] * 3 for rgb in found])

    wall, chair, door, toilet = map(colours, (1, 5, 8, 33))
    assert np.nanmedian(chair) < 0.8 * min(np.nanmedian(wall), np.nanmedian(toilet))
    assert np.nanmedian(door[:, 0] - door[:, 2]) > 10
    assert np.nanmedian(abs(door - wall).max(1)) > 30
