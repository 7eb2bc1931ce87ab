import os
import shutil
import subprocess
import sys
from functools import partial
from itertools import count
from multiprocessing import get_context

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from msta3d.apis.prepare import generate
from msta3d.fileio import ownership
from msta3d.preparation import scenes
from msta3d.preparation.parallel import run_all
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room


@pytest.fixture
def small_rooms(monkeypatch, room):
    def small_room(seed):
        xyz = room.xyz + np.random.default_rng(seed).random(3)
        return Scan(xyz, room.rgb, fields={"semantic": room.part + 2, "instance": room.part + 1})

    monkeypatch.setattr("msta3d.synthetic.room.generate_room", small_room)


def test_generate(run, out):
    run("generate", out.root, "--rooms", 1, "--seed", 7, workers=2)
    config = out.config()
    for number, split in enumerate(("train", "val", "test")):
        dataset = config[f"{split}_dataloader"].dataset
        assert (dataset.data_root, dataset.ann_file) == (
            str(out.root),
            f"scannet_infos_{split}.pkl",
        )
        (name,) = out.names(f"scannet_infos_{split}")
        scan = generate_room([7, number, 0])
        assert np.allclose(out.points(name), np.hstack([scan.xyz, scan.rgb]))
        assert (out.ids("semantic_mask", name) == scan.fields["semantic"]).all()
        assert (out.ids("instance_mask", name) == scan.fields["instance"]).all()
    assert (
        out.ids("super_points", name)
        == scenes.compute_superpoints(scan.xyz.astype("f4"), scan.rgb)[:, 0]
    ).all()


def test_another_seed_leaves_nothing_of_the_last(run, out, small_rooms, checksums, tmp_path):
    run("generate", out.root, "--rooms", 6)
    run("generate", out.root, "--rooms", 2, "--seed", 1, "--test-rooms", 0)
    run("generate", tmp_path / "fresh", "--rooms", 2, "--seed", 1, "--test-rooms", 0)
    assert checksums(out.root) == checksums(tmp_path / "fresh")


@pytest.mark.parametrize("rooms", [1, 2])
def test_a_kill_at_any_move_mixes_no_index_and_the_next_run_ends_it(
    run, out, small_rooms, checksums, tmp_path, rooms
):
    options = "--val-rooms", 0, "--test-rooms", 0
    run("generate", out.root, "--rooms", rooms, "--seed", 1, *options)
    expected = checksums(out.root)
    run("generate", out.root, "--rooms", 2, *options)
    earlier, start = checksums(out.root), shutil.copytree(out.root, tmp_path / "start")
    for moves in count(rooms, 2):  # The two cases share the moments.
        shutil.rmtree(out.root)
        shutil.copytree(start, out.root)
        if not (child := os.fork()):
            os.replace = partial(move_or_die, os.replace, [moves])
            try:
                generate(out.root, rooms, 1, 0, 0, workers=1)
            finally:
                os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
        if list(out.root.glob("*.pkl")):
            found = checksums(out.root).items()
            assert found <= earlier.items() or found <= expected.items()
        run("generate", out.root, "--rooms", rooms, "--seed", 1, *options)
        assert checksums(out.root) == expected
    assert moves > 30


def move_or_die(replace, left, *paths):
    left[0] -= 1
    if not left[0]:
        os._exit(9)
    replace(*paths)


def test_two_runs_at_once_take_turns(run, out, small_rooms, checksums):
    expected = []
    for seed in (1, 2):
        run("generate", out.root, "--rooms", 4 - seed, "--seed", seed)
        expected.append(checksums(out.root))
    shutil.rmtree(out.root)
    runs = [
        get_context("fork").Process(target=generate, args=(out.root, 4 - seed, seed, 1, 1, 1))
        for seed in (1, 2)
    ]
    for process in runs:
        process.start()
    for process in runs:
        process.join()
    assert [process.exitcode for process in runs] == [0, 0] and checksums(out.root) in expected


def test_a_worker_keeps_its_libraries_to_one_thread():
    with threadpool_limits(2):
        pools = run_all(dict.fromkeys("ab", threadpool_info), "", 2)[0]["a"]
    assert {pool["num_threads"] for pool in pools} == {1}


