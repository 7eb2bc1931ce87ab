import json
import math
import re
import shutil

import pytest
from click.testing import CliRunner

from msta3d.cli.main import main


@pytest.fixture
def fold(tmp_path):
    """Write a work dir with a training log and a test result; return the result's path."""

    def write(name, stamp="20250102_030405", **metrics):
        log = tmp_path / name / "20250101_000000" / "vis_data" / "20250101_000000.json"
        file = tmp_path / name / stamp / f"{stamp}.json"
        for path in log, file:
            path.parent.mkdir(parents=True, exist_ok=True)
        log.write_text('{"AP": 0.99, "step": 1}\n')
        time = len(list(tmp_path.rglob("*")))
        file.write_text(json.dumps(dict(metrics, data_time=0.1, time=time)))
        return file

    return write


def run(*paths):
    return CliRunner().invoke(main, ["average-folds", *map(str, paths)])


def row(output, metric):
    return re.search(rf"^\| {re.escape(metric)} (.*)", output, re.M)[1].replace("|", "").split()


def assert_refused(result, *parts):
    assert result.exit_code == 1
    assert len(result.output.splitlines()) == 1
    assert all(str(part) in result.output for part in parts), result.output


def test_averages_six_folds_given_as_files_or_folders(fold):
    files = [fold(f"area [{i}]", AP=i / 10, mCov=0.5) for i in range(1, 7)]
    result = run(files[0], files[1].parent, *(file.parents[1] for file in files[2:]))
    assert result.exit_code == 0
    assert row(result.output, "AP") == [f"0.{i}000" for i in range(1, 7)] + ["0.3500"]
    assert row(result.output, "mCov")[-1] == "0.5000"
    assert all(str(file) in result.output for file in files)
    assert "time " not in result.output and "not six" not in result.output


def test_says_when_not_six_and_skips_undefined_values(fold):
    values = [math.nan, 0.2, 0.4]
    output = run(*(fold(f"a{i}", **{"AP/[b]": v}) for i, v in enumerate(values))).output
    assert row(output, "AP/[b]") == ["-", "0.2000", "0.4000", "0.3000"]
    assert "averages 3, not six" in output and "left out of the mean" in output


def test_refuses_a_repeat_under_another_name(fold, tmp_path):
    file = fold("a", AP=0.1, mPrec=math.nan)
    assert_refused(run(file, tmp_path / "a" / ".." / "a"), "repeats", file)
    assert_refused(run(file, shutil.copy(file, tmp_path / "copy.json")), "repeats", "copy.json")
    file.write_text('{"AP": 0.1}')
    assert_refused(run(file, file), "repeats")


def test_refuses_different_metrics(fold):
    first, second = fold("a", AP=0.1), fold("b", AP=0.1, mCov=0.2)
    assert_refused(run(first, second), first, second, "mCov")


def test_refuses_a_folder_with_no_result_or_several(fold, tmp_path):
    fold("a", AP=0.1)
    newest = fold("a", "20250103_000000", AP=0.2)
    assert_refused(run(tmp_path / "a"), "2 test results", newest)
    assert_refused(run(tmp_path), "no result")
    assert_refused(run(tmp_path / "absent"), "absent")


@pytest.mark.parametrize(
    "content",
    [b"", b"\x80\x02}", b"[1]", b'{"AP": "high"}', b'{"a": 1}\n{"a": 2}', b'{"time": 1}'],
)
def test_refuses_other_files(content, tmp_path):
    (tmp_path / "other.json").write_bytes(content)
    assert_refused(run(tmp_path / "other.json"), "other.json")


def test_refuses_a_large_file_unread(tmp_path):
    with (tmp_path / "epoch_1.pth").open("wb") as file:
        file.truncate(11_000_000)
    assert_refused(run(tmp_path / "epoch_1.pth"), "over 10 MB")
