import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList
from PIL import Image
from plyfile import PlyData
from scipy.sparse import csr_matrix

from msta3d.export import las as result_las
from msta3d.export import pictures
from msta3d.export import ply as result_ply
from msta3d.export.outputs import output_paths, write_outputs
from msta3d.fileio.folders import find_scans
from msta3d.fileio.results import read_result
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan

N = 1000


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(result_ply, "_CHUNK", 64)
    monkeypatch.setattr(result_las, "_CHUNK", 300)


@pytest.fixture
def result(segmentation_of):
    rng = np.random.default_rng(0)
    xyz, instance = rng.random((N, 3), np.float32) * (4, 2, 1), rng.integers(-1, 4, N)
    xyz[::50], instance[::50] = np.nan, -1
    return Scan(xyz, rng.integers(0, 256, (N, 3), np.uint8)), segmentation_of(xyz, instance)


def contents(folder):
    return {
        path: path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if ".msta3d" not in path.parts
    }


def columns(path, *names):
    vertex = PlyData.read(path, mmap=False)["vertex"]
    return np.stack([vertex[name] for name in names], 1)


def test_arrays_and_list_hold_the_objects(tmp_path, result):
    scan, found = result
    paths = write_outputs(tmp_path / "new", "room.v2", scan, found, source=tmp_path / "room.pcd")
    assert [path.name for path in paths] == [f"room.v2.{s}" for s in ("npz", "json", "ply", "html")]
    assert set(paths) == set(contents(tmp_path / "new"))

    with np.load(paths[0], allow_pickle=False) as arrays:
        first = {"instance", "label", "score", "box", "classes", "format_version"}
        assert set(arrays) == first | {"size", "centre", "heading", "storey"}
        assert arrays["classes"].tolist() == ["chair", "table"]
    back = read_result(paths[0])
    assert back["classes"] == found.classes and back["masks"] is None
    for name in ("instance", "label", "score", "box"):
        np.testing.assert_array_equal(back[name], getattr(found, name), strict=True)

    summary = json.loads(paths[1].read_text())
    assert (summary["source"], summary["points"], len(summary["objects"])) == ("room.pcd", N, 4)
    assert summary["objects"][3] == {
        "id": 3,
        "label": 1,
        "class": "table",
        "score": 0.3,
        "points": (found.instance == 3).sum(),
        "box": found.box[3].tolist(),
        **{name: back[name][3].tolist() for name in ("size", "centre", "heading", "storey")},
    }


def test_overlapping_masks_come_back(tmp_path, result):
    dense = np.random.default_rng(1).random((4, N)) < 0.5
    masks = csr_matrix(dense)
    masks.data[0] = dense[0, masks.indices[0]] = False
    path = write_outputs(tmp_path, "a", result[0], replace(result[1], masks=masks))[0]
    np.testing.assert_array_equal(read_result(path)["masks"].toarray(), dense, strict=True)


def test_stored_named_and_tracked_results_open():
    named = read_result(Path(__file__).parents[1] / "stored/result-v2.npz")
    assert named["instance"].tolist() == [2, 2, 5, -1] and named["ids"].tolist() == [2, 5]
    naming = named["naming"]
    assert naming.label.tolist() == [1, -1] and naming.seen.tolist() == [True, False]
    assert naming.probs[0].tolist() == [0.25, 0.75] and naming.vectors[0].tolist() == [0, 1, 0]
    assert (naming.encoder, naming.scan, named["unit"]) == ("tiny", "room.ply", 0.01)
    tracked = read_result(Path(__file__).parents[1] / "stored/result-v1-tracked.npz")
    assert tracked["track"].tolist() == [7, 3] and tracked["instance"].tolist() == [0, 0, 1, -1]


def test_a_result_of_the_first_release_opens():
    result = read_result(Path(__file__).parents[1] / "stored/result-v1.npz")
    assert result["instance"].tolist() == [0, 0, 1, -1, 1, 0] and result["naming"] is None
    assert [result["classes"][label] for label in result["label"]] == ["table", "chair"]
    assert result["score"].tolist() == [0.75, 0.5] and result["box"][1, 5] == 11
    assert result["masks"][1].indices.tolist() == [1, 2, 4]


