import numpy as np
from scipy.spatial.transform import Rotation

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.varied import oddities, storage
from msta3d.synthetic.varied.reshaping import stretched, tipped


def test_tipping_turns_an_item_as_one_rigid_body():
    dice = Dice(np.random.PCG64(0))
    for angle in (0.2, 1.0, np.pi / 2):
        item = tipped(oddities.framework(dice), 0.3)
        before, after = Solids([item]), Solids([tipped(item, angle)])
        matrix = Rotation.from_euler("x", angle).as_matrix()
        np.testing.assert_allclose(after.axes, before.axes @ matrix.T, atol=1e-9)
        assert np.ptp(after.centre - before.centre @ matrix.T, axis=0).max() < 1e-9


def test_stretching_scales_parts_and_ledges():
    item, scale = storage.shelving(Dice(np.random.PCG64(0))), (1.3, 0.8, 1.1)
    new = stretched(item, *scale)
    np.testing.assert_allclose(Solids([new]).centre, Solids([item]).centre * scale)
    np.testing.assert_allclose(Solids([new]).half, Solids([item]).half * scale)
    np.testing.assert_allclose(new.ledges[-1][:2], np.multiply(item.ledges[-1][:2], scale))
