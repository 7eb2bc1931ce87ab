from types import SimpleNamespace

import pytest
import torch
from mmengine.device import get_device
from mmengine.registry import RUNNERS

from msta3d.engine import device
from msta3d.structures.errors import InputError


@pytest.fixture
def mac(monkeypatch):
    """mmengine's choice on a Mac."""
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "mps")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def build(tiny_config, tmp_path, quick_start):
    settings = dict(work_dir=str(tmp_path), log_level="ERROR", visualizer=None)
    return lambda **overrides: RUNNERS.build(tiny_config(**settings, **overrides))


def test_a_mac_uses_the_cpu(mac, build):
    assert next(build().model.parameters()).is_cpu and get_device() == "cpu"


def test_ranks_on_a_mac_talk_over_gloo(mac, monkeypatch):
    started = []
    monkeypatch.setattr(torch.distributed, "init_process_group", started.append)
    runner = SimpleNamespace(launcher="pytorch", distributed=True)
    device.set_up_device(lambda *_: None, runner, {})
    assert started == ["gloo"]
    with pytest.raises(InputError, match="cannot share mps"):
        device.set_up_device(lambda *_: None, runner, dict(device="mps"))


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="there it would work")
@pytest.mark.parametrize(
    ("asked", "message"), [("mps", "^device mps: "), ("cuda:1", "CUDA_VISIBLE_DEVICES")]
)
def test_a_device_that_is_asked_for_is_used_or_refused(mac, build, asked, message):
    with pytest.raises(InputError, match=message):
        build(**{"env_cfg.device": asked})
