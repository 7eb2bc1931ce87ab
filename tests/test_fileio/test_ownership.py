import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from msta3d.fileio.ownership import RECORDS, InTheWayError, Slot

WRITER = """
import os, sys, time
from pathlib import Path
from msta3d.fileio.ownership import InTheWayError, Slot

folder, slot, owner, text, moves = sys.argv[1:]
replace, left = os.replace, [int(moves)]

def dying(*paths):
    left[0] -= 1
    if not left[0]:
        os._exit(9)
    time.sleep(0.01)
    replace(*paths)

os.replace = dying
try:
    fill = lambda new: [(new / name).write_text(text) for name in "ab"]
    Slot(Path(folder), slot).write(owner, "ab", fill)
except InTheWayError:
    sys.exit(3)
"""


def start(folder, owner, text, slot="s", moves=-1):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, slot, owner, text, str(moves)])


def write(folder, owner, **files):
    Slot(folder, "s").write(
        owner, files, lambda new: [(new / name).write_text(text) for name, text in files.items()]
    )


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_only_the_owner_replaces_files_also_in_a_copy(tmp_path):
    write(first := tmp_path / "first", "me", a="1", b="1")
    shutil.copytree(first, copy := tmp_path / "copy", copy_function=shutil.copy)
    with pytest.raises(InTheWayError, match="a is in the way"):
        write(copy, "you", c="2")
    write(copy, "me", a="2", c="2")
    assert contents(copy) == dict(a="2", c="2")
    for name in "ac":
        (copy / name).unlink()
    write(copy, "you", a="3")
    with pytest.raises(InTheWayError):
        write(copy, "me", a="4")


@pytest.mark.parametrize("name", "abc")
def test_an_edit_of_the_same_size_and_date_keeps_the_whole_slot(tmp_path, name):
    write(tmp_path, "me", a="1", b="1")
    before = (tmp_path / "a").stat()
    (tmp_path / name).write_text("7")
    os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InTheWayError, match=f"{name} is in the way"):
        write(tmp_path, "me", a="2", c="2")
    assert contents(tmp_path) == dict(a="1", b="1") | {name: "7"}


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    def fill(new):
        (new / "a").write_text("ours")
        (tmp_path / "a").write_text("theirs")

    with pytest.raises(InTheWayError):
        Slot(tmp_path, "s").write("me", "a", fill)
    assert contents(tmp_path) == dict(a="theirs")


def test_a_record_from_a_stranger_removes_nothing_outside_its_folder(tmp_path):
    write(folder := tmp_path / "shared", "me", a="1")
    (folder / "a").rename(tmp_path / "a")
    record = json.loads((file := folder / RECORDS / "s/record.json").read_text())
    file.write_text(json.dumps(record | dict(files={"../a": record["files"]["a"]})))
    write(folder, "me", b="2")
    assert (tmp_path / "a").read_text() == "1"


def test_a_kill_at_any_move_mixes_no_files_and_the_next_run_cleans_up(tmp_path):
    codes = []
    for moves in range(1, 8):
        write(folder := tmp_path / str(moves), "me", a="old", b="old")
        codes.append(start(folder, "me", "new", moves=moves).wait())
        assert len(set(contents(folder).values())) <= 1
        write(folder, "me", a="last", b="last")
        assert contents(folder) == dict(a="last", b="last") and not list(folder.rglob("*partial*"))
    assert codes == [9] * 6 + [0]


@pytest.mark.parametrize("slots", ["ssss", "stuv"])
def test_of_several_runs_at_once_one_wins_and_the_others_are_told(tmp_path, slots):
    runs = [start(tmp_path, str(i), str(i), slot) for i, slot in enumerate(slots)]
    codes = [run.wait() for run in runs]
    assert sorted(codes) == [0, 3, 3, 3]
    assert contents(tmp_path) == dict.fromkeys("ab", str(codes.index(0)))


def test_kept_files_stay_and_remain_ours_only_if_unchanged(tmp_path):
    write(tmp_path, "me", a="1", b="1", c="1")
    (tmp_path / "b").write_text("7")
    (tmp_path / "d").write_text("7")
    slot = Slot(tmp_path, "s")
    slot.write("me", "c", lambda new: (new / "c").write_text("2"), keep=["a", "b", "d"])
    assert not slot.clear("me") and contents(tmp_path) == dict(a="1", b="7", c="2", d="7")
    (tmp_path / "b").unlink()
    assert slot.clear("me") and contents(tmp_path) == dict(d="7")


def test_a_folder_may_lie_on_another_disk(tmp_path, monkeypatch):
    def within_a_disk(origin, target, replace=os.replace):
        if (Path(origin).parent == tmp_path) != (Path(target).parent == tmp_path):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(origin, target)

    monkeypatch.setattr(os, "replace", within_a_disk)
    write(tmp_path, "me", a="1", b="1")
    write(tmp_path, "me", a="2")
    assert contents(tmp_path) == dict(a="2")
