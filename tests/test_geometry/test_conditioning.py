import warnings

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from msta3d.fileio.scans import read_scan
from msta3d.geometry import conditioning, judge
from msta3d.geometry.conditioning import condition
from msta3d.geometry.plausibility import Reading, choose_reading
from msta3d.structures import limits
from msta3d.structures.errors import InputError, Notice
from msta3d.structures.frame import turn_up
from msta3d.structures.scan import Scan
from msta3d.structures.units import AXES, parse_unit, parse_up
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def room():
    return generate_room(7).xyz


def shell(*size):
    """An empty room with a ceiling, as eight vertices."""
    box = trimesh.creation.box(size)
    return Scan(np.array(box.vertices), faces=np.array(box.faces))


def view(xyz, heading):
    """What a level camera in the middle sees: which points, and those in its own frame."""
    ahead = np.array([np.cos(heading), np.sin(heading), 0])
    seen = (xyz - (0, 0, 1.2) + ahead) @ np.c_[np.cross(ahead, (0, 0, 1)), (0, 0, -1), ahead]
    rows = np.flatnonzero((np.abs(seen[:, :2]) < 0.7 * seen[:, 2:]).all(1))
    pixels = np.unique(seen[rows, :2] / seen[rows, 2:] // 0.03, axis=0, return_inverse=True)[
        1
    ].ravel()
    nearest = np.full(len(rows), np.inf)
    np.minimum.at(nearest, pixels, seen[rows, 2])
    rows = rows[seen[rows, 2] < nearest[pixels] + 0.15]
    return rows, seen[rows]


def test_upright_scans_raise_no_alarm(room):
    ceiling = room[room[:, 2] < 0.03] + (0, 0, 2.6)
    floor = np.concatenate([room + np.multiply((*at, 0), 7.5) for at in np.ndindex(8, 2)])
    clouds = [np.r_[room, ceiling], room + np.array([0, 0, 3.5]), floor]
    for seed in range(6):
        xyz = generate_room(seed).xyz
        clouds += [xyz, xyz[xyz[:, 0] > 0], xyz[view(xyz, seed)[0]]]
    shells = shell(1.5, 30, 2.6), shell(2, 12, 4.5), shell(3, 3, 3), shell(45, 40, 3)
    for scan in (*map(Scan, clouds), *shells):
        assert condition(scan, "scan").frame.up == (0, 0, 1)


@pytest.mark.parametrize("up", ["z", "y"])
def test_the_odds_depend_on_neither_the_heading_nor_the_order_of_the_points(up):
    xyz, rng, odds = generate_varied_room([77, 9]).xyz, np.random.default_rng(0), []
    xyz = xyz.astype(float) @ turn_up(AXES[up])
    for angle in (0, 0.4, np.pi / 2, 2.5, 4):
        turned = Rotation.from_rotvec(np.multiply(angle, AXES[up])).apply(rng.permutation(xyz))
        odds.append(judge.log_odds(judge.Sight(turned + 40 * angle, AXES[up]).glance(), AXES[up]))
    assert min(odds) > 0 and np.ptp(odds) < 0.01


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_a_wall_that_looks_like_a_floor_overturns_a_room_at_no_heading(room, degrees, monkeypatch):
    turn = Rotation.from_euler("z", degrees, degrees=True)
    odds = {(0, 0, 1): 1.0, tuple(turn.apply((0, 1, 0))): 4.8}

    def log_odds(_, up, *__):
        return max(value if np.dot(up, own) > 0.9 else -9 for own, value in odds.items())

    monkeypatch.setattr(judge, "log_odds", log_odds)
    assert condition(Scan(turn.apply(room)), "scan").frame.up == (0, 0, 1)


@pytest.mark.parametrize("axis", sorted(set(AXES) - {"z"}))
@pytest.mark.parametrize("ceiling", [False, True])
def test_a_room_on_its_side_or_its_head_is_stood_up_unless_the_user_says(room, axis, ceiling):
    room = np.r_[room, room[(room[:, 2] < 0.03) & ceiling] + (0, 0, 2.6)]
    turn = Rotation.from_rotvec(
        (np.pi, 0, 0) if axis == "-z" else np.cross((0, 0, np.pi / 2), AXES[axis])
    )
    scan = Scan(turn.apply(room))
    with pytest.warns(Notice, match=f"^scan: took --up={axis}$"):
        points = condition(scan, "scan")
    np.testing.assert_allclose(points.xyz[points.rows] + points.frame.origin, room, atol=2e-4)
    np.testing.assert_array_equal(points.xyz, condition(scan, "scan", up=axis).xyz)
    assert condition(scan, "scan", "m", "z").frame.up == (0, 0, 1)


