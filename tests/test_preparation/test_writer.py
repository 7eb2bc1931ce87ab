import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from msta3d.preparation import scenes
from msta3d.preparation.parallel import run_all
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room


@pytest.fixture
def small_rooms(monkeypatch, room):
    def generate(seed):
        xyz = room.xyz + np.random.default_rng(seed).random(3)
        return Scan(xyz, room.rgb, fields={"semantic": room.part + 2, "instance": room.part + 1})

    monkeypatch.setattr("msta3d.synthetic.room.generate_room", generate)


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
    rerun, fresh = checksums(out.root), checksums(tmp_path / "fresh")
    assert [p.name for p in {*rerun, *fresh} if rerun.get(p) != fresh.get(p)] == ["config.py"]


def test_resumes_after_an_interruption(run, out, small_rooms, checksums, monkeypatch):
    run("generate", out.root, "--rooms", 3, "--seed", 1)
    expected = checksums(out.root)
    run("generate", out.root, "--rooms", 3)
    atomic_path, budget = scenes.atomic_path, [12]  # Two scenes of five files, and half a third.

    def interrupting(path):
        budget[0] -= 1
        if budget[0] == -1:
            raise KeyboardInterrupt
        return atomic_path(path)

    monkeypatch.setattr(scenes, "atomic_path", interrupting)
    run("generate", out.root, "--rooms", 3, "--seed", 1, code=1)
    assert not list(out.root.glob("*.pkl"))  # They would list rooms of both seeds.
    (out.root / "points/.partial-0.bin").touch()
    assert "3 written, 2 up to date" in run("generate", out.root, "--rooms", 3, "--seed", 1)
    assert checksums(out.root) == expected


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

    (out.root / "super_points/Area_1_office_1.bin").write_bytes(b"")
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
