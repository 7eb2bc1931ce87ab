import numpy as np
import pytest

from msta3d.ops.numbering import renumber


@pytest.mark.parametrize("size", [0, 1, 300])
@pytest.mark.parametrize(
    ("low", "high"), [(0, 40), (-100, 40), (-9, -2), (500, 600), (-(2**62), 2**62)]
)
def test_equals_numpy_unique(size, low, high):
    ids = np.random.default_rng(0).integers(low, high, (size, 2))[:, 0]
    numbers, old = renumber(ids)
    expected, inverse = np.unique(ids, return_inverse=True)
    np.testing.assert_array_equal(old, expected)
    np.testing.assert_array_equal(numbers, inverse)
    assert numbers.dtype == np.int64
