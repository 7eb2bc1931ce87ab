"""Every command and call gives the sizes of a turned room's objects, and lists them."""

import csv
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial import Delaunay

from measures.mask_scores import tightest_size
from msta3d import MSTA3DInferencer
from msta3d.cli.main import main
from msta3d.fileio.results import read_segmentation
from msta3d.synthetic.room import generate_room


@pytest.fixture(scope="module")
def room():
    """The part of a room around its bed, which stands at an angle, and the bed's points."""
    scan = generate_room(3)
    bed = scan.fields["semantic"] == 4
    assert np.ptp(scan.xyz[bed], axis=0)[:2].min() > tightest_size(scan.xyz[bed])[1] + 0.5
    near = np.abs(scan.xyz - scan.xyz[bed].mean(0))[:, :2].max(1) < 1.8
    return np.c_[scan.xyz, scan.rgb][near], bed[near]


@pytest.fixture
def run(room, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("room.npy", room[0])
    return lambda line: CliRunner().invoke(main, line.split(), env=dict(COLUMNS="80"))


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("command", ["segment", "find", "track", "name"])
def test_each_command_prints_and_lists_the_size_of_the_bed(run, room, command, request):
    values, bed = room
    np.save("later.npy", values[1:])
    np.savez("ids.npz", instance=np.where(bed, 3, -1))
    more = dict(
        segment="--passes 1",
        find="--click {} {} {}".format(*values[bed][len(values[bed]) // 2]),
        track="later.npy",
        name="--objects ids.npz --names bed,cot --views 1 --encoder ",
    )[command]
    if command == "name":
        request.getfixturevalue("text_cache")
        more += request.getfixturevalue("encoders")["siglip"]
    done = run(f"{command} room.npy {more} --out out")
    assert done.exit_code == 0 and "The inventory is out/inventory.csv" in done.output, done.output
    result = read_segmentation("out/room.npz")
    index = np.bincount(result.instance[bed] + 1)[1:].argmax()
    size = tightest_size(values[result.instance == index])
    assert result.size[index] == pytest.approx(size, abs=0.05) and size[0] > 1.8
    listed = rows("out/inventory.csv")
    assert len(listed) == sum(len(read_segmentation(p)) for p in Path("out").glob("*.npz"))
    sides = [float(listed[index][f"{side}_m"]) for side in ("length", "width", "height")]
    assert sides == pytest.approx(result.size[index], abs=0.001)
    if command != "track":
        words = " ".join(done.output.split())
        assert "length width height heading" in words
        assert " ".join(f"{side:.2f}" for side in result.size[index]) in words


def test_one_inventory_spans_a_run_and_tells_of_a_failure(run, room):
    np.save("other.npy", room[0][1:])
    Path("cut.ply").write_text("ply\n")
    done = run("segment . --passes 1 --out .")
    listed = rows("inventory_incomplete.csv")
    beds = sum(row["name"] == "bed" for row in listed)
    assert done.exit_code == 1 and {row["scan"] for row in listed} == {"room.npy", "other.npy"}
    *_, counts, place = done.output.splitlines()
    assert counts.startswith("In 2 scans: ") and f"bed {beds}" in counts and "failed" in place

    Path("cut.ply").unlink()
    written = MSTA3DInferencer()(".", passes=1, out_dir=".")["inventory"]
    assert list(Path().glob("*.csv")) == [written] and rows("inventory.csv") == listed


@pytest.mark.parametrize("shift", [(0, 0, 0), (5e5, 5e6, 100)])
def test_a_data_sample_has_the_turned_box_in_metres(room, shift):
    values, bed = room
    xyz = (values[:, :3] + shift)[:, [0, 2, 1]] * (1000, 1000, -1000)
    options = dict(unit="mm", up="y", passes=1, return_datasamples=True)
    (sample,) = MSTA3DInferencer()(np.c_[xyz, values[:, 3:]], **options)["predictions"]
    objects = sample.pred_instances_3d
    best = int(objects.masks.dense()[:, bed].sum(1).argmax())
    box = objects.upright_bboxes_3d[best]
    upright = (np.c_[xyz, np.ones(len(xyz))] @ sample.to_upright.T)[:, :3]
    assert any(shift) or np.allclose(upright, values[:, :3])
    points = upright[objects.masks.dense()[best]]
    assert box.dims[0].tolist() == pytest.approx(tightest_size(points), abs=0.1)
    assert objects.storeys[best] == 0
    # The corners that mmdet3d makes of it enclose the points.
    assert (Delaunay(box.enlarged_box(0.01).corners[0]).find_simplex(points) >= 0).mean() > 0.98
