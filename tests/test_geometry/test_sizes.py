from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from msta3d.geometry.sizes import measure_objects, upright_box
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

CABINET, PLACE = (1.2, 0.54, 2.0), (3, -2, 1)


def block(size, step=0.03):
    """Points on the faces of a box around the origin."""
    axes = [np.linspace(-side / 2, side / 2, round(side / step) + 1) for side in size]
    xyz = np.stack(np.meshgrid(*axes), 3).reshape(-1, 3)
    return xyz[np.isclose(np.abs(xyz), np.divide(size, 2)).any(1)]


def turn(xyz, degrees):
    return Rotation.from_euler("z", degrees, degrees=True).apply(xyz)


@pytest.fixture
def measure(segmentation_of):
    """Returns a function that measures a scan as one object."""

    def run(scan, frame=None):
        result = segmentation_of(scan.xyz, np.zeros(len(scan), int))
        return measure_objects(result, scan, frame or Frame())

    return run


@pytest.mark.parametrize(("degrees", "heading"), [(0, 0), (30, 30), (117, -63), (200, 20)])
@pytest.mark.parametrize(
    ("to_file", "frame"),
    [
        (lambda xyz: xyz, Frame()),
        (lambda xyz: xyz * 1000, Frame(0.001, origin=(1, 2, 3))),
        (lambda xyz: xyz[..., [0, 2, 1]] * (1, 1, -1), Frame(up=(0, 1, 0))),
        (lambda xyz: xyz / (1, 1, 0.3048) + (5e5, 5e6, 90), Frame((1, 1, 0.3048))),
    ],
    ids=["metres", "millimetres", "y up", "a map with heights in feet"],
)
def test_a_cabinet_has_its_size_however_it_lies(measure, degrees, heading, to_file, frame):
    result = measure(Scan(to_file(turn(block(CABINET), degrees) + PLACE)), frame)
    assert result.size[0] == pytest.approx(CABINET, abs=1e-6)
    assert result.centre[0] == pytest.approx(to_file(np.array(PLACE)), abs=1e-6)
    assert np.degrees(result.heading[0]) == pytest.approx(heading, abs=1e-4)
    plan = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    corners = np.array([(*xy, z) for z in (-1, 1) for xy in plan]) * CABINET / 2
    expected = to_file(turn(corners, heading) + PLACE)
    np.testing.assert_allclose(frame.to_file(result.corners(frame)[0]), expected, 0, 1e-5)


def test_strays_do_not_stretch_a_box(measure):
    rng = np.random.default_rng(0)
    around = rng.uniform(-3, 3, (40, 3))
    scattered = around[(np.abs(around) > np.add(CABINET, 0.3) / 2).any(1)]
    patch = block((0.1, 0.1, 0.1)) + np.array([0, 0.5, 0])
    result = measure(Scan(turn(np.r_[scattered, block(CABINET), patch], 25)))
    assert result.size[0] == pytest.approx(CABINET)


def test_thin_and_large_detached_parts_are_no_strays(measure):
    top, pole = block((2, 1, 0.03), 0.015), np.linspace((0, 0, 0), (0, 0, -0.7), 20)
    assert measure(Scan(np.r_[top, pole])).size[0] == pytest.approx((2, 1, 0.715))
    assert measure(Scan(np.r_[top, top / 2 - (0, 0, 1)])).size[0, 2] == pytest.approx(1.0225)
    assert measure(Scan(block(CABINET, 0.3))).size[0] == pytest.approx(CABINET)  # All is apart.


def test_few_corners_count_as_much_as_their_faces(measure):
    top, knob = trimesh.creation.box((2, 1, 0.04)), trimesh.creation.icosphere(4, 0.02)
    rod = trimesh.creation.cylinder(0.01, segment=[(0, 0, 0), (0, 0, -0.7)], sections=12)
    mesh = trimesh.util.concatenate([top, knob, rod])
    result = measure(Scan(turn(mesh.vertices, 40), faces=np.array(mesh.faces)))
    assert result.size[0] == pytest.approx((2, 1, 0.72))


def test_faces_count_by_their_own_labels_or_else_by_all_their_corners(segmentation_of):
    box = trimesh.creation.box(CABINET)
    scan = Scan(box.vertices, faces=np.array(box.faces))
    result = segmentation_of(scan.xyz, np.where(scan.xyz[:, 2] > 0, 0, -1))  # Only the top.
    assert measure_objects(result, scan, Frame()).size[0] == pytest.approx((1.2, 0.54, 0))
    labelled = replace(result, face_instance=np.zeros(12, np.int32))
    assert measure_objects(labelled, scan, Frame()).size[0] == pytest.approx(CABINET, abs=0.005)


@pytest.mark.parametrize(
    ("xyz", "size"),
    [
        ([(1, 2, 3)], (0, 0, 0)),
        ([(1, 2, 3), (1, 2, 5), (1, 2, 4)], (0, 0, 2)),
        ([(0, 0, 0), (3, 4, 0), (6, 8, 1), (-3, -4, 1)], (15, 0, 1)),
        *((turn([(0, 0, 0), (3, 0, 0), (0, 4, 0)], a), (5, 2.4, 0)) for a in range(0, 90, 17)),
    ],
)
def test_points_lines_and_triangles(xyz, size):
    assert upright_box(np.array(xyz, float))[1] == pytest.approx(size, abs=1e-9)


def test_points_that_are_not_there_do_not_count(measure):
    xyz = np.r_[block(CABINET), block(CABINET) + 1, [(np.nan, 0, 0), (0, np.inf, 0), (1e30, 0, 0)]]
    hidden = np.arange(len(xyz)) // len(block(CABINET)) == 1
    assert measure(Scan(xyz, hidden=hidden)).size[0] == pytest.approx(CABINET)
    assert not measure(Scan(xyz[-3:])).size.any()


def test_objects_know_their_storey(segmentation_of):
    room = generate_room(3)
    ids = np.where(room.fields["semantic"] == 5, room.fields["instance"].astype(int), -1)
    ids = np.unique(ids, return_inverse=True)[1] - 1
    count, xyz = ids.max() + 1, np.r_[np.add(room.xyz, (0, 0, 3.2)), room.xyz, [(np.nan, 0, 0)]]
    instance = np.r_[ids, np.where(ids < 0, -1, ids + count), -1]
    scan, frame = Scan(xyz[:, [0, 2, 1]] * (100, 100, -100)), Frame(0.01, (0, 1, 0))
    result = measure_objects(segmentation_of(scan.xyz, instance), scan, frame)
    assert count and result.storey.tolist() == [1] * count + [0] * count
    assert measure_objects(result[[]], scan, frame).size.shape == (0, 3)
    with pytest.raises(ValueError, match="all four or none"):
        replace(result, heading=None)
