import os

import pytest
from click.testing import CliRunner

from msta3d.cli.main import main


@pytest.mark.parametrize(
    ("given", "spins"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_idle_threads_soon_sleep_unless_the_user_chose(monkeypatch, given, spins):
    monkeypatch.setattr(os, "environ", dict(given))
    assert CliRunner().invoke(main, ["config"]).exit_code == 0
    assert os.environ.get("GOMP_SPINCOUNT") == spins


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("Pointnet2_1xb16-quick_synthetic_cls", "such as pointnet2_1xb16-quick_synthetic-cls, "),
        ("minkunet", "such as msta3d_stock-minkunet_1xb2-512e_scannet\n"),
        ("zzz", "lists the shipped ones\n"),
    ],
)
def test_an_unknown_config_gets_a_few_close_names(name, ending):
    result = CliRunner().invoke(main, ["config", name])
    assert result.exit_code == 1 and ending in result.output and len(result.output) < 300
