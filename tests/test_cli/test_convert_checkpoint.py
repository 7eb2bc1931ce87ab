import os

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from msta3d.cli.main import main
from msta3d.fileio.authors_checkpoint import convert_weights
from msta3d.fileio.checkpoint import description, read_checkpoint


@pytest.fixture
def state(golden_file):
    with np.load(golden_file) as arrays:
        return {k[6:]: torch.from_numpy(arrays[k]) for k in arrays if k.startswith("state.")}


@pytest.fixture
def convert(tmp_path):
    def run(saved, *options, out="ours.pth", **save_options):
        torch.save(saved, tmp_path / "theirs.pth", **save_options)
        arguments = [str(tmp_path / "theirs.pth"), str(tmp_path / out), *options]
        result = CliRunner().invoke(main, ["convert-checkpoint", *arguments])
        return read_checkpoint(tmp_path / out) if result.exit_code == 0 else result.output

    return run


def as_spconv1(kernel):
    """spconv 1 stores (k, k, k, in, out), and a 1x1x1 kernel in the same memory order."""
    if kernel.ndim != 5:
        return kernel
    moved = kernel.permute(1, 2, 3, 4, 0)
    return kernel.reshape(moved.shape) if kernel.shape[1] == 1 else moved


def test_both_kernel_layouts_give_the_same_weights(convert, state):
    first = convert(dict(model=state, meta=dict(epoch=3)))["state_dict"]
    older = {f"module.{name}": as_spconv1(value) for name, value in state.items()}
    second = convert(dict(model=older), _use_new_zipfile_serialization=False)["state_dict"]
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert "decoder.queries" in first


def test_a_kernel_that_fits_both_layouts_follows_the_others_or_is_refused(convert):
    cube = {"input_conv.0.weight": torch.randn(3, 3, 3, 3, 3)}
    assert "kernels" in convert(cube)
    both = cube | {"unet.conv.2.weight": torch.randn(6, 2, 2, 2, 3)}
    older = {name: as_spconv1(value) for name, value in both.items()}
    torch.testing.assert_close(convert_weights(both), convert_weights(older))


def test_another_model_gives_its_backbone(convert, state):
    other = {k: v for k, v in state.items() if "x_mask_box" not in k} | {
        "linear.weight": torch.ones(3)
    }
    weights = convert(dict(model=other))["state_dict"]
    assert set(weights) == {name for name in convert_weights(state) if name.startswith("backbone.")}


def test_the_released_class_counts_bring_their_names_and_config(convert, state):
    state["decoder.out_cls.2.bias"] = torch.zeros(199)
    about = description(convert(dict(model=state)))
    assert len(about["classes"]) == about["config"]["model"]["decoder"]["num_classes"] == 198
    assert "has 198 classes" in convert(state, "--config", "msta3d_unet_1xb2-512e_scannet")


def test_no_pickled_code_runs(convert, state, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    message = convert(dict(model=state, meta=Payload()))
    assert "theirs.pth" in message and "code" in message and len(message.splitlines()) == 1
    assert os.listdir(tmp_path) == ["theirs.pth"]


def test_bad_input_gets_one_line(convert, state):
    assert "no sparse U-Net" in convert(dict(model={"fc.weight": torch.ones(2)}))
    assert "decoder.extra" in convert(state | {"decoder.extra": torch.ones(2)})
    assert "is the input" in convert(state, out="theirs.pth")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (dict(model=torch.ones(3)), "no sparse U-Net"),
        (dict(model="unet"), "no sparse U-Net"),
        ({0: torch.ones(3)}, "no sparse U-Net"),
        (dict(meta=None), "no checkpoint"),
        (dict(meta=dict(msta3d=dict(format_version=1))), "already"),
    ],
)
def test_other_files_get_one_line(convert, saved, cause):
    (line,) = convert(saved).splitlines()
    assert "theirs.pth" in line and cause in line
