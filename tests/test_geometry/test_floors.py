import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from msta3d.geometry.floors import find_floors
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room


@pytest.fixture(scope="module", params=[3, 7])
def room(request):
    return generate_room(request.param).xyz


def sheet(low, size, height):
    """Points every 4 cm on a surface whose z is `height(x)`."""
    plan = np.mgrid[0 : size[0] : 0.04, 0 : size[1] : 0.04].reshape(2, -1).T
    return np.c_[plan + low, height(plan[:, 0]) + 0 * plan[:, 0]]


def test_an_ordinary_room_counts_from_the_first_percentile_exactly():
    rooms = [generate_varied_room([5, seed]).xyz.astype(np.float32) for seed in range(8)]
    for xyz in (*rooms, np.eye(3, dtype=np.float32), np.zeros((1, 3), np.float32)):
        storey, z = find_floors(xyz)
        assert not storey.any() and (z == np.percentile(xyz[:, 2], 1)).all()


@pytest.mark.parametrize(("count", "slab"), [(2, None), (3, 0.2), (7, 0.9)])
def test_each_storey_has_its_own_floor_with_or_without_ceilings(room, count, slab):
    low, size = room.min(0), np.ptp(room, axis=0)
    alone = np.r_[room, sheet(low[:2], size, lambda _: low[2] + size[2])] if slab else room
    rise = size[2] + (slab or 0.3)
    xyz = np.concatenate([alone + np.array([0.3 * k, 0, rise * k]) for k in range(count)])
    storey, z = find_floors(xyz)
    truth = np.arange(count).repeat(len(alone))
    np.testing.assert_array_equal(storey, truth)
    np.testing.assert_allclose(z, np.percentile(alone[:, 2], 1) + rise * truth, atol=1e-6)


@pytest.mark.parametrize("kind", ["few reflections", "a mirror", "a street", "a stairwell"])
def test_what_lies_below_does_not_lower_the_floor(room, kind):
    high, low_things = room.max(0), room[(room[:, 2] > 0.25) & (room[:, 2] < 1)]
    below = {
        "few reflections": low_things[::12] * (1, 1, -1),
        "a mirror": low_things[::3] * (1, 1, -1),
        "a street": sheet((high[0], -5), (12, 10), lambda _: -3),
        "a stairwell": sheet((high[0], 0), (4, 1), lambda x: -0.3 - 0.17 * (x // 0.27)),
    }[kind]
    storey, z = find_floors(np.r_[room, below])
    (own,) = np.unique(storey[: len(room)])
    assert own >= 0 and (storey[len(room) :] != own).all()
    np.testing.assert_allclose(z[: len(room)], np.percentile(room[:, 2], 1))


@pytest.mark.parametrize("rise", [0.4, 0.9, 1.5])
@pytest.mark.parametrize("gap", [0.1, 6])
def test_a_split_level_or_a_ramp_joins_two_floors_in_one_storey(room, rise, gap):
    end, shift = room[:, 0].max(), np.array([np.ptp(room[:, 0]) + gap, 0, rise])
    ramp = sheet((end - 0.2, -1), (gap + 0.4, 2), lambda x: rise * x / (gap + 0.4))
    xyz = np.r_[room, room + shift, ramp[: len(ramp) * (gap > 1)]]
    storey, z = find_floors(xyz)
    truth = np.r_[np.repeat([0, rise], len(room)), xyz[2 * len(room) :, 2]]
    warped = gap > 1 and rise < 0.7  # So gentle a slope is no more than a scanner's drift.
    assert storey.max() == 0 and (storey == 0).mean() > 0.99
    assert (np.abs(z - truth * (not warped)) < 0.15).mean() > 0.9


def test_a_bed_that_is_larger_than_the_floor_beside_it_is_no_floor():
    bed = sheet((0, 0), (2.2, 2.2), lambda _: 0.55)
    side = sheet((0, 0), (2.2, 0.55), lambda _: 2.2)[:, [2, 0, 1]]
    xyz = np.r_[bed, side, sheet((2.2, 0), (0.3, 2.2), lambda _: 0)]
    storey, z = find_floors(xyz)
    assert not storey.any() and not z.any()


@pytest.mark.parametrize("seed", [1, 5])
def test_where_the_floor_was_cut_away_no_furniture_takes_its_place(seed):
    scan = generate_varied_room(seed)
    xyz = scan.xyz[scan.fields["semantic"] != 2]
    storey, z = find_floors(xyz)
    assert not storey.any() and (z == np.percentile(xyz[:, 2], 1)).all()


def test_a_floor_that_was_scanned_at_two_heights_is_kept_at_any_heading(real_data):
    xyz = np.load(real_data / "scannet_sampled/scene0001_00.npz")["xyz"]
    for angle in np.arange(0, 1.5, 0.3):
        assert (find_floors(Rotation.from_euler("z", angle).apply(xyz)).storey == 0).mean() > 0.999
