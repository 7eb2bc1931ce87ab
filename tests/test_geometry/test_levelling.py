import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fixtures.box_room import box_room
from msta3d.geometry.conditioning import condition
from msta3d.geometry.levelling import levelled, slope
from msta3d.geometry.sizes import measure_objects
from msta3d.structures.errors import Notice
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan


@pytest.mark.parametrize("frame", [Frame(), Frame(0.001, (0, 1, 0), (4e5, 5e6, 300))])
def test_a_levelled_scan_has_its_true_sizes(frame):
    scan, result, kinds = box_room()
    result.structure[np.flatnonzero(kinds == "ceiling")[::20]] = 1
    tilted = Scan(frame.to_file(Rotation.from_euler("yz", (8, 50), degrees=True).apply(scan.xyz)))
    assert measure_objects(result, tilted, frame).size[1, 2] > 0.9
    points = condition(tilted, "a", frame.unit, frame.up)
    assert levelled(points, result.structure) is None
    points.up_is_stated = False
    with pytest.warns(Notice, match="^a: took --up=.* slopes by 8 degrees"):
        level = levelled(points, result.structure).frame
    assert measure_objects(result, tilted, level).size[1] == pytest.approx((1.5, 1, 0.73), abs=0.02)


@pytest.mark.parametrize("rise", [lambda x: 0.03 * x, lambda x: 0.5 * (x > 2.5)])
def test_neither_a_slight_slope_nor_a_step_is_a_tilt(rise):
    xy = np.random.default_rng(0).random((1000, 2)) * 5
    assert slope(np.c_[xy, rise(xy[:, 0])]) is None


def test_a_ramp_between_upright_walls_is_no_tilt():
    scan, result, _ = box_room()
    scan.xyz[:, 2] += 0.14 * scan.xyz[:, 0]
    points = condition(scan, "a", "m", "z")
    points.up_is_stated = False
    assert slope(scan.xyz[result.structure == 1]) is not None
    assert levelled(points, result.structure) is None
