import itertools

import numpy as np
from shapely import Point, Polygon, affinity, box

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Solids
from msta3d.synthetic.varied import doors, kitchen
from msta3d.synthetic.varied.layout import furnish_rooms
from msta3d.synthetic.varied.parts import rod
from msta3d.synthetic.varied.shell import Wall, enclose
from msta3d.synthetic.varied.space import SLACK, fits


def footprint(x, y, width, depth, yaw):
    shape = box(-width / 2, -depth / 2, width / 2, depth / 2)
    return affinity.translate(affinity.rotate(shape, yaw, (0, 0), use_radians=True), x, y)


def test_fits_agrees_with_polygons():
    rng = np.random.default_rng(0)
    corners = np.array([0, 4, 4 + 2j, 2 + 2j, 2 + 4j, 4j])
    room = Polygon(np.c_[corners.real, corners.imag])
    taken = np.array([[1.5, 1.2, 0, 1.6, 0.7, 1, 0.5, 0], [1, 3, 1.2, 1, 1, 1, 0, 0]])
    obstacle = footprint(1.5, 1.2, 1.6, 0.7, 0.5)  # The other hangs above what is placed.
    poses = rng.uniform((-0.5, -0.5, 0), (4.5, 4.5, 7), (300, 3))
    free = fits(np.array([[0, 0, 0, 0.9, 0.4, 1, 0, 0]]), poses, taken, corners, -1)
    for (x, y, yaw), found in zip(poses, free, strict=True):
        shape = footprint(x, y, 0.9, 0.4, yaw)
        if shape.intersects(obstacle) == shape.buffer(-3 * SLACK).intersects(obstacle):
            assert found == (room.contains(Point(x, y)) and not shape.intersects(obstacle))
    assert 50 < free.sum() < 250


def test_furniture_stays_inside_rooms_of_many_shapes():
    corners, counts = set(), set()
    for seed in range(150):
        rooms, items = furnish_rooms(Dice(np.random.PCG64(seed)), ceiling=seed % 2)
        assert Solids(items).half.min() > 0
        outlines = [Polygon(np.c_[room.corners.real, room.corners.imag]) for room in rooms]
        assert all(0.1 < outlines[0].distance(other) < 0.2 for other in outlines[1:])
        assert all(a.distance(b) > 0.1 for a, b in itertools.combinations(outlines, 2))
        counts.add(len(rooms))
        for room, outline in zip(rooms, outlines, strict=True):
            corners.add(len(room.corners))
            inside = outline.buffer(0.03)
            for item in room.items:
                shape = footprint(*item.position[:2], *item.size[:2], item.yaw)
                assert item.label == Label.DOOR or inside.contains(shape)
    assert counts == {1, 2, 3, 4} and corners >= {4, 5, 6}


def test_a_counter_is_one_instance_unless_a_stove_parts_it():
    for seed in range(40):
        items = kitchen.corner_kitchen(Dice(np.random.PCG64(seed)))
        stoves = sum(i.label == Label.STOVE for i in items)
        assert sum(i.label == Label.COUNTER and bool(i.parts) for i in items) == 1 + stoves


def test_a_rod_joins_its_ends():
    for start, end in np.random.default_rng(0).normal(size=(10, 2, 3)):
        solids = Solids([Item(0, (1, 1, 1), [rod(start, end, 0.03)])])
        np.testing.assert_allclose(solids.centre[0] + solids.half[0, 2] * solids.axes[0, 2], end)
        np.testing.assert_allclose(solids.centre[0], (start + end) / 2)


def test_a_leaf_is_an_object_of_its_own_once_it_stands_wide_open():
    def count(angle):
        groups = (doors.doorway(Dice(np.random.PCG64(seed)), angle) for seed in range(20))
        return max(sum(item.label == Label.DOOR for item in group) for group in groups)

    assert [count(angle) for angle in (0, 0.4, 1.5, 3)] == [1, 1, 2, 2]


def test_no_patch_of_wall_hides_a_poster():
    poster = Item(Label.PICTURE, (1, 0.007, 1), []).moved(2, 0, 1)
    patches = 0
    for seed in range(40):
        wall = Wall(0j, 4 + 0j, hung=[poster])
        built = enclose(Dice(np.random.PCG64(seed)), [wall], 2.6, ceiling=False)[-1]
        for (x, _, z), (width, _, height), *_ in built.parts:
            if width < 4:
                patches += 1
                assert not box(x - width / 2, z, x + width / 2, z + height).intersects(
                    box(1.5, 1, 2.5, 2)
                )
    assert patches > 10