def test_other_files_are_not_taken_for_results(tmp_path):
    np.savez(tmp_path / "newer.npz", format_version=99)
    np.savez(tmp_path / "scan.npz", xyz=np.zeros((3, 3)))
    np.savez(tmp_path / "pickled.npz", format_version=1, instance=np.array([{}]))
    (tmp_path / "text.npz").write_text("1 2 3")
    causes = dict(newer="version 99", scan="not a", pickled="pickle", text="not a", none="No such")
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.npz: .*{cause}"):
            read_result(tmp_path / f"{name}.npz")


@pytest.mark.parametrize("shift, dtype", [(0, "f4"), (5e6, "f8"), (1e300, "f8")])
def test_the_cloud_has_every_point_exactly(tmp_path, result, shift, dtype):
    scan, found = result
    scan.xyz[-1] += shift
    path = write_outputs(tmp_path, "a", scan, found)[2]
    xyz = columns(path, *"xyz")
    assert xyz.dtype == dtype
    np.testing.assert_array_equal(xyz, scan.xyz)
    expected = [
        (i, found.label[i], found.score[i]) if i >= 0 else (-1, -1, 0) for i in found.instance
    ]
    assert (columns(path, "scalar_instance", "scalar_label", "scalar_score") == expected).all()
    assert (read_scan(path).rgb == instance_colours(found.instance)).all()


def test_no_objects_and_no_colour(tmp_path, result, segmentation_of):
    xyz = result[0].xyz
    nothing = segmentation_of(xyz, np.full(N, -1), masks=csr_matrix((0, N), dtype=bool))
    paths = write_outputs(tmp_path, "a", Scan(xyz), nothing, objects=True, png=True, las=True)
    assert {*paths, tmp_path / "a_plans/storey_0.png"} == {*contents(tmp_path)} and len(paths) == 7
    back = read_result(paths[0])
    assert back["box"].shape == (0, 6) and back["masks"].shape == (0, N)


def test_each_object_gets_a_file_with_a_safe_name(tmp_path, result):
    scan, found = result
    found = replace(found, label=np.arange(4), classes=("../a b\\c:", "?", "椅子", "x" * 300))
    paths = write_outputs(tmp_path, "a", scan, found, objects=True)
    names = ["000_a_b_c.ply", "001_object.ply", "002_椅子.ply", f"003_{'x' * 50}.ply"]
    assert sorted(os.listdir(paths[-1])) == names
    for entry in json.loads(paths[1].read_text())["objects"]:
        part, rows = read_scan(tmp_path / entry["file"]), found.instance == entry["id"]
        assert (part.xyz == scan.xyz[rows]).all() and (part.rgb == scan.rgb[rows]).all()


def test_a_new_run_removes_old_object_files_and_no_others(tmp_path, result, segmentation_of):
    scan, found = result
    folder = write_outputs(tmp_path, "a", scan, found, objects=True)[-1]
    (folder / "001_chair.ply").rename(folder / "best.ply")
    (folder / "007_mine.ply").write_text("ply\n")
    write_outputs(
        tmp_path, "a", scan, segmentation_of(scan.xyz, found.instance.clip(max=0)), objects=True
    )
    assert sorted(os.listdir(folder)) == ["000_chair.ply", "007_mine.ply", "best.ply"]


def test_the_picture_follows_the_up_axis(tmp_path, result):
    scan, found = result
    lying = Scan(scan.xyz[:, [0, 2, 1]] * (1, 1, -1), scan.rgb)
    cases = [(scan, found), (lying, replace(found, frame=Frame(up=(0, 1, 0)))), (lying, found)]
    upright, turned, wrong = (
        np.array(Image.open(write_outputs(tmp_path, stem, *case, png=True)[-1]))
        for stem, case in zip("abc", cases, strict=True)
    )
    assert (upright == turned).mean() > 0.999
    assert upright.shape != wrong.shape or (upright == wrong).mean() < 0.9


