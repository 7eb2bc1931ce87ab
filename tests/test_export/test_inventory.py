import csv
from itertools import product

import numpy as np
import pytest

from msta3d.export.export import Export
from msta3d.export.inventory import as_text
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.folders import find_scans
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan

CUBE = np.array([*product((0, 1), repeat=3)])
XYZ = np.r_[CUBE * (2000, 500, 750), CUBE * (400, 600, 900) + (3000, 0, 0)]


@pytest.fixture
def run(tmp_path, segmentation_of):
    """Returns a function that writes a result for each name, and fails at the name "bad"."""

    def write(*names, given="scans", **fields):
        fields = dict(label=np.array([1, 0]), frame=Frame(0.001)) | fields
        result = segmentation_of(XYZ, np.arange(16) // 8, **fields)
        folder = ResultFolder(tmp_path)
        with folder.run(tmp_path / given):
            for name in names:
                if name == "bad":
                    raise InputError(name)
                files = folder.write(Export(Scan(XYZ), result, tmp_path / given / name))
        assert folder.last == files
        return folder.inventory

    return write


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def listed(folder):
    return {path.stem: [row["scan"] for row in read(path)[::2]] for path in folder.glob("*.csv")}


def test_it_has_a_row_for_each_object_of_each_scan(run, tmp_path):
    inventory = run("a/room.ply", "b/room.ply", classes=("Stuhl, grün", 'a 30" table'))
    assert inventory.path.read_bytes().decode().split("\r\n") == [
        "\ufeffscan,storey,id,name,score,x,y,z,length_m,width_m,height_m,heading_deg,points,track,result",
        'room.ply,0,0,"a 30"" table",0.9,1000.0,250.0,375.0,2.0,0.5,0.75,0.0,8,,room.npz',
        'room.ply,0,1,"Stuhl, grün",0.3,3200.0,300.0,450.0,0.6,0.4,0.9,-90.0,8,,room.npz',
        'room.ply,0,0,"a 30"" table",0.9,1000.0,250.0,375.0,2.0,0.5,0.75,0.0,8,,room_ply.npz',
        'room.ply,0,1,"Stuhl, grün",0.3,3200.0,300.0,450.0,0.6,0.4,0.9,-90.0,8,,room_ply.npz',
        "",
    ]
    assert inventory.path == tmp_path / "inventory.csv"
    assert inventory.counts() == [('a 30" table', 2), ("Stuhl, grün", 2)]


def test_a_tracked_object_counts_once_and_one_without_a_name_counts_too(run):
    inventory = run("a.ply", "b.ply", track=np.array([4, 7]), label=np.array([-1, 0]))
    assert inventory.counts() == [(None, 1), ("chair", 1)]
    assert [(r["name"], r["track"]) for r in read(inventory.path)] == [
        ("", "4"),
        ("chair", "7"),
    ] * 2


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+a", "-a", "@a", " =a", "\uff1da", "#N/A", "TRUE", "false"),
        *("007", "1e5", "3/4", "1-2", "10:30", "3 pm", "50%", "$5", "MAR1", "2 Sept"),
    ],
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(text):
    assert as_text(text) == f"'{text}"


def test_other_text_stays_as_it_is():
    for text in ("chair", "3rscan.npz", "2024.ply", "marker 1", "may", "t-shirt", "椅子", "a; b"):
        assert as_text(text) == text


def test_no_name_starts_a_cell_or_a_row(run):
    (first, second) = read(run("=a.ply", classes=("x;=1+1", "a\r\n=b\t=c\udcff")).path)
    assert (first["scan"], first["result"]) == ("'=a.ply", "'=a.npz")
    assert (first["name"], second["name"]) == ("a??=b?=c?", "x;'=1+1")


def test_a_run_replaces_only_its_own_unchanged_inventory(run, tmp_path):
    run("a.ply")
    run("inventory.ply", given="other")
    run("a.ply", "b.ply")
    assert listed(tmp_path) == dict(inventory=["a.ply", "b.ply"], inventory_other=["inventory.ply"])
    edited = (path := tmp_path / "inventory.csv").read_bytes().replace(b"chair", b"stool")
    path.write_bytes(edited)
    assert run("a.ply").path.name == "inventory_scans.csv" and path.read_bytes() == edited


def test_a_failed_run_neither_replaces_a_whole_inventory_nor_passes_for_one(run, tmp_path):
    run("a.ply", "b.ply")
    for names in (["b.ply"], ["a.ply"], []):
        with pytest.raises(InputError, match="bad"):
            run(*names, "bad")
    assert listed(tmp_path) == dict(inventory=["a.ply", "b.ply"], inventory_incomplete=["a.ply"])
    run("a.ply", "c.ply")
    assert listed(tmp_path) == dict(inventory=["a.ply", "c.ply"])


def test_an_inventory_is_no_scan_even_as_a_spreadsheet_saved_it(run, tmp_path):
    text = run("a.ply").path.read_text("utf-8-sig")
    (tmp_path / "saved.csv").write_text(text.replace(",", ";").replace("scan", '"scan"'), "cp1252")
    (tmp_path / "points.csv").write_text("x,y,z\n1,2,3\n")
    assert find_scans(tmp_path) == [tmp_path / "points.csv"]