def test_a_slight_tilt_stays_and_a_steep_one_and_a_camera_frame_are_undone(room):
    slight, steep = (Rotation.from_euler("x", angle, degrees=True) for angle in (15, 40))
    assert condition(Scan(slight.apply(room)), "scan").frame.up == (0, 0, 1)
    with pytest.warns(Notice, match="took --up="):
        up = condition(Scan(steep.apply(room)), "scan").frame.up
        assert condition(Scan(view(room, 1.0)[1]), "scan").frame.up == (0, -1, 0)
    np.testing.assert_allclose(up, steep.apply((0, 0, 1)), atol=0.02)


@pytest.mark.parametrize("unit", ["mm", "cm", "in", "ft"])
def test_a_usual_unit_is_found_with_the_up_axis_unless_the_user_says(room, unit):
    scan = Scan(room[:, [0, 2, 1]] * (1, 1, -1) / parse_unit(unit))
    with pytest.warns(Notice, match=f"^scan: took --unit {unit} --up=y$"):
        points = condition(scan, "scan")
    np.testing.assert_allclose(points.xyz[points.rows] + points.frame.origin, room, atol=2e-4)
    with pytest.warns(Notice, match=f"^scan: took --unit {unit}$"):
        condition(scan, "scan", up="y")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # In that unit it may be sparse.
        assert condition(scan, "scan", 0.02, "z").frame.unit == 0.02


def test_an_empty_shell_in_millimetres_needs_only_its_unit():
    with pytest.warns(Notice, match="took --unit mm$"):
        assert 4 < np.ptp(condition(shell(5000, 4000, 2500), "scan").xyz) < 9


@pytest.mark.parametrize(("scale", "likely"), [(0.3, "3.3"), (0.1, "10")])
def test_an_unknown_scale_is_refused_with_a_likely_unit(room, scale, likely):
    with pytest.raises(InputError, match=f"scale is unknown.* about --unit {likely}\\. "):
        condition(Scan(room * scale), "scan")
    assert condition(Scan(room * scale), "scan", 1 / scale).frame.up == (0, 0, 1)


def test_two_plausible_readings_are_refused_unless_a_guess_is_asked_for(room, monkeypatch):
    odds = {(0, -1, 0): 5.0, (0, 0, -1): 4.8}
    monkeypatch.setattr(judge, "log_odds", lambda _, up, *__: odds.get(tuple(up), -9))
    with pytest.raises(InputError, match=r"plausible; pass --up=-y or --up=-z$"):
        condition(Scan(room), "scan")
    with pytest.warns(Notice, match="took --up=-y, though --up=-z may be right"):
        assert condition(Scan(room), "scan", up="auto").frame.up == (0, -1, 0)


def test_a_street_in_metres_is_called_outdoors():
    rng = np.random.default_rng(0)
    houses = trimesh.creation.box((8, 8, 6)).sample(8000)
    houses += np.c_[rng.uniform(-40, 40, (8, 2)), [3] * 8].repeat(1000, 0)
    scan = Scan(np.r_[rng.uniform(-50, 50, (12_000, 3)) * (1, 1, 0.001), houses])
    with pytest.raises(InputError, match="outdoor scan in metres, pass --unit m"):
        condition(scan, "scan")
    with pytest.warns(UserWarning, match="points to the square metre"):
        assert condition(scan, "scan", "m").frame.options(scan) == dict(unit=1, up=(0, 0, 1))


def test_a_stated_unit_is_not_judged_again_where_the_file_states_it_too(room):
    scan = Scan(room * 0.3, unit=(1, 1, 1))
    first = condition(scan, "scan", "m", "z")
    assert condition(scan, "scan", **first.frame.options(scan)).frame == first.frame


