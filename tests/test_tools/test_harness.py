from pathlib import Path

import numpy as np
import pytest

from harness.scans import labelled_scan, split_rooms, true_objects
from harness.tables import markdown
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan


def test_labels_stay_with_their_points_when_some_have_no_position(tmp_path):
    xyz = np.array([[0, 0, 1], [np.nan, 0, 0], [0, 0, 3]])
    labels = dict(semantic=np.uint8([5, 6, 7]), instance=np.uint8([1, 2, 255]))
    np.savez(tmp_path / "scan.npz", xyz=xyz, **labels)
    scan = labelled_scan(tmp_path / "scan.npz")
    assert scan.xyz[:, 2].tolist() == [1, 3]
    assert scan.fields["semantic"].tolist() == [5, 7]
    assert (scan.fields["instance"] + 1).tolist() == [2, 256]


def test_a_scan_without_labels_is_refused(tmp_path):
    np.savez(tmp_path / "scan.npz", xyz=np.eye(3))
    with pytest.raises(InputError, match="needs the fields semantic and instance"):
        labelled_scan(tmp_path / "scan.npz")


def test_walls_floors_ceilings_and_small_things_are_no_objects():
    semantic, instance = np.repeat([[0, 1, 2, 22, 5, 5, 40], range(7)], [2, 2, 2, 2, 2, 1, 2], 1)
    scan = Scan(np.zeros((13, 3)), fields=dict(semantic=semantic, instance=instance))
    assert true_objects(scan, 2).tolist() == [-1] * 8 + [4, 4, -1, 6, 6]


def test_only_the_first_six_rooms_count_as_tuned_on():
    first, last, other = map(Path, ["scene0005_01.npz", "scene0006_00.npz", "office.ply"])
    assert split_rooms([last, first, other]) == {"tuning": [first], "held out": [other, last]}


def test_a_table_keeps_brackets_and_leaves_gaps():
    assert markdown([dict(a="[b]:x:", n=1200), dict(x=np.float32(0.25))]).splitlines() == [
        "| a      | n     | x     |",
        "|--------|-------|-------|",
        "| [b]:x: | 1,200 |       |",
        "|        |       | 0.250 |",
    ]
