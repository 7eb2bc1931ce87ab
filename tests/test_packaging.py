import configparser
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from msta3d.cli.main import main

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "projects/MSTA3D/msta3d"


def python(code, *options, **kwargs):
    result = subprocess.run(
        [sys.executable, *options, "-c", code], capture_output=True, text=True, **kwargs
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {".".join(p.parent.relative_to(SOURCE.parent).parts) for p in SOURCE.rglob("*.py")}
    assert set(setup["options"]["packages"].split()) == folders | {"msta3d.configs"}


@pytest.mark.parametrize("arguments", [["--help"], ["config", "msta3d_unet_1xb2-512e_scannet"]])
def test_light_commands_load_nothing_heavy(arguments):
    code = f"""
import sys
from msta3d.cli.main import main
main({arguments}, standalone_mode=False)
assert not {{"torch", "numpy", "mmengine", "mmdet3d"}} & set(sys.modules)
"""
    out = python(code).strip()
    assert Path(out).is_file() if "config" in arguments else "prepare" in out


def test_info_names_the_back_ends():
    lines = CliRunner().invoke(main, ["info"]).output.splitlines()
    assert ["cpu", "convolution", "numba"] in map(str.split, lines)
    assert ["mmdet3d", "1.4.0"] in map(str.split, lines)


def test_an_unknown_config_gets_the_nearest_names():
    result = CliRunner().invoke(main, ["config", "msta3d_unet_1xb2-512e_scanet"])
    assert result.exit_code == 1 and "msta3d_unet_1xb2-512e_scannet" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1])
def test_both_import_names_give_one_package(first):
    code = f"""
import importlib, sys
for name in [name for name in sys.modules if name.startswith("msta3d")]:
    del sys.modules[name]  # As if it were not installed.
names = ["msta3d", "projects.MSTA3D.msta3d"]
for name in names[{first}:] + names[:{first}]:
    importlib.import_module(name + ".plugin")
from mmdet3d.registry import MODELS
from projects.MSTA3D.msta3d.models.msta3d.box_regularizer import BoxRegularizer
from projects.MSTA3D.msta3d.apis import configs
import msta3d.apis.configs
assert MODELS.get("BoxRegularizer") is BoxRegularizer
assert configs is msta3d.apis.configs and configs.__spec__.name == "msta3d.apis.configs"
"""
    python(code, cwd=ROOT)


@pytest.mark.slow
def test_the_wheel_is_whole_and_runs_where_it_cannot_write(tmp_path):
    pytest.importorskip("setuptools", minversion="64")  # What pip would fetch to build with.
    copy, site = tmp_path / "copy", tmp_path / "site"
    for folder in ("projects", "configs"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    expected = {
        f"{top}/{path.relative_to(copy / folder).as_posix()}"
        for top, folder in (("msta3d", "projects/MSTA3D/msta3d"), ("msta3d/configs", "configs"))
        for path in (copy / folder).rglob("*.*")
    }
    python("from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=copy)
    with zipfile.ZipFile(next(copy.glob("dist/*-py3-none-any.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("msta3d/")} == expected
        assert any(name.endswith("/msta3d.pth") for name in wheel.namelist())
        wheel.extractall(site)

    # Files stand where numba would make its cache folders; that stops root too.
    blocked = site / "msta3d/kernels/__pycache__"
    blocked.touch()
    env = dict(
        PYTHONPATH=str(site), HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR=""
    )
    code = """
import torch
from msta3d.apis.configs import config_path
from msta3d.kernels.pooling import mean_rows
print(mean_rows(torch.tensor([[1.0], [2.0]]), torch.tensor([0, 0]), 1).item())
print(config_path("msta3d_unet_1xb2-512e_scannet"))
"""
    mean, config = python(code, cwd=tmp_path, env=os.environ | env).splitlines()
    assert mean == "1.5" and Path(config).is_relative_to(site)

    # Where it could write, it still leaves nothing in the install that pip would not remove.
    blocked.unlink()
    env.update(HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path / "cache"))
    python(code, cwd=tmp_path, env=os.environ | env)
    assert list(tmp_path.rglob("*.nbi")) and not list(site.rglob("*.nbi"))
