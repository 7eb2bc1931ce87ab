import json

import numpy as np
import pytest
from click.testing import CliRunner

from msta3d.cli.main import main


@pytest.fixture
def run(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, out="out"):
        line = ["segment", *arguments]
        for option, value in (("--checkpoint", str(fitted[1])), ("--out", out)):
            line += [option, value] * (option not in line)
        result = CliRunner().invoke(main, line)
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result

    return run


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        (np.save if path.suffix == ".npy" else np.savetxt)(file, values)


def counts(folder):
    """The number of points in each result."""
    return {path.stem: json.loads(path.read_text())["points"] for path in folder.glob("*.json")}


def test_a_linked_folder_is_searched_once(run, known_room, tmp_path):
    save(tmp_path / "elsewhere/room.npy", known_room)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "in")
    result = run("in", "--columns", "x y z, r g b")
    assert result.exit_code == 0 and result.output.count("room.html") == 1
    assert counts(tmp_path / "out") == {"room": len(known_room)}


def test_it_goes_on_past_bad_files_and_then_fails(run, inferencer, known_room, tmp_path):
    save(tmp_path / "in/room [red].npy", known_room)
    save(tmp_path / "in/deep/mm.npy", known_room * (0.3, 0.3, 0.3, 1, 1, 1))
    (tmp_path / "in/cut.ply").write_text("ply\n")
    (tmp_path / "in/README.txt").write_text("Not a scan.")
    (tmp_path / "empty").mkdir()
    (tmp_path / "plan.dwg").write_text("x")
    result = run("plan.dwg", "absent.las", "empty", "in", "--masks", "--objects", "--png")
    errors = [line for line in result.output.splitlines() if line.startswith("Error")]
    assert result.exit_code == 1 and len(errors) == 5
    for name, cause in [
        ("plan.dwg", ".ply"),
        ("absent.las", "no such"),
        ("empty", "no scan"),
        ("cut.ply", ""),
        ("mm.npy", "--unit 3.3"),
    ]:
        assert sum(line.count(name) == 1 and cause in line for line in errors) == 1
    endings = ".npz", ".json", ".ply", ".html", ".png", "_objects", "_plans"
    files = {"inventory_incomplete.csv", *(f"room [red]{ending}" for ending in endings)}
    assert {p.name for p in tmp_path.glob("out/[!.]*")} == files
    (expected,) = inferencer(known_room)["predictions"]
    saved = np.load(tmp_path / "out/room [red].npz")
    np.testing.assert_array_equal(saved["instance"], expected.instance)
    assert "mask_indices" in saved and f"room [red].npy: {len(expected)} objects" in result.output
    assert f"Storey 0: {saved['floor_area'][0]:.1f} square metres of floor, " in result.output
    first = ["0", expected.classes[expected.label[0]], f"{expected.score[0]:.2f}"]
    assert first in [line.split()[:3] for line in result.output.splitlines()]
    save(tmp_path / "in/deep/mm.npy", known_room * (1000, 1000, 1000, 1, 1, 1))
    assert run("in/deep", "--unit", "mm", "--up", "-z", "--score-thr", "1").exit_code == 0
    report = json.loads((tmp_path / "out/mm.json").read_text())
    assert (report["unit"], report["up"]) == (0.001, [0, 0, -1])
    assert [o for o in report["objects"] if o["score"] < 1] == []  # A mask score can pass 1.


def test_no_scan_replaces_the_results_of_another(run, known_room, tmp_path):
    names = ["a/room.npy", "b/room.npy", "b/room.txt", "c/ROOM.npy", "d/room.npy"]
    for size, name in enumerate(names, 50):
        save(tmp_path / name, known_room[:size])
    assert run("a", "b", "a/room.npy").exit_code == run("c", "d").exit_code == 0
    first = counts(tmp_path / "out")
    assert sorted(first.values()) == [50, 51, 52, 53, 54] and first["room"] == 50
    assert len({stem.lower() for stem in first}) == 5
    save(tmp_path / "b/room.npy", known_room[:99])
    assert run("b/room.npy").exit_code == 0
    assert counts(tmp_path / "out") == first | {"room_npy": 99}


def test_results_beside_their_scans_replace_no_file_and_are_not_read(run, known_room, tmp_path):
    np.savez(tmp_path / "room.npz", xyz=known_room[:50, :3])
    save(tmp_path / "hall.npy", known_room[:60])
    (tmp_path / "hall.html").write_text("Mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        assert run(".", "--objects", out=".").exit_code == 0
        assert counts(tmp_path) == {"room_npz": 50, "hall_npy": 60}
    assert before == {path: path.read_bytes() for path in before}


def test_a_scan_saved_under_the_name_of_an_old_result_is_read_and_kept(run, known_room, tmp_path):
    save(tmp_path / "room.npy", known_room[:50])
    assert run(".", out=".").exit_code == 0
    np.savez(tmp_path / "room.npz", xyz=known_room[:60, :3])
    assert run(".", out=".").exit_code == 0
    np.testing.assert_array_equal(np.load(tmp_path / "room.npz")["xyz"], known_room[:60, :3])
    assert counts(tmp_path) == {"room": 50, "room_npy": 50, "room_npz": 60}


def test_a_rerun_removes_the_files_that_it_is_not_asked_for(run, known_room, tmp_path):
    save(tmp_path / "~old copy.npy", known_room)  # No user has that name.
    assert run("~old copy.npy", "--objects", "--png").exit_code == 0
    assert run("~old copy.npy").exit_code == 0
    assert {p.suffix for p in tmp_path.glob("out/~*")} == {".npz", ".json", ".ply", ".html"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--unit", "furlong"], "--unit furlong"),
        (["--up", "north"], "--up north"),
        (["--checkpoint", "room.npy"], "room.npy: it is damaged"),
        (["--config", "room.npy"], "room.npy: "),
        (["--out", "room.npy/out"], "not a folder"),
    ],
)
def test_a_bad_option_gets_one_line_and_no_output(run, known_room, tmp_path, arguments, message):
    save(tmp_path / "room.npy", known_room[:50])
    result = run("room.npy", *arguments)
    (line,) = result.output.splitlines()
    assert result.exit_code == 1 and message in line
    assert [path.name for path in tmp_path.iterdir()] == ["room.npy"]
