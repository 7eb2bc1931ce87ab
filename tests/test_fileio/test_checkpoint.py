"""Checkpoints as safetensors files. test_engine/test_runner.py covers those of `torch.save`."""

import pytest
import torch

from msta3d.fileio import checkpoint
from msta3d.fileio.checkpoint import describe, description, read_checkpoint, write_safetensors
from msta3d.structures.errors import InputError

safetensors = pytest.importorskip("safetensors.torch")


@pytest.fixture
def saved():
    torch.manual_seed(0)
    kernel = torch.randn(5, 4).T
    weights = dict(kernel=kernel, tied=kernel, huge=kernel * 1e6, variance=torch.rand(4) * 1e-9)
    about = describe(("chair", "Tür"), dict(model=dict(type="MSTA3D")))
    return dict(meta=dict(msta3d=about), state_dict=weights | dict(count=torch.tensor(70_001)))


@pytest.mark.parametrize("half", [False, True])
def test_a_round_trip_rounds_only_what_float16_holds(saved, tmp_path, half):
    write_safetensors(tmp_path / "model.SafeTensors", saved, half, licence="Apache-2.0")
    read, wanted = read_checkpoint(tmp_path / "model.SafeTensors"), saved["state_dict"]
    if half:
        wanted = wanted | dict.fromkeys(["kernel", "tied"], wanted["kernel"].half().float())
    torch.testing.assert_close(read["state_dict"], wanted, rtol=0, atol=0)
    assert description(read) == description(saved) | dict(licence="Apache-2.0")


def test_a_name_stands_for_shipped_weights_unless_it_is_a_file(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "shipped_weights", lambda name: tmp_path / "weights" / name)
    write_safetensors("weights/starter", saved, origin="shipped")
    assert description(read_checkpoint("starter"))["origin"] == "shipped"
    write_safetensors("starter", saved, origin="own")
    assert description(read_checkpoint("starter"))["origin"] == "own"
    with pytest.raises(FileNotFoundError, match="'other'"):
        read_checkpoint("other")


@pytest.mark.parametrize(
    ("about", "cut", "cause"),
    [
        ('{"format_version": 2}', None, "format version 2"),
        ("[1]", None, "it is no checkpoint"),
        ("{", None, "it is damaged"),
        ("{}", -3, "it is damaged"),
    ],
)
def test_damaged_and_newer_files_are_refused(tmp_path, about, cut, cause):
    content = safetensors.save(dict(weight=torch.ones(3)), dict(msta3d=about))
    (tmp_path / "bad.safetensors").write_bytes(content[:cut])
    with pytest.raises(InputError, match=rf"bad\.safetensors: {cause}"):
        read_checkpoint(tmp_path / "bad.safetensors")
