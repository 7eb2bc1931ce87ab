import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from msta3d import MSTA3DInferencer
from msta3d.apis import many_scans
from msta3d.apis.scans import list_inputs
from msta3d.cli.main import main
from msta3d.export.result_folder import ResultFolder
from msta3d.kernels.devices import own_cards
from msta3d.structures.limits import free_memory

NAMES = "a/room.npy", "b/room.npy", "c/ROOM.npy", "hall.npy"


@pytest.fixture
def run(fitted, known_room, tmp_path, monkeypatch):
    """Segments four scans, each with one point fewer than the one before."""
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(NAMES):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path("in", name), known_room[index:])

    def run(*more, out="out", status=0):
        line = ["segment", "in", "--checkpoint", str(fitted[1]), "--out", out, *more]
        result = CliRunner().invoke(main, line)
        assert result.exit_code == status, (result.output, result.exception)
        return result.output

    return run


def written(folder):
    """The lists of objects, and the inventory."""
    return {p.name: p.read_text() for p in Path(folder).iterdir() if p.suffix in (".json", ".csv")}


def times():
    return {path.name: path.stat().st_mtime_ns for path in Path("out").glob("*.npz")}


def test_workers_write_what_one_process_does_under_the_same_names(run):
    Path("in/cut.ply").write_text("ply\n")
    alone, together = (run("--workers", n, out=n, status=1) for n in "13")
    assert len(written("1")) == 5
    assert written("3") == written("1")
    assert together.replace("3/", "1/") == alone
    assert together.count("cut.ply") == 1


def test_a_rerun_does_only_what_has_changed(run, known_room):
    run()
    before, first = times(), written("out")
    assert run().count("already done") == 4
    assert (times(), written("out")) == (before, first)

    old = Path("in/hall.npy").stat()
    np.save("in/hall.npy", known_room[3:] + np.array([1, 0, 0, 0, 0, 0]))
    os.utime("in/hall.npy", ns=(old.st_atime_ns, old.st_mtime_ns))
    Path("out/room.ply").unlink()
    assert run().count("already done") == 2
    assert {name for name, time in times().items() if time != before[name]} == {
        "hall.npz",
        "room.npz",
    }
    assert written("out")["hall.json"] != first["hall.json"]
    assert "already done" not in run("--score-thr", "0.9")


def test_a_result_without_its_viewer_is_not_done(run, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="html is left out"):
        patch.setattr("msta3d.export.pictures.write_page", None)
        run("--workers", "1")
    assert "already done" not in run()
    assert len(list(Path("out").glob("*.html"))) == 4


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, line, file):
    files = {"proc/self/cgroup": f"1:cpu:/\n{line}\n", "sys/fs/cgroup/job/step/memory.max": "max\n"}
    for name, text in (files | {f"sys/fs/cgroup/{file}": "5000\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == 5000


def test_other_weights_under_the_same_name_run_again(fitted, known_room, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("room.npy", known_room)
    saved, done = torch.load(fitted[1], weights_only=False), []
    for change in (0, 0, 0.01):
        if change or not done:
            saved["state_dict"]["decoder.out_norm.bias"] += change
            torch.save(saved, "model.pth")
        line = "segment room.npy --checkpoint model.pth --out out"
        done.append("already done" in CliRunner().invoke(main, line).output)
    assert done == [False, True, False]


def test_a_new_texture_is_a_new_scan(tmp_path):
    mesh = "mtllib m.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
    (tmp_path / "m.obj").write_text(mesh)
    (tmp_path / "m.mtl").write_text("newmtl m\nmap_Kd t.png\n")
    stamps = []
    for colour in ("red", "red", "blue"):
        Image.new("RGB", (2, 2), colour).save(tmp_path / "t.png")
        stamps.append(list(many_scans._scan_stamps(tmp_path / "m.obj")))
    assert stamps[0] == stamps[1] != stamps[2]


def test_a_scan_that_another_rank_holds_comes_last_and_keeps_its_place(run, fitted):
    run(out="alone")
    paths, folder = list_inputs("in"), ResultFolder("out")
    with ExitStack() as stack, folder.run():
        stack.enter_context(ResultFolder("out").claim(paths[0], True))
        with many_scans.segment_files(paths, folder, dict(weights=fitted[1]), 1) as outcomes:
            assert [next(outcomes).path for _ in range(3)] == paths[1:]
            stack.close()  # That rank dies.
            assert [(one.path, one.fresh) for one in outcomes] == [(paths[0], True)]
    assert written("out") == written("alone")


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker has the patch")
def test_the_scans_of_a_killed_worker_are_still_done(run, monkeypatch):
    parent, forward = os.getpid(), MSTA3DInferencer.forward

    def dying(self, item, **options):
        if os.getpid() != parent and "hall" in item.points.name:
            os._exit(9)
        return forward(self, item, **options)

    monkeypatch.setattr(MSTA3DInferencer, "forward", dying)
    with pytest.warns(UserWarning, match="a worker was killed"):
        run("--workers", "2")
    assert len(times()) == 4
    assert "inventory.csv" in written("out")


@pytest.mark.slow
def test_ranks_share_a_folder(run, fitted):
    line = [sys.executable, "-m", "msta3d", "segment", "in", "--checkpoint", fitted[1]]
    line += ["--out", "out", "--workers", "1"]
    with ThreadPoolExecutor() as pool:
        logs = "".join(pool.map(lambda _: subprocess.check_output(line, text=True), range(2)))
    assert logs.count("; open") == 8
    assert logs.count("already done") == 4
    points = [json.loads(text)["points"] for n, text in written("out").items() if ".json" in n]
    assert len(set(points)) == len(points) == 4
    assert [name for name in written("out") if ".csv" in name] == ["inventory.csv"]


@pytest.mark.parametrize(
    ("env", "cards"),
    [
        ({}, [0, 1, 2, 3]),
        (dict(LOCAL_RANK=1, LOCAL_WORLD_SIZE=2), [1, 3]),
        (dict(LOCAL_RANK=5, LOCAL_WORLD_SIZE=8), [1]),
        (dict(SLURM_LOCALID=2, SLURM_STEP_NUM_TASKS=8, SLURM_STEP_NUM_NODES=2), [2]),
        (dict(SLURM_LOCALID=0, SLURM_NTASKS=4), [0, 1, 2, 3]),
    ],
)
def test_ranks_share_the_cards_of_a_machine(monkeypatch, env, cards):
    monkeypatch.setattr(os, "environ", {key: str(value) for key, value in env.items()})
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert own_cards() == [f"cuda:{card}" for card in cards]
