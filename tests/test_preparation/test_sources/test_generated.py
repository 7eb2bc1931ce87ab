"""Generated shapes and views, and what a second run does to their folder."""

import json
import shutil
from types import SimpleNamespace

import pytest

KINDS = dict(
    shapes=dict(
        command=("generate-shapes", "--shapes=1"),
        file="classes/chair/val/chair_val_00000.npy",
        count=3 * 13 + 4,
        marks=("classes/generated.json", "parts/generated.json"),
        settings=dict(train=1, val=1, test=1),
    ),
    views=dict(
        command=("generate-views", "--views=2", "--val-views=0", "--test-views=0"),
        file="labels/train/00000_1.png",
        count=4,
        marks=("views.json",),
        settings=dict(views=dict(train=2, val=0, test=0)),
    ),
)


@pytest.fixture(params=KINDS)
def kind(request):
    return SimpleNamespace(**KINDS[request.param])


@pytest.fixture(params=["now", "by the first release"])
def written(request, run, kind, out):
    run(*kind.command, out.root)
    if request.param != "now":
        shutil.rmtree(out.root / ".msta3d")
        for mark in kind.marks:
            (out.root / mark).write_text(
                json.dumps(dict(format_version=1, seed=0, **kind.settings))
            )
    return out.root


def test_a_rerun_replaces_its_own_files_and_keeps_added_ones(
    run, kind, written, checksums, tmp_path
):
    (mine := (written / kind.file).with_name("mine.txt")).write_text("mine")
    run(*kind.command, written, "--seed=1")
    run(*kind.command, tmp_path / "fresh", "--seed=1")
    assert mine.read_text() == "mine"
    mine.unlink()
    assert checksums(written) == checksums(tmp_path / "fresh")
    assert len(set(checksums(written).values())) == kind.count


def test_an_edit_stops_the_rerun(run, kind, written, checksums):
    (written / kind.file).write_bytes(b"edit" + (written / kind.file).read_bytes()[4:])
    before = checksums(written)
    assert f"{kind.file} is in the way" in run(*kind.command, written, "--seed=1", code=1)
    assert checksums(written) == before


def test_other_data_is_not_mixed_with(run, kind, out, checksums):
    (mine := (out.root / kind.file).with_name("mine.txt")).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "is in the way" in run(*kind.command, out.root, code=1)
    assert list(checksums(out.root)) == [mine.relative_to(out.root)]
