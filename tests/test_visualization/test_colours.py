import numpy as np
from scipy.spatial.distance import pdist

from msta3d.visualization.colours import instance_colours


def test_none_is_grey_and_instances_stand_apart():
    colours = instance_colours(np.arange(-1, 30))
    assert colours.dtype == np.uint8 and np.ptp(colours[0]) == 0
    assert np.ptp(colours[1:], axis=1).min() > 60
    assert pdist(colours.astype(float)).min() > 20
    assert len(np.unique(instance_colours(np.arange(1000)), axis=0)) == 1000


def test_a_colour_depends_on_the_id_alone():
    ids = np.array([7, -1, 7, 2])
    np.testing.assert_array_equal(
        instance_colours(ids), instance_colours(np.arange(-1, 9))[ids + 1]
    )
    assert instance_colours(ids[:0]).shape == (0, 3)