@pytest.mark.parametrize("name", ["a.ply", "a.npz", "a_objects/002_table.ply", "link.ply"])
def test_the_source_is_never_replaced(tmp_path, result, segmentation_of, name):
    scan, found = result
    write_outputs(tmp_path, "a", scan, found, objects=True)
    os.link(tmp_path / "a.ply", tmp_path / "link.ply")
    before, fewer = contents(tmp_path), segmentation_of(scan.xyz, found.instance.clip(max=0))
    with pytest.raises(InputError, match=r"would replace this input|in the way"):
        write_outputs(tmp_path, "a", scan, fewer, source=tmp_path / name, objects=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("fault", ["full disk", "folder in the way"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_failure_leaves_the_folder_as_it_was(tmp_path, result, monkeypatch, fault, earlier):
    def fail(*args):
        raise OSError(28, "No space left on device")

    scan, found = result
    if earlier:
        write_outputs(tmp_path, "a", scan, replace(found, classes=("x", "y")), objects=True)
    if fault == "full disk":
        monkeypatch.setattr(pictures, "save_picture", fail)
    else:
        (tmp_path / "a.png").mkdir()
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"No space left|a\.png is in the way"):
        write_outputs(tmp_path, "a", scan, found, objects=True, png=True)
    assert contents(tmp_path) == before


def test_without_a_source_the_result_of_other_points_stays(tmp_path, result):
    scan, found = result
    write_outputs(tmp_path, "a", scan, found)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="in the way"):
        write_outputs(tmp_path, "a", Scan(scan.xyz + 1), found)
    assert contents(tmp_path) == before


def test_a_stem_cannot_leave_the_folder(tmp_path, result):
    with pytest.raises(InputError, match="must not include a folder"):
        write_outputs(tmp_path / "out", "../a", *result)


def save_las(path, extra):
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.scales, header.offsets = [0.001] * 3, [5e5, 5e6, 0]
    header.add_extra_dims(extra)
    header.vlrs.append(laspy.VLR("survey", 7, "site", b"\x00\xffnorth"))
    size = header.point_format.size
    rows = np.random.default_rng(2).integers(0, 64, N * size, np.uint8)
    points = laspy.PackedPointRecord(rows.view(header.point_format.dtype()), header.point_format)
    las = laspy.LasData(header, points)
    las.evlrs = VLRList([laspy.VLR("survey", 8, "long", b"\x01" * 70000)])
    las.write(path)
    path.write_bytes(path.read_bytes().replace(b"OTHER", "Büro".encode(), 1))


def test_every_file_shows_walls_floors_and_ceilings(tmp_path, result):
    scan, found = result
    structure = np.where(found.instance < 0, np.arange(N) % 4 - 1, -1)
    save_las(source := tmp_path / "scan.las", [])
    options = dict(source=source, png=True, las=True)
    paths = write_outputs(tmp_path, "a", scan, replace(found, structure=structure), **options)
    arrays, listing, cloud, _, _, picture, copy = paths
    with np.load(arrays) as stored:
        assert stored["format_version"] == json.loads(listing.read_text())["format_version"] == 4
        np.testing.assert_array_equal(stored["structure"], structure.astype("i1"), strict=True)
    assert (columns(cloud, "scalar_structure")[:, 0] == structure).all()
    assert (laspy.read(copy).msta3d_structure == structure).all()

    rgb, other = read_scan(cloud).rgb, structure < 0
    assert (rgb[other] == instance_colours(found.instance[other])).all()
    with Image.open(picture) as image:
        pixels = np.array(image.convert("RGB"))[:-100]  # Without the legend.
    for number, name in enumerate(("wall", "floor", "ceiling")):
        assert (rgb[structure == number] == STRUCTURE_COLOURS[name]).all()
        assert (pixels == STRUCTURE_COLOURS[name]).all(2).any() == (name != "ceiling")

    *_, cloud, _, _, _, copy = write_outputs(tmp_path, "a", scan, found, **options)
    assert "structure" not in str([*read_scan(cloud).fields, *read_scan(copy).fields])


def copy_las(folder, source, scan, found):
    """Write the copy, and check that it has the ids and all that the source has."""
    path = write_outputs(folder, "a", scan, found, source=source, las=True)[-1]
    assert path == output_paths(folder, "a", source=source, las=True)[-1]
    old, new = laspy.read(source), laspy.read(path)
    assert (new.msta3d_instance == found.instance).all()
    assert (new.msta3d_label == np.r_[found.label, -1][found.instance]).all()
    assert (new.msta3d_score == np.r_[found.score, 0][found.instance]).all()
    for name in old.points.array.dtype.names:
        assert (
            "msta3d" in name or old.points.array[name].tobytes() == new.points.array[name].tobytes()
        )
    assert (old.xyz == new.xyz).all()
    for name in ("version", "system_identifier", "file_source_id", "are_points_compressed"):
        assert getattr(old.header, name) == getattr(new.header, name)
    kept = {
        (r.user_id, r.record_id): r.record_data_bytes() for r in [*new.vlrs, *(new.evlrs or ())]
    }
    for record in [*old.vlrs, *(old.evlrs or ())]:
        if record.user_id != "copc":
            assert kept[record.user_id, record.record_id].startswith(record.record_data_bytes())
    return path


@pytest.mark.parametrize("suffix", [".las", ".LAZ"])
def test_a_las_copy_keeps_all_else_also_the_second_time(tmp_path, result, suffix):
    scan, found = result
    extra = [
        laspy.ExtraBytesParams("instance", "u2", no_data=[9]),
        laspy.ExtraBytesParams("normal", "3i2", scales=np.full(3, 0.5), offsets=np.ones(3)),
    ]
    save_las(source := tmp_path / f"in{suffix}", extra)
    first = copy_las(tmp_path / "1", source, scan, found)
    second = copy_las(tmp_path / "2", first, scan, replace(found, instance=found.instance[::-1]))
    assert second.suffix == suffix.lower()
    assert len(list(laspy.read(second).point_format.extra_dimensions)) == 5


@pytest.mark.parametrize("size", [1, 2, 5, 8, 24])
def test_a_las_copy_keeps_undescribed_bytes(tmp_path, result, size):
    save_las(
        source := tmp_path / "in.las", [laspy.ExtraBytesParams(f"b{i}", "u1") for i in range(size)]
    )
    source.write_bytes(source.read_bytes().replace(b"LASF_Spec", b"ANON_Spec"))
    path = write_outputs(tmp_path, "a", *result, source=source, las=True)[-1]
    old, new = (laspy.read(file).points.array.view("u1").reshape(N, -1) for file in (source, path))
    assert (old == new[:, :-12]).all()
    assert (laspy.read(path).msta3d_instance == result[1].instance).all()


def test_a_las_copy_drops_a_copc_index(tmp_path, result):
    save_las(source := tmp_path / "in.laz", [])
    las = laspy.read(source)
    las.header.system_identifier = ""
    las.vlrs.append(laspy.VLR("copc", 1, "", bytes(160)))
    las.evlrs.append(laspy.VLR("copc", 1000, "", bytes(32)))
    las.write(source)
    assert b"copc\0" not in copy_las(tmp_path, source, *result).read_bytes()


def test_a_changed_las_file_gives_no_output(tmp_path, result):
    laspy.create().write(source := tmp_path / "in.las")
    with pytest.raises(InputError, match=r"in\.las: .*no longer has the points"):
        write_outputs(tmp_path, "a", *result, source=source, las=True)
    assert list(contents(tmp_path)) == [tmp_path / "in.las"]


def test_real_las_files_are_copied(tmp_path, real_data, segmentation_of):
    sources = sorted(real_data.glob("formats/*.la[sz]"))
    assert sources
    for source in sources:
        scan = read_scan(source)
        found = segmentation_of(scan.xyz, np.arange(len(scan)) % 3 - 1)
        copy_las(tmp_path / source.name, source, scan, found)


def test_writing_needs_no_torch():
    code = "import sys, msta3d.export.outputs; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_page_that_fails_does_not_cost_the_arrays(tmp_path, result, monkeypatch):
    monkeypatch.setattr("msta3d.visualization.viewer._template", lambda: 1 / 0)
    with pytest.warns(UserWarning, match=r"a\.html is left out: ZeroDivisionError"):
        paths = write_outputs(tmp_path, "a", *result)
    assert [path.suffix for path in paths] == [".npz", ".json", ".ply"]
    assert (read_result(paths[0])["instance"] == result[1].instance).all()


def test_our_outputs_are_told_from_scans_by_their_content(tmp_path, result):
    scan, found = result
    save_las(source := tmp_path / "in.laz", [])
    np.savez(other := tmp_path / "other.npz", xyz=scan.xyz)
    write_outputs(tmp_path / "out", "a", scan, found, source=source, objects=True, las=True)
    shutil.rmtree(tmp_path / "out/.msta3d")
    (tmp_path / "phone.USDZ").touch()
    with pytest.warns(UserWarning, match="skipped phone.USDZ"):
        assert find_scans(tmp_path) == [source, other]
