import numpy as np
import pytest

from msta3d.synthetic.core.shapes import turn
from msta3d.tracking.motion import fit_motion


def chair(rng, count=400):
    """A seat, and a back along one of its sides."""
    xyz = rng.random((count, 3)) * (0.5, 0.5, 0.45) + (0, 0, 0.45)
    xyz[::2, 2], xyz[1::2, 0] = 0.45, 0
    return xyz


@pytest.mark.parametrize("angle", [-2.9, -0.7, 0, 1.3])
@pytest.mark.parametrize("count", [250, 600])
def test_the_turn_of_a_thing_is_found_from_a_part_of_it(angle, count):
    rng = np.random.default_rng(0)
    before, after = chair(rng), chair(rng, count)
    found = fit_motion(before, turn(after[after[:, 1] < 0.42], angle) + 3, 0.035)
    assert found.turn == pytest.approx(angle, abs=0.1) and found.fit > 0.6


def test_another_shape_does_not_fit_and_a_round_one_has_not_turned():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 1600)
    tubes = np.c_[0.2 * np.cos(angles), 0.2 * np.sin(angles), rng.uniform(0, 0.5, 1600)]
    assert fit_motion(chair(rng), tubes[:800], 0.035).fit < 0.3
    assert abs(fit_motion(tubes[:800], tubes[800:] + 1, 0.035).turn) < 0.3
