import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import convolve

from msta3d.ops.elastic import elastic_distortion


def test_equals_the_authors_recipe_in_scipy():
    xyz = np.random.default_rng(0).uniform(-1, 1, (500, 3)).astype(np.float32) * [3, 2, 1]
    xyz = xyz.astype(np.float32)
    np.random.seed(1)
    moved = elastic_distortion(xyz, 0.12, 0.8)

    np.random.seed(1)
    cells = xyz * 50
    shape = np.abs(cells).max(0).astype(int) // 6 + 3
    noise = np.random.default_rng(np.random.randint(2**31)).standard_normal((*shape, 3), np.float32)
    for taps in [(3, 1, 1, 1), (1, 3, 1, 1), (1, 1, 3, 1)] * 2:
        noise = convolve(noise, np.full(taps, 1 / 3), mode="constant")
    axes = [np.linspace(-(n - 1) * 6, (n - 1) * 6, n) for n in shape]
    expected = cells + 40 * RegularGridInterpolator(axes, noise)(cells)
    np.testing.assert_allclose(moved * 50, expected, atol=1e-3)


def test_a_far_outlier_needs_no_field_of_that_size():
    xyz = np.array([[0, 0, 0], [9e4, -9e4, 3]], np.float32)
    assert 0 < np.abs(elastic_distortion(xyz, 0.12, 0.8) - xyz).max() < 1
