import numpy as np
import pytest
from scipy.spatial.distance import cdist

from msta3d.ops.clicks import BRUSH, Clicks, error_depths, honoured


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_is_mended_only_around_the_clicks_that_it_goes_against(seed):
    rng = np.random.default_rng(seed)
    xyz, mask = rng.random((2000, 3)) * 0.4, rng.random(2000) < 0.5
    clicks = Clicks(rng.permutation(2000)[:30], rng.random(30) < 0.5)
    gaps = cdist(xyz, xyz[clicks.rows])
    nearest = gaps.argmin(1)
    follows = (gaps.min(1) < BRUSH) & (mask[clicks.rows] != clicks.adds)[nearest]
    mended = honoured(xyz, mask, clicks)
    np.testing.assert_array_equal(mended, np.where(follows, clicks.adds[nearest], mask))
    np.testing.assert_array_equal(mended[clicks.rows], clicks.adds)


def test_the_depth_of_an_error_is_the_distance_to_its_edge():
    xyz = np.arange(20)[:, None] * (0.1, 0, 0)
    truth, mask = np.isin(range(20), range(2, 10)), np.isin(range(20), range(7, 13))
    expected = [0, 0, 1, 2, 3, 2, 1, 0, 0, 0, 1, 2, 1] + [0] * 7
    np.testing.assert_allclose(10 * error_depths(xyz, mask, truth), expected)
