from dataclasses import replace

import numpy as np
import pytest

from fixtures.box_room import AREA, HEIGHT, box_room
from msta3d.geometry.sizes import measure_objects
from msta3d.geometry.storeys import find_storeys
from msta3d.geometry.surface import Surface
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation


def figures(scan, result):
    measured = measure_objects(result, scan, result.frame or Frame())
    return measured.floor_area, measured.ceiling_height


def structure_only(xyz, structure):
    none = np.zeros(0, int), np.zeros(0), np.zeros((0, 6)), ()
    return Scan(xyz), Segmentation(np.full(len(xyz), -1), *none, structure=np.int8(structure))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        dict(mesh=True, yaw=0.3),
        dict(yaw=2.2, frame=Frame(0.001, (0, 1, 0), (4e5, 5e6, 300))),
        dict(storeys=3, yaw=0.8),
    ],
)
def test_the_floor_counts_under_furniture_and_not_around_the_corner(settings):
    area, height = figures(*box_room(**settings)[:2])
    count = settings.get("storeys", 1)
    assert area == pytest.approx([AREA] * count, rel=0.02)
    assert height == pytest.approx([HEIGHT] * count, abs=0.005)


def test_what_is_not_in_the_scan_is_nan():
    scan, result, _ = box_room(ceiling=False)
    area, height = figures(scan, result)
    assert area == pytest.approx([AREA], rel=0.02) and np.isnan(height).all()
    assert np.isnan(figures(scan, replace(result, structure=result.structure.clip(max=0)))).all()
    assert figures(scan, replace(result, structure=None)) == (None, None)


def test_the_underside_of_a_table_is_no_ceiling():
    scan, result, kinds = box_room(ceiling=False)
    mistaken = replace(result[[0, 2]], structure=np.where(kinds == "table", 2, result.structure))
    assert np.isnan(figures(scan, mistaken)[1]).all()


@pytest.mark.parametrize(("side", "expected"), [(1.5, 100), (4, 84)])
def test_a_blind_spot_is_floor_and_a_courtyard_is_not(side, expected):
    xyz = np.random.default_rng(0).random((100_000, 3)) * (10, 10, 0)
    xyz = xyz[np.abs(xyz[:, :2] - 5).max(1) > side / 2]
    area, _ = figures(*structure_only(xyz, np.ones(len(xyz))))
    assert area == pytest.approx([expected], rel=0.02)


def test_what_is_seen_beyond_a_wall_adds_no_floor():
    scan, result, kinds = box_room()
    outside = np.flatnonzero(kinds == "wardrobe")[::2]
    scan.xyz[outside] += (0, 1.2, 0)
    assert figures(scan, result)[0] == pytest.approx([AREA], rel=0.02)


def test_a_wall_over_a_doorway_is_a_lintel_on_any_storey():
    scan, result, kinds = box_room(storeys=2)
    x, y, z = scan.xyz.T
    doorway = (kinds == "wall") & (y < 0.01) & (np.abs(x - 2) < 0.5) & (z % 3 < 2)
    scan.xyz[doorway] = np.nan
    storeys = find_storeys(Surface.of(scan, Frame()), result)
    assert len(storeys) == 2
    for storey in storeys:
        places = np.argwhere(storey.lintels)[:, ::-1] * storey.grid.side + storey.grid.corner
        assert np.r_[places.min(0), places.max(0)] == pytest.approx([1.5, 0, 2.5, 0], abs=0.16)


def test_floors_kilometres_apart_fit_in_memory():
    xyz = np.random.default_rng(0).random((20_000, 3)) * (10, 10, 0)
    xyz[::2, :2] += 3000
    area, _ = figures(*structure_only(xyz, np.ones(len(xyz))))
    assert area == pytest.approx([200], rel=0.15)


def test_a_floor_that_is_an_object_counts():
    scan, result, kinds = box_room()
    names = ["wall", "floor", "ceiling"]
    instance = np.array([names.index(kind) if kind in names else -1 for kind in kinds])
    area, height = figures(scan, replace(result, instance=instance, classes=names, structure=None))
    assert (area, height) == (pytest.approx([AREA], rel=0.02), pytest.approx([HEIGHT]))
