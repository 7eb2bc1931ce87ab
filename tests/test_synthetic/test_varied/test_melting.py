import numpy as np

from msta3d.synthetic.core.shapes import Item, Part, Solids
from msta3d.synthetic.varied.frames import Points
from msta3d.synthetic.varied.melting import melt

X = np.linspace(-0.495, 0.495, 100)
FLOOR = Part((0, 0, -0.1), (4, 4, 0.1), rounding=0.001)


def melt_floor(other):
    """Melt a line of points on the floor, along x, with another item."""
    xyz, up = np.float32([X, 0 * X, 0 * X]), np.float32([0 * X, 0 * X, 0 * X + 1])
    points = Points(xyz, up, np.zeros(len(X), int), np.zeros(len(X), int), 0 * X)
    solids = Solids([Item(2, (1, 1, 1), [FLOOR]), Item(3, (1, 1, 1), [other])])
    return points, melt(points, solids, 0.1)


def test_a_crease_fills_and_what_is_covered_goes():
    points, contacts = melt_floor(Part((0.5, 0, -0.01), (1, 1, 1), rounding=0.001))
    near, far = (X > -0.1) & (X < 0), X < -0.1
    np.testing.assert_array_equal(contacts.buried, X > 0)
    np.testing.assert_allclose(points.xyz[:, far], [X[far], 0 * X[far], 0 * X[far]], atol=1e-7)
    assert (contacts.item[near] == 1).all() and (contacts.item[far] == 0).all()
    np.testing.assert_allclose(contacts.distance[near], -X[near], atol=1e-4)
    # The fillet is where the polynomial smooth minimum of the two distances is 0.
    side, height = -points.xyz[0, near], points.xyz[2, near]
    smooth = np.minimum(side, height) - (0.1 - abs(side - height)).clip(0) ** 2 / 0.4
    np.testing.assert_allclose(smooth, 0, atol=2e-3)
    assert height.max() > 0.02


def test_a_slot_closes_and_a_wide_gap_does_not():
    for gap, closed in ((0.02, True), (0.08, False)):
        contacts = melt_floor(Part((0, 0, gap), (2, 2, 0.5)))[1]
        assert set(contacts.buried) == {closed}


def test_a_flush_seam_stays_flat_and_a_round_thing_is_round():
    points, _ = melt_floor(Part((0.5, 0, -0.1), (1, 1, 0.1), rounding=0.001))
    assert abs(points.xyz[2]).max() < 1e-6
    contacts = melt_floor(Part((0, 0.2, -0.02), (0.6, 0.6, 1), rounding=(9, 9, 0.01)))[1]
    np.testing.assert_array_equal(contacts.buried, np.hypot(X, 0.2) < 0.3)
