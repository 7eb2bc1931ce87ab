"""Commands, edits and kills in one folder: what is the user's, or another input's, always stays."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from msta3d.apis import inferencer
from msta3d.cli.main import main
from msta3d.synthetic.room import generate_room

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCANS = ("a/scan.npy", "b/scan.npy", "b/SCAN.npz", "out/scan_npy.npy")
STEPS = (0.5, 0.25, 0.12, 0.08, 0.05)


@pytest.fixture(scope="module")
def models():
    models = {name: inferencer.load_model(name, device="cpu") for name in ("starter", "prompted")}
    models["starter"].passes = 1
    return models


@pytest.fixture
def run(tmp_path, monkeypatch, models, encoders, text_cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inferencer, "load_model", lambda name, *_: models[name or "starter"])
    room = generate_room(3)
    chair = room.xyz[room.fields["semantic"] == 5][0]
    values = np.c_[room.xyz - chair, room.rgb][np.abs(room.xyz - chair).max(1) < 1]
    for number, path in enumerate(map(Path, SCANS)):
        path.parent.mkdir(exist_ok=True)
        (np.save if path.suffix == ".npy" else np.savez)(path, values[number:])

    def run(line):
        more = f" --names rug,ball --views 1 --encoder {encoders['siglip']}" * line.startswith(
            "name"
        )
        result = CliRunner().invoke(main, (line + more).split())
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result

    return run


def contents():
    files = (p for p in Path("out").rglob("*") if p.is_file() and ".msta3d" not in p.parts)
    return {path: path.read_bytes() for path in files}


def killed(run, line, moves):
    """Leave the folder as it is just before the command's `moves`-th renaming."""
    replace, made = os.replace, []

    def counting(origin, target):
        made.append(target)
        if len(made) == moves:
            shutil.copytree("out", "at_the_kill")
        replace(origin, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", counting)
        run(line)
    if len(made) >= moves:
        shutil.rmtree("out")
        os.rename("at_the_kill", "out")


def draw_command(rng):
    """Return a command line, and who owns what it writes."""
    first, second = rng.choice(SCANS, 2, False, (0.5, 0.3, 0.1, 0.1))
    more = rng.choice(["", "--objects", "--masks", "--score-thr 0.6"])
    lines = dict(
        segment=f"segment {first} --out out {more}",
        find=f"find {first} --click 0 0 0 --out out {more}",
        track=f"track {first} {second} --out out {more}",
        name=f"name {first} --out out",
        superpoints=f"superpoints {first} --out out/scan.npz",
    )
    name = rng.choice(list(lines), p=(0.45, 0.15, 0.2, 0.1, 0.1))
    return lines[name], (name, first, second) if name == "track" else (name, first)


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_loses_a_byte_of_the_users_or_another_inputs_result(run, seed):
    rng, replaced = np.random.default_rng(seed), 0
    owners = dict.fromkeys(contents(), "user")
    for _ in range(30):
        before, step = contents(), rng.choice(["run", "kill", "edit", "add", "delete"], p=STEPS)
        results = sorted(before.keys() - set(map(Path, SCANS)))
        if step == "add" or (step in ("edit", "delete") and not results):
            path = Path("out", rng.choice(["scan.png", "scan.json", "changes.json", "Scan.HTML"]))
            path.write_bytes(rng.bytes(9))
            owners[path] = "user"
        elif step == "edit":  # It keeps its size.
            owners[path := rng.choice(results)] = "user"
            path.write_bytes(before[path][:-8] + rng.bytes(8))
        elif step == "delete":
            rng.choice(results).unlink()
        else:
            line, own = draw_command(rng)
            if step == "kill":
                killed(run, line, rng.integers(1, 10))
            else:
                result = run(line)
                assert not result.exit_code or "scan.npz is in the way" in result.output
            after = contents()
            changed = [path for path in before if after.get(path) != before[path]]
            assert all(owners[path] == own for path in changed), (line, changed)
            replaced += len(changed)
            for path in after.keys() - before.keys():
                owners[path] = own
    assert replaced  # A run does replace its own files.


def test_a_second_room_and_a_failed_rerun_each_leave_the_report_alone(run):
    assert not run("track a/scan.npy b/scan.npy --out out").exit_code
    report = Path("out/changes.json").read_bytes()
    other = run("track b/SCAN.npz a/scan.npy --out out").output.split()[-1]
    assert [scan["source"] for scan in json.loads(Path(other).read_text())["scans"]] == [
        "b/SCAN.npz",
        "a/scan.npy",
    ]
    Path("b/scan.npy").write_bytes(Path("b/scan.npy").read_bytes()[:999])
    assert "cut short" in run("track a/scan.npy b/scan.npy --out out").output
    assert Path("out/changes.json").read_bytes() == report


def test_a_named_result_stays_beside_a_plain_one_and_holds_no_path(run, tmp_path, encoders):
    assert not run(f"name {tmp_path}/a/scan.npy --out out").exit_code
    named = contents()
    assert "scan_npy.html" in run("segment a/scan.npy --out out").output
    assert named.items() < contents().items()
    for file in (path for path in Path("out").rglob("*") if path.is_file()):
        for folder in (tmp_path, Path(encoders["siglip"]).parent):
            assert all(
                str(folder).encode(c) not in file.read_bytes() for c in ("utf-8", "utf-32-le")
            )
    os.chdir("b")  # It holds another scan of that name.
    line = ["name", "../out/scan.npz", "--names", "bin", "--out", "again"]
    assert not CliRunner().invoke(main, line).exit_code

    with np.load("../out/scan.npz") as arrays:  # As results once were.
        paths = dict(scan=str(tmp_path / "a/scan.npy"), encoder=encoders["siglip"], key="unknown")
        np.savez("old.npz", **dict(arrays, **paths))
    assert not CliRunner().invoke(main, [line[0], "old.npz", *line[2:]]).exit_code


def test_an_option_given_twice_is_refused(run):
    result = run("find a/scan.npy --text chair --text table --out out")
    assert result.exit_code == 2 and "--text is given 2 times" in result.output
