import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from msta3d.apis.configs import config_path
from msta3d.fileio.checkpoint import description, read_checkpoint

TOOLS = Path(__file__).parents[2] / "tools"


def test_exporting_keeps_the_model_and_refuses_a_config_of_other_settings(
    tmp_path, monkeypatch, capsys
):
    config, out = config_path("msta3d-plus_pyramid_1xb1-starter_varied"), tmp_path / "out"

    def export(checkpoint):
        monkeypatch.setattr(sys, "argv", ["", str(config), str(checkpoint), str(out)])
        runpy.run_path(str(TOOLS / "export_weights.py"), run_name="__main__")

    export("starter")
    saved, exported = read_checkpoint("starter"), read_checkpoint(out)
    assert description(exported) == description(saved)
    torch.testing.assert_close(exported["state_dict"], saved["state_dict"], atol=0, rtol=0)

    description(saved)["config"]["model"]["backbone"]["voxel_size"] = 0.04
    torch.save(saved, tmp_path / "finer.pth")
    with pytest.raises(SystemExit):
        export(tmp_path / "finer.pth")
    assert "voxel_size=0.04 (here 0.08)" in capsys.readouterr().err
    assert description(read_checkpoint(out)) == description(exported)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs bash")
@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ("a=1 --resume", "--cfg-options model.backbone.bfloat16=True a=1 --resume"),
        ("--cfg-options a=1", "--cfg-options a=1"),
        ("--work-dir other", None),
    ],
)
def test_retraining_passes_settings_on_and_exports_no_other_run(tmp_path, arguments, ending):
    script = shutil.copy(TOOLS / "train_starter.sh", tmp_path)
    programs = ("install", "msta3d", "mim", "python", "cat")
    (tmp_path / "install.sh").write_text("".join(f'{p}() {{ echo {p} "$@"; }}\n' for p in programs))
    run = subprocess.run(["bash", script, *arguments.split()], capture_output=True, text=True)
    if ending:
        assert run.stdout.splitlines()[1].endswith(ending)
    else:
        assert run.returncode == 2 and not run.stdout
