from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from msta3d.evaluation.scannet_submission import ScanNetSubmission
from msta3d.structures.errors import InputError

CLASS_IDS = (3, 39, 1191)


@pytest.fixture
def submit(evaluate):
    def run(samples, **options):
        metric = dict(type="ScanNetSubmission", **options)
        return evaluate(metric, samples, seg_valid_class_ids=CLASS_IDS)

    return run


@pytest.fixture
def tiny(make_sample):
    return lambda name: make_sample([[1, 0, 1]], [1], [0.5], name=name)


def test_layout_of_a_split_without_labels(submit, tiny, make_sample, tmp_path):
    scenes = [tiny("scene0707_00"), make_sample(np.zeros((0, 4)), [], [], name="scene0708_00")]
    assert submit(scenes, path=tmp_path / "out" / "upload.zip") == {}
    with ZipFile(tmp_path / "out" / "upload.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            "scene0707_00.txt": b"predicted_masks/scene0707_00_000.txt 39 0.5\n",
            "predicted_masks/scene0707_00_000.txt": b"1\n0\n1\n",
            "scene0708_00.txt": b"",
        }


@pytest.mark.parametrize("num_superpoints", [255, 257, 66_000])
def test_reads_back_exactly(num_superpoints, submit, make_sample, tmp_path):
    rng = np.random.default_rng(0)
    members, superpoints = rng.random((3, num_superpoints)) < 0.5, rng.permutation(num_superpoints)
    scores = np.float32([0.12345679, 0.12345678, 1e-9])
    submit(
        [make_sample(members, [2, 0, 1], scores, superpoints=superpoints)], path=tmp_path / "a.zip"
    )
    with ZipFile(tmp_path / "a.zip") as archive:
        lines = [line.split(" ") for line in archive.read("room.txt").decode().splitlines()]
        masks = [list(map(int, archive.read(line[0]).splitlines())) for line in lines]
    np.testing.assert_array_equal(masks, members[:, superpoints])
    assert [line[1] for line in lines] == ["1191", "3", "39"]
    np.testing.assert_array_equal(np.float32([float(line[2]) for line in lines]), scores)


@pytest.mark.parametrize("path, name", [(None, "submission.zip"), ("up/mine.zip", "up/mine.zip")])
def test_goes_beside_the_log_and_logs_path_and_size(path, name, submit, tiny, log_file):
    submit([tiny("a")], path=path)
    archive = log_file.parent / name
    assert f"{archive} ({archive.stat().st_size} bytes)" in log_file.read_text()


def scenes_in(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "/" not in name}


def test_replaces_only_its_own_unchanged_archive(submit, tiny, make_sample, tmp_path, log_file):
    path = tmp_path / "a.zip"
    submit([tiny("a")], path=path)
    submit([make_sample([[1, 0, 1]], [1], [0.25], name="a")], path=path)
    assert scenes_in(path)["a.txt"].endswith(b" 0.25\n") and "WARNING" not in log_file.read_text()
    submit([tiny("b")], path=path)  # Another split.
    assert list(scenes_in(path)) == ["a.txt"] and list(scenes_in(tmp_path / "a_2.zip")) == ["b.txt"]
    path.write_bytes(b"changed")
    submit([tiny("a")], path=path)
    assert path.read_bytes() == b"changed" and list(scenes_in(tmp_path / "a_3.zip")) == ["a.txt"]
    assert f"is {tmp_path / 'a_3.zip'}, not {path}" in log_file.read_text()


def test_goes_beside_the_log_if_its_folder_cannot_be_made(submit, tiny, tmp_path, log_file):
    (tmp_path / "file").touch()
    submit([tiny("a")], path=tmp_path / "file" / "a.zip")
    assert list(scenes_in(log_file.parent / "a.zip")) == ["a.txt"]
    assert f"is {log_file.parent / 'a.zip'}, not" in log_file.read_text()


def test_scenes_without_masks_are_counted_in_a_warning(submit, tiny, make_sample, log_file):
    submit([tiny("a"), *(make_sample(np.zeros((0, 4)), [], [], name=name) for name in "bc")])
    assert "WARNING - 2 of the 3 scenes in the submission have no mask" in log_file.read_text()


def test_refuses_points_that_were_moved(submit, make_sample, tmp_path):
    with pytest.raises(InputError, match="every point in its order"):
        submit([make_sample([[1, 0]], [1], [0.5], file_rows=[1, 0])], path=tmp_path / "a.zip")


def test_a_failed_write_leaves_the_old_archive(submit, tiny, tmp_path, log_file, monkeypatch):
    def full_disk(*args):
        raise OSError("No space left on device")

    path = tmp_path / "a.zip"
    submit([tiny("a")], path=path)
    old = path.read_bytes()
    monkeypatch.setattr(ZipFile, "writestr", full_disk)
    with pytest.raises(OSError, match="No space"):
        submit([tiny("a")], path=path)
    assert (
        list(filter(Path.is_file, tmp_path.rglob("*.zip"))) == [path] and path.read_bytes() == old
    )


@pytest.mark.parametrize("names, message", [("aa", "2 scenes are named a"), (["a b"], "space")])
def test_refuses_names_that_the_server_would_misread(names, message, submit, tiny, tmp_path):
    with pytest.raises(InputError, match=message):
        submit([tiny(name) for name in names], path=tmp_path / "a.zip")


def test_refuses_another_suffix_before_testing_starts():
    with pytest.raises(InputError, match=r"results.*\.zip"):
        ScanNetSubmission("results")
