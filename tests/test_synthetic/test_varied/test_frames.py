import numpy as np
import pytest

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.shapes import Item, Part, Solids
from msta3d.synthetic.varied.frames import Frames, Rig

WALL = Part((0, 3.05, -4), (8, 0.1, 8), rounding=0.001)  # Its face is y = 3.


def look_at(*parts, field=0.5, farthest=9.0):
    """From the origin along +y."""
    rig = Rig(np.zeros((1, 3)), np.array([[0, 1.0, 0]]), field, farthest, 200)
    return Frames(Solids([Item(1, (1, 1, 1), list(parts))]), rig)


def sample(frames, spacing, kept=1.0):
    parts = np.ones(len(frames.solids.item))
    return frames.sample(Dice(np.random.PCG64(0)), spacing, kept * parts, 0.03 * parts, 1)


def test_depth_is_that_of_a_ball_before_a_wall():
    frames = look_at(WALL, Part((0, 2, -0.4), (0.8, 0.8, 0.8), rounding=9))
    slopes = (np.arange(200) - 99.5) / 200
    squared = 1 + slopes**2 + slopes[:, None] ** 2
    inside = 4 - squared * (4 - 0.4**2)
    ball, clear = inside > 0.02, inside < -0.02
    assert (frames.part[0][ball] == 1).all() and (frames.part[0][clear] == 0).all()
    expected = (2 - np.sqrt(inside[ball])) / squared[ball]
    np.testing.assert_allclose(frames.depth[0][ball], expected, atol=0.02)
    np.testing.assert_allclose(frames.depth[0][clear], 3, atol=1e-4)


def test_points_cover_what_is_in_view_and_not_in_shadow():
    points = sample(look_at(WALL, Part((0, 1.51, -0.3), (0.6, 0.02, 0.6), rounding=0.001)), 0.02)
    x, y, z = points.xyz
    out = np.maximum(abs(x), abs(z))[points.part == 0]
    assert out.min() == pytest.approx(0.6, abs=0.02) and out.max() == pytest.approx(1.5, abs=0.02)
    assert np.bincount(points.part) * 0.02**2 == pytest.approx([3**2 - 1.2**2, 0.6**2], rel=0.05)
    np.testing.assert_allclose(y, np.where(points.part, 1.5, 3), atol=2e-3)
    assert not len(sample(look_at(WALL, farthest=2.9), 0.02).part)


def test_flat_faces_are_thinned_and_edges_are_not():
    points = sample(look_at(Part((0, 2, -0.5), (1, 0.02, 1), rounding=0.001)), 0.01, kept=0.3)
    rim = abs(points.xyz[[0, 2]]).max(0) > 0.47
    assert [rim.sum(), (~rim).sum()] == pytest.approx([100**2 - 94**2, 0.3 * 94**2], rel=0.1)
    assert points.edge[rim].min() >= 0.49 and np.median(points.edge[~rim]) == 0


def test_a_shifted_picture_gives_an_edge_what_lies_behind_it():
    frames = look_at(WALL, Part((0, 1.51, -0.3), (0.6, 0.02, 0.6), rounding=0.001))
    points = sample(frames, 0.02)
    points = points.where((points.part == 1) & (abs(points.xyz[2]) < 0.28))
    found, x = frames.parts_at(points, np.array([[0.1], [0], [0]])), points.xyz[0]
    assert set(found[x > 0.21]) == {0} and set(found[x < 0.19]) == {1}