def test_resuming_hashes_no_scene_also_in_a_moved_folder(run, out, small_rooms, monkeypatch):
    run("generate", out.root, "--rooms", 1)
    moved, hashed, digest = (
        out.root.rename(out.root.with_name("moved")),
        [],
        ownership.content_digest,
    )
    monkeypatch.setattr(
        ownership, "content_digest", lambda path: hashed.append(path.suffix) or digest(path)
    )
    assert "0 written, 3 up to date" in run("generate", moved, "--rooms", 1)
    assert set(hashed) == {".py", ".pkl", ".npy"}
    assert "3 written" in run("generate", moved, "--rooms", 1, "--seed", 1)


@pytest.mark.parametrize("part", ["points", "semantic_mask", "instance_mask", "super_points"])
def test_an_edited_scene_is_neither_replaced_nor_removed(run, out, small_rooms, part):
    run("generate", out.root, "--rooms", 3)
    files = [out.root / part / f"room_train_0000{number}.bin" for number in (1, 2)]
    edited = b"edit" + files[0].read_bytes()[4:]
    for file in files:
        file.write_bytes(edited)
    assert "0 written" in run("generate", out.root, "--rooms", 3)
    printed = run("generate", out.root, "--rooms", 2, "--seed", 1, code=1)
    assert f"{files[0]} is in the way" in printed and "in no split: room_train_00002" in printed
    assert [file.read_bytes() for file in files] == [edited] * 2
    assert out.names("scannet_infos_train") == ["room_train_00000"]
    files[0].unlink()
    assert "1 written" in run("generate", out.root, "--rooms", 2, "--seed", 1)


def test_edits_outlive_completing_a_folder_in_place(run, s3dis, out):
    run("prepare", "s3dis", s3dis, out.root)
    np.full(1200, 3).tofile(out.root / "semantic_mask/Area_1_office_1.bin")
    run("prepare", "s3dis", out.root, out.root)
    printed = run("prepare", "s3dis", s3dis, out.root, code=1)
    assert "2 written" in printed and "semantic_mask/Area_1_office_1.bin is in the way" in printed
    assert (out.ids("semantic_mask", "Area_1_office_1") == 3).all()


def test_follows_the_source(run, s3dis, out):
    run("prepare", "s3dis", s3dis, out.root)
    (s3dis / "Area_1/office_1/Annotations/chair_2.txt").unlink()
    shutil.rmtree(s3dis / "Area_2")
    printed = run("prepare", "s3dis", s3dis, out.root)
    assert "1 written, 1 up to date" in printed and "in no split: Area_2_WC_1" in printed
    assert (
        len(out.points("Area_1_office_1")) == len(out.ids("super_points", "Area_1_office_1")) == 900
    )
    assert not (out.root / "s3dis_infos_Area_2.pkl").exists()

    (out.root / "super_points/Area_1_office_1.bin").unlink()
    run("prepare", "s3dis", s3dis, out.root)
    assert len(out.ids("super_points", "Area_1_office_1")) == 900


def test_an_edited_config_stays(run, out, small_rooms):
    run("generate", out.root, "--rooms", 1)
    edited = (out.root / "config.py").read_text() + "seed = 3\n"
    (out.root / "config.py").write_text(edited)
    assert "config.py was edited" in run("generate", out.root, "--rooms", 1, "--val-rooms", 0)
    assert (out.root / "config.py").read_text() == edited
    assert "scannet_infos_val" not in (out.root / "config_new.py").read_text()


@pytest.mark.parametrize(
    "option", ["--rooms=0", "--seed=-1", "--val-rooms=-1", "--rooms=1000000000"]
)
def test_impossible_counts(run, out, option):
    assert "cannot generate" in run("generate", out.root, option, code=1)
    assert not out.root.exists()


def test_a_killed_worker_is_reported():
    results, failed = run_all({"a": partial(os._exit, 1), "b": partial(os._exit, 1)}, "", 2)
    assert not results and "--workers" in failed["a"]


def test_needs_no_torch():
    code = "import sys, msta3d.apis.prepare; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_option_is_given_once(run, out):
    assert "--seed is given 2 times" in run("generate", out.root, "--seed=1", "--seed=2", code=2)
