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
