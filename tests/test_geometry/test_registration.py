import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from msta3d.geometry.registration import Outline, bend, register
from msta3d.structures.frame import move
from msta3d.synthetic.room import generate_room


@pytest.fixture(scope="module")
def xyz():
    return generate_room(0).xyz


@pytest.mark.parametrize("yaw", [0.4, 3.0, -1.9])
def test_a_turned_tilted_and_partial_scan_is_laid_back(xyz, yaw):
    matrix = np.eye(4)
    matrix[:3] = np.c_[Rotation.from_euler("zx", (yaw, 0.07)).as_matrix(), (30, -4, 2)]
    part = xyz[1::2][xyz[1::2, 0] < np.percentile(xyz[:, 0], 70)]
    found, overlap = register(Outline(move(part, matrix)), Outline(xyz[::2]), np.eye(4))
    assert overlap > 0.9 and np.abs(move(part, found @ matrix) - part).max() < 0.04


def test_drift_is_taken_out_and_a_scans_edge_pulls_nothing(xyz):
    true, target = xyz[1::2], KDTree(xyz[::2])
    drifted = true + (0, 0, 0.1) * np.sin(true[:, :1])
    assert np.abs(bend(drifted, target) - true)[:, 2].mean() < 0.02
    assert np.abs(bend(true, KDTree(xyz[::2][xyz[::2, 0] < 0])) - true).mean() < 0.02


def test_a_shared_frame_is_kept_exactly(xyz):
    found, _ = register(Outline(xyz[1::2]), Outline(xyz[::2]), np.eye(4))
    assert np.array_equal(found, np.eye(4))


def test_another_room_and_a_bare_floor_do_not_fit(xyz):
    for other in (generate_room(1).xyz, xyz * (1, 1, 0), xyz[:1]):
        assert register(Outline(other), Outline(xyz), np.eye(4))[0] is None


def test_a_room_that_has_changed_much_is_known_by_its_colours():
    room, other = generate_room(3), generate_room(4)
    half = room.xyz[:, 0] < np.median(room.xyz[:, 0])
    xyz = np.r_[room.xyz[half], other.xyz[::2] + np.array([9, 0, 0])]
    first, rgb = Outline(room.xyz, room.rgb), np.r_[room.rgb[half], other.rgb[::2]]
    found, overlap = register(Outline(xyz, rgb), first, np.eye(4))
    assert overlap < 0.6 and np.allclose(found, np.eye(4), atol=0.03)
    assert (
        register(Outline(xyz, np.random.default_rng(0).permutation(rgb)), first, np.eye(4))[0]
        is None
    )
