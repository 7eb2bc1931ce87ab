"""The measures of `measure.py masks`, on cases that are worked out by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from measures import mask_checks, mask_tables
from measures.mask_scores import TAKEN, measures, nyu40_ids, spread, tally, unnamed
from measures.mask_sizes import size_rows
from msta3d.fileio.scans import read_scan
from msta3d.structures.label_sets import starter_labels
from msta3d.structures.scan import Scan

WALL, FLOOR, BED, CHAIR, TABLE, PILLOW, CEILING, OTHER_FURNITURE = 1, 2, 4, 5, 7, 18, 22, 39


def scan_of(*classes):
    """200 points of each class in turn, as an instance each, 5 mm apart on a line."""
    semantic = np.repeat(classes, 200)
    instance = (np.arange(len(semantic)) // 200 + 1) * (semantic > 0)
    xyz = np.arange(len(semantic))[:, None] * (0.005, 0, 0)
    return Scan(xyz, fields=dict(semantic=semantic, instance=instance))


def found(ids, sizes=200, names=None, **fields):
    """Runs of points in the objects `ids`, whose scores descend."""
    result = unnamed(np.repeat(ids, sizes), np.linspace(0.9, 0.5, max(ids) + 1))
    if names:
        classes, label = np.unique(names, return_inverse=True)
        fields.update(classes=tuple(classes.tolist()), label=label)
    return replace(result, **fields)


def test_one_of_two_objects_scores_a_half_and_a_mask_on_the_floor_is_taken():
    values = measures(
        [tally(scan_of(FLOOR, CHAIR, CHAIR), found([0, -1, 1, -1], [150, 50, 200, 200]))]
    )
    assert [values[f"All objects, {ap}"] for ap in ("AP", "AP50", "AP25")] == [0.5] * 3
    assert values[TAKEN] == 0.75 and values["With names, AP50"] == 0


def test_each_group_has_its_own_truth_and_names_are_matched_by_name():
    scan = scan_of(CHAIR, CHAIR, TABLE, BED, OTHER_FURNITURE, PILLOW, PILLOW, PILLOW)
    result = found([0, 1, 2, -1, 3, 4, -1, -1], names=["chair", "object", "table", "bin", "chair"])
    values = measures([tally(scan, result)])
    assert values["All objects, AP50"] == pytest.approx(5 / 8)
    assert values["Benchmark objects, AP50"] == pytest.approx(4 / 5)
    assert values["With names, AP50"] == pytest.approx((1 / 2 + 1 + 0) / 3)  # Chair, table, bed.


def test_a_name_is_right_by_its_nyu40_class_where_points_are_annotated():
    scan = scan_of(CHAIR, PILLOW, 0, OTHER_FURNITURE, TABLE)
    result = found([0, 1, 2, 3, 4], names=["chair", "chair", "chair", "bin", "object"])
    bins, chairs, rest = mask_tables.name_rows({Path("a"): tally(scan, result)})
    assert [chairs[k] for k in ("Given", "Annotated", "Right", "Else mostly")] == [
        3,
        2,
        1,
        "1 pillow",
    ]
    assert bins["Share"] == 1 and "Share" not in rest
    names = "shower curtain", "otherfurniture", "night stand", "monitor", "giraffe"
    assert list(map(nyu40_ids, names)) == [(28,), (39,), (32,), (40,), ()]


def test_every_name_of_the_starter_is_judged_and_two_cover_two_classes():
    assert [name for name in starter_labels().classes if not nyu40_ids(name)] == ["object"]
    scan = scan_of(25, 40, 37, 37, 40, 25)  # Televisions, other props and bags.
    result = found(range(6), names=["screen"] * 3 + ["bag"] * 3)
    rows = mask_tables.name_rows({Path("a"): tally(scan, result)})
    assert [(row["NYU40"], row["Right"], row["Else mostly"]) for row in rows] == [
        ("bag or other prop", 2, "1 television"),
        ("television or other prop", 2, "1 bag"),
    ]


def test_structure_is_scored_on_annotated_points_of_scans_that_have_the_class():
    structure = np.repeat([0, 0, 1, 0, -1], [200, 100, 100, 200, 200])
    whole = tally(scan_of(WALL, FLOOR, 0, CEILING), found([-1] * 4, structure=structure))
    no_walls = tally(scan_of(0, CHAIR), found([-1] * 2, structure=np.zeros(400, int)))
    for tallies in ([whole], [whole, no_walls]):
        values = measures(tallies)
        assert [values[f"IoU of {n}"] for n in ("walls", "floors", "ceilings")] == [2 / 3, 0.5, 0]
    assert np.isnan(measures([tally(scan_of(WALL), found([-1]))])["IoU of walls"])


def test_each_miss_has_its_kind():
    scan = scan_of(CHAIR, TABLE, PILLOW, BED, BED, CHAIR)
    result = found([0, 1, 2, -1, 3, 4, 5, 6], [200, 400, 90, 110, 80, 60, 60, 200])
    fine = np.repeat(range(5), [200, 400, 200, 200, 200])  # One spans the table and the pillow.
    one = tally(scan, replace(result, superpoints=np.c_[fine, fine]))
    assert " ".join(one.objects.kind) == "Found Merged Merged Background Split Found"
    assert one.objects.allow.tolist() == [1, 0, 0, 1, 1, 1]

    tables = mask_tables.miss_rows({Path("a"): one})
    (size,) = tables["Size"]
    assert list(size.values()) == ["0.6 to 1.2 m", 6, 2 / 6, 2, 2, 1, 1, 4 / 6]
    recalls = {row["Class"]: row["Recall"] for row in tables["Class"]}
    assert recalls == dict(chair=1, bed=0, table=0, pillow=0)


def test_the_spread_is_the_standard_error_over_rooms_however_often_they_are_scanned():
    def mean(scans):
        return dict(mean=np.mean(scans))

    values, rooms = [0, 0, 1, 1], list("abcd")
    once = spread(mean, values, rooms, 2000)
    assert once["mean"] == pytest.approx(0.5 / 4**0.5, rel=0.05)
    assert spread(mean, values * 3, rooms * 3, 2000) == pytest.approx(once)
    assert spread(mean, values, ["a"] * 4, 2000) == {}


def test_scans_are_grouped_by_source_and_rescans_are_one_room():
    scan = scan_of(CHAIR, CHAIR)
    good, half, bad = (tally(scan, found(ids)) for ids in ([0, 1], [0, -1], [-1, -1]))
    names = "few/scene0000_00.npz", "few/scene0000_01.npz", "dev/3rscan_7a.npz", "dev/3rscan_8e.npz"
    tallies = dict(zip(map(Path, names), (good, half, good, bad), strict=True))
    table = mask_tables.measure_rows(mask_tables.by_source(tallies), 200)
    rows = {row.pop("Measure"): row for row in table}
    assert rows["Rooms"] == {"All": 3, "few/scene": 1, "dev/3rscan": 2}
    assert rows["All objects, AP50"]["few/scene"] == "0.750" and rows[TAKEN]["All"] == ""
    value, error = map(float, rows["All objects, AP50"]["dev/3rscan"].split("±"))
    assert (value, error) == (0.5, pytest.approx(0.5 / 2**0.5, abs=0.03))
    assert [path.stem for path in mask_tables.worst(tallies)] == [
        "3rscan_8e",
        "scene0000_01",
        "3rscan_7a",
    ]


def test_an_object_comes_back_at_nine_tenths():
    after = found([1, -1, 0, -1], [180, 20, 179, 21])
    assert mask_checks.come_back(found([0, 1]), after).tolist() == [True, False]
    assert not mask_checks.come_back(found([0, 1]), found([-1, -1])).any()


def test_the_other_files_hold_the_same_points_elsewhere():
    rng, up = np.random.default_rng(0), np.array([0.0, 1, 0])
    scan = Scan(rng.random((50, 3)), rng.integers(0, 256, (50, 3), np.uint8))
    turned = mask_checks.turned(lambda given: given, scan, up)
    np.testing.assert_allclose(turned.xyz[:, 1], scan.xyz[:, 1])
    text = mask_checks.as_text(read_scan, scan, up)
    np.testing.assert_allclose(text.xyz[:, 2] - 100, scan.xyz[:, 1].round(3))
    for other in (turned, text):
        np.testing.assert_allclose(pdist(other.xyz), pdist(scan.xyz), atol=0.002)
        assert np.abs(other.xyz - scan.xyz).max() > 0.1 and (other.rgb == scan.rgb).all()


def test_a_floor_shows_objects_that_merge_across_rooms():
    def one_object(scan):
        return found([0], len(scan))

    rows = mask_checks.floor_rows(one_object, [scan_of(CHAIR)] * 2, [np.array([0, 0, 1])] * 2)
    assert rows[0] == {"Measure": "All objects, AP50", "One by one": 1, "As one floor": 0}


def test_sizes_are_compared_for_objects_that_match():
    scan = scan_of(CHAIR, TABLE, BED)  # Each is a line of 0.995 m.
    size = np.array([[1.015, 0.01, 0], [0.9, 0, 0.06], [5, 5, 5]])
    measures = dict(size=size, centre=0 * size, heading=np.zeros(3), storey=np.zeros(3, int))
    result = found([0, 1, 2, -1], [200, 200, 130, 70], **measures)
    true, *_ = size_rows(lambda _: result, {Path("a"): scan}, {Path("a"): result}, 1)
    # The worst sides are 0.02 and 0.095 m, and the third object has an IoU of 0.65.
    assert true["Objects"] == 2 and true["Worst side, 90%"][:4] == "0.08"
    assert float(true["Worst side, median"]) == pytest.approx(0.0575, abs=0.001)
    assert float(true["Change of the median size"]) == pytest.approx(0.0375, abs=0.001)
