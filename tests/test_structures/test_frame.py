import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan


def test_a_file_in_millimetres_with_y_up():
    frame = Frame(0.001, (0, 1, 0), (1, 0, 0))
    np.testing.assert_allclose(frame.to_model(np.array([3000, 2000, 500])), (2, -0.5, 2))
    np.testing.assert_allclose(frame.shifted((0, 0, 2)).to_file(np.zeros(3)), (1000, 2000, 0))


@pytest.mark.parametrize("seed", range(10))
def test_points_come_back_and_a_camera_keeps_its_view(seed):
    rng = np.random.default_rng(seed)
    up = Rotation.random(random_state=seed).apply((0, 0, 1)) if seed else (0, 0, -1)
    frame, xyz = Frame(rng.uniform(0.01, 3), up, rng.normal(0, 1e6, 3)), rng.normal(0, 9, (20, 3))
    np.testing.assert_allclose(frame.to_file(frame.to_model(xyz)), xyz, atol=1e-6)
    rise = frame.to_model(xyz + up) - frame.to_model(xyz)
    np.testing.assert_allclose(rise, np.tile((0, 0, frame.unit), (20, 1)), atol=1e-6)

    pose = np.eye(4)
    pose[:3] = np.c_[Rotation.random(random_state=seed + 99).as_matrix(), rng.normal(0, 9, 3)]
    moved = frame.pose_to_model(pose)
    before, after = (
        (p - m[:3, 3]) @ m[:3, :3] for p, m in ((xyz, pose), (frame.to_model(xyz), moved))
    )
    np.testing.assert_allclose(after, before * frame.unit, atol=1e-6)


def test_options_leave_a_maps_own_unit_of_height_alone():
    scan = Scan(np.eye(3), unit=(0.3048, 0.3048, 1))
    assert Frame(0.3048).options(scan) == dict(unit=None, up=(0, 0, 1))
    assert Frame(0.01).options(scan)["unit"] == 0.01
