import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from msta3d.synthetic.core import scanning
from msta3d.synthetic.core.shapes import Item, Part, Solids
from msta3d.synthetic.plain.layout import Layout


def test_parts_are_posed_by_tilt_then_yaw_then_their_item():
    part = Part((1, 0, 0), (0.2, 0.4, 0.6), tilt=0.3, yaw=0.5)
    solids = Solids([Item(5, (1, 1, 1), [part]).moved(0, 2, 1, np.pi / 2)])
    np.testing.assert_allclose(solids.centre, [[0, 3, 1.3]], atol=1e-12)
    expected = Rotation.from_euler("xz", (0.3, 0.5 + np.pi / 2)).as_matrix().T
    np.testing.assert_allclose(solids.axes[0], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_visibility_equals_casting_every_ray_at_every_part(seed):
    rng = np.random.default_rng(seed)
    layout = Layout(rng)
    solids, eyes = Solids(layout.items), layout.viewpoints(5)
    surface = scanning.scan_surfaces(rng, solids, eyes[2:], 1000)
    half = solids.half - 0.3 * solids.radius
    expected = np.zeros(len(surface.xyz), bool)
    for eye in eyes[:2]:
        rays = surface.xyz - eye
        length = np.linalg.norm(rays, axis=1)
        origin = np.einsum("pij,pj->pi", solids.axes, eye - solids.centre)
        local = np.einsum("pij,nj->npi", solids.axes, rays)
        ends = np.stack([(-half - origin) / local, (half - origin) / local])
        hit = ends.min(0).max(2).clip(min=0) < ends.max(0).min(2).clip(max=1)
        hit[np.arange(len(hit)), surface.part] = False
        facing = -(rays * surface.normal).sum(1) / length >= scanning.LEAST_FACING
        in_range = (length > scanning.NEAREST) & (length < scanning.FARTHEST)
        expected |= facing & in_range & ~hit.any(1)
    assert 0.2 < expected.mean() < 0.95
    np.testing.assert_array_equal(scanning.visible(surface, solids, eyes[:2]), expected)


def test_a_rounded_slab_is_a_whole_disc():
    disc = Item(7, (1, 1, 1), [Part((0, 0, 0.7), (1, 1, 0.04), rounding=(9, 9, 0.01))])
    rng, eyes = np.random.default_rng(0), np.array([[0, 0, 2.0]])
    surface = scanning.scan_surfaces(rng, Solids([disc]), eyes, 4000)
    radius = np.linalg.norm(surface.xyz[:, :2], axis=1)
    assert radius.max() < 0.505
    rings = np.histogram(radius**2, 5, (0, 0.25))[0]  # Of equal area.
    assert rings.min() > 0.6 * rings.max()
    np.testing.assert_allclose(np.linalg.norm(surface.normal, axis=1), 1)


def test_smoothing_equals_brute_force():
    values = np.random.default_rng(0).uniform(-0.3, 0.3, (700, 6))
    weights = (1 - (cdist(values[:, :3], values[:, :3]) / 0.1) ** 2).clip(0)
    expected = weights @ values / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(scanning.smooth(values, 0.1), expected, atol=1e-12)