def test_a_sparse_cloud_is_refused_or_filled_on_its_own_surface():
    scan = generate_room(7)
    rows = np.random.default_rng(0).permutation(len(scan))[: len(scan) // 5]
    sparse = Scan(scan.xyz[rows], scan.rgb[rows])
    with pytest.raises(InputError, match=r"\d+ points to the square metre.*--unit"):
        condition(sparse, "scan")
    with pytest.warns(UserWarning, match="objects are missed"):
        points = condition(sparse, "scan", "m")
    gaps, nearest = cKDTree(scan.xyz).query(points.frame.to_file(points.xyz))
    assert len(points.xyz) > 4 * len(sparse) and np.percentile(gaps, 95) < 0.06
    ids = scan.fields["instance"]
    assert (points.from_file(ids[rows]) == ids[nearest]).mean() > 0.9


def test_a_stated_unit_is_used_on_each_axis_and_an_option_overrules_it(room):
    scan = Scan(room / (0.3048, 0.3048, 1), unit=(0.3048, 0.3048, 1))
    np.testing.assert_allclose(np.ptp(condition(scan, "").xyz, axis=0), np.ptp(room, axis=0))
    with pytest.warns(UserWarning, match="overrules the file's own 0.3048 m"):
        assert condition(scan, "", "cm").frame.unit == 0.01
    with pytest.warns(UserWarning, match="overrules the format's own z"):
        assert condition(Scan(room, up=(0, 0, 1)), "", "m", "y").frame.up == (0, 1, 0)
    assert condition(Scan(room, unit=(1, 1, 1), up=(0, 0, 1)), "", "m", "0,0.3,1").frame.unit == 1
    degrees = Scan(room, unit=(np.nan, np.nan, 1))
    with pytest.raises(InputError, match="degrees"):
        condition(degrees, "")
    assert condition(degrees, "", "m").frame.unit == 1


def test_options_are_read_as_people_type_them():
    assert [parse_unit(unit) for unit in ("MM", " ft", "0.01", 2)] == [0.001, 0.3048, 0.01, 2]
    assert parse_up("+Y") == (0, 1, 0) and parse_up("-x") == (-1, 0, 0)
    assert parse_up("(0, -3, 4)") == parse_up("0 -3 4") == (0, -0.6, 0.8)
    for bad in ("", "up", "1,2", "nan,0,1", "0,0,0"):
        with pytest.raises(InputError, match="--up"):
            parse_up(bad)
    for bad in ("", "0", "-1", "nan", "inf"):
        with pytest.raises(InputError, match="--unit"):
            parse_unit(bad)


def test_large_faces_are_sampled_evenly_whatever_their_order():
    scan = shell(4, 3, 2)
    scan.rgb = (255 * (scan.xyz > 0)).astype(np.uint8)
    points = condition(scan, "")
    xyz = points.xyz + points.frame.origin
    np.testing.assert_allclose(xyz[points.rows], scan.xyz, atol=1e-9)
    np.testing.assert_allclose(np.abs(xyz / (2, 1.5, 1)).max(1), 1)
    np.testing.assert_allclose(points.rgb, 255 * (xyz / (4, 3, 2) + 0.5), atol=0.51)
    probes = trimesh.creation.box((4, 3, 2)).subdivide_to_size(0.2).vertices
    assert cKDTree(xyz).query(probes)[0].max() < 0.06
    turned = Scan(scan.xyz[::-1], scan.rgb[::-1], 7 - scan.faces[::-1, [1, 2, 0]])
    np.testing.assert_array_equal(condition(turned, "").xyz, points.xyz)


@pytest.mark.parametrize("bad", [np.nan, -300])
def test_a_fine_mesh_keeps_its_faces_but_for_those_on_bad_vertices(bad):
    ball = trimesh.creation.icosphere(4, 0.5)
    xyz = np.array(ball.vertices)
    xyz[5] = bad
    points = condition(Scan(xyz, faces=np.array(ball.faces)), "")
    np.testing.assert_array_equal(points.faces, points.rows[ball.faces[(ball.faces != 5).all(1)]])


def test_superpoints_of_blocks_are_distinct_and_as_pure(monkeypatch):
    scan = generate_room(7)
    points = condition(scan, "")

    def purity():
        ids = points.superpoints()[points.rows]
        assert all(len(np.unique(column)) == column.max() + 1 for column in ids.T)
        table = np.zeros((ids.max() + 1, scan.fields["instance"].max() + 1))
        np.add.at(table, (ids[:, 0], scan.fields["instance"]), 1)
        return table.max(1).sum() / len(scan)

    whole = purity()
    monkeypatch.setattr(conditioning, "BLOCK", 10_000)
    assert purity() > whole - 0.01


def test_past_the_limits_a_scan_is_refused(room, monkeypatch):
    with pytest.raises(InputError, match="square metres, over the limit"):
        condition(shell(400, 400, 3), "", "m")
    monkeypatch.setattr(limits, "MAX_POINTS", 1000)
    with pytest.raises(InputError, match="over the limit of 1,000"):
        condition(Scan(room), "")


def test_real_upright_rooms_and_parts_of_them_are_taken_as_they_are(real_data):
    paths, rng = sorted(real_data.glob("scannet_sampled/*_00.npz")), np.random.default_rng(0)
    assert paths
    for scan in map(read_scan, paths):
        assert (condition(scan, "room").rows >= 0).mean() > 0.99
        for centre in rng.choice(scan.xyz, 3):
            part = scan.xyz[(np.abs(scan.xyz - centre)[:, :2] < 1.5).all(1)]
            assert condition(Scan(part), "part").frame.options(scan) == dict(unit=1, up=(0, 0, 1))


@pytest.mark.parametrize(
    "name",
    ["scannet_sampled/scene0003_00.npz", "scans/3rscan_part.npy", "scans/matterport_room.npz"],
)
def test_real_rooms_that_leave_the_judge_in_doubt_stay_upright_at_any_heading(real_data, name):
    xyz, implied = read_scan(real_data / name).xyz, Reading(1.0, (0.0, 0.0, 1.0))
    for turn in Rotation.from_euler("z", np.arange(0, 360, 33)[:, None], degrees=True):
        assert choose_reading(turn.apply(xyz), (0, 0, 0), None, implied, "", True, True) == implied
