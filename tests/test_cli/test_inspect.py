import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from msta3d.cli.main import main


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "a.txt").write_text("0 0 1 10 20 30 7\nnan nan nan 10 20 30 2\n2 3 5 40 50 60 7\n")
    return str(tmp_path / "a.txt")


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *arguments])


def test_json(scan):
    assert json.loads(inspect(scan, "--json", "--columns", "x,y,z,r,g,b,label").output) == {
        "file": scan,
        "points": 3,
        "finite_points": 2,
        "hidden_points": 0,
        "faces": 0,
        "min": [0, 0, 1],
        "max": [2, 3, 5],
        "size": [2, 3, 4],
        "colour": True,
        "mean_colour": [20, 30, 40],
        "colour_from": "colour",
        "fields": {"label": {"type": "int64", "min": 2, "max": 7}},
    }


def test_text(scan):
    lines = inspect(scan, "--columns", "x y z _ _ _ label").output.splitlines()
    lines = {" ".join(line.split()) for line in lines}
    assert {"points 3", "colour no", "size 2.0 3.0 4.0", "field label (int64, 2 to 7)"} <= lines


def test_hidden_points_and_an_intensity_are_reported(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,Intensity,Withheld\n0,0,0,5,0\n1,2,3,9,0\n9,9,9,7,1\n")
    report = json.loads(inspect(str(tmp_path / "a.csv"), "--json").output)
    assert (report["hidden_points"], report["size"]) == (1, [1, 2, 3])
    assert (report["colour"], report["colour_from"]) == (False, "Intensity")


def test_json_stays_valid_without_a_finite_point(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,score,name\nnan,nan,nan,inf,desk\n")
    output = inspect(str(tmp_path / "a.csv"), "--json").output
    assert json.loads(output, parse_constant=pytest.fail)["size"] is None


def test_bad_input_gets_one_line(scan):
    result = inspect(scan, "--columns", "x,y,z")
    assert (result.exit_code, result.output) == (
        1,
        f"Error: {scan}: 3 column names for 7 columns\n",
    )


def test_no_reader_loads_the_heavy_libraries(scan):
    code = """
import importlib, pkgutil, sys
from msta3d.cli.main import main
from msta3d.fileio import readers
main(["inspect", sys.argv[1]], standalone_mode=False)
for module in pkgutil.iter_modules(readers.__path__, "msta3d.fileio.readers."):
    importlib.import_module(module.name)
assert not {"torch", "mmengine", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, scan], check=True)
