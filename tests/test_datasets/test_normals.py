import numpy as np
import pytest
from mmdet3d.structures import DepthPoints

from msta3d.datasets.transforms import surface


def normals(xyz):
    points = surface.AddNormals()(dict(points=DepthPoints(xyz)))["points"]
    assert points.points_dim == 6
    np.testing.assert_allclose(points.coord, xyz, atol=1e-5)
    return points.tensor[:, 3:].numpy()


def test_the_normals_of_a_round_room_face_inwards(monkeypatch):
    monkeypatch.setattr(surface, "CHUNK", 1500)
    outwards = np.random.default_rng(0).normal(size=(4000, 3))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    assert (normals(2 * outwards + (30, -7, 4)) * -outwards).sum(1).min() > 0.99


def test_a_table_top_faces_up_though_most_points_lie_below_it():
    xyz = np.random.default_rng(0).random((500, 3)) * (2, 2, 0)
    xyz[:100] = xyz[:100] / 4 + (0, 0, 0.75)
    np.testing.assert_allclose(normals(xyz), np.tile([0, 0, 1], (500, 1)), atol=1e-4)


@pytest.mark.parametrize("count", [1, 2, 20])
def test_points_without_a_plane_get_some_unit_vector(count):
    np.testing.assert_allclose(np.linalg.norm(normals(np.ones((count, 3))), axis=1), 1, atol=1e-5)
