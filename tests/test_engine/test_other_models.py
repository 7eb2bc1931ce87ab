"""The runner with a model that is not MSTA3D."""

import pytest
import torch

from msta3d.fileio.checkpoint import read_checkpoint, write_safetensors
from msta3d.structures.errors import InputError


def started(runner):
    assert runner.train_loop.max_epochs
    runner.load_or_resume()
    return runner.model.head.weight.cpu()


@pytest.fixture
def checkpoint(line_runner, tmp_path):
    line_runner(tmp_path / "first").train()
    return str(tmp_path / "first/epoch_3.pth")


def test_a_dataset_needs_no_classes(line_runner, tmp_path):
    line_runner(tmp_path, classes=()).train()
    assert read_checkpoint(tmp_path / "epoch_3.pth")["meta"]["msta3d"]["classes"] == []


def test_fine_tuning_keeps_the_rows_of_known_classes(line_runner, checkpoint, tmp_path):
    pytest.importorskip("safetensors")
    saved, classes = read_checkpoint(checkpoint), ("b", "new", "a")
    write_safetensors(small := tmp_path / "small.safetensors", saved)
    fresh = started(line_runner(tmp_path, classes=classes))
    tuned = started(line_runner(tmp_path, classes=classes, finetune_from=str(small)))
    a, b = saved["state_dict"]["head.weight"]
    assert tuned.equal(torch.stack([b, fresh[1], a]))
    with pytest.raises(InputError, match="no run to resume"):
        started(line_runner(tmp_path, resume=True, load_from=str(small)))


def test_only_an_open_vocabulary_loads_for_other_classes(line_runner, checkpoint, tmp_path):
    runner = line_runner(tmp_path, classes=("x", "y"), load_from=checkpoint)
    with pytest.raises(InputError, match="knows the classes"):
        started(runner)
    runner.model.open_vocabulary = True
    with pytest.raises(InputError, match="knows the classes"):
        started(runner)
    runner.train_dataloader.dataset.gives_names = True
    assert started(runner).equal(read_checkpoint(checkpoint)["state_dict"]["head.weight"])


@pytest.mark.parametrize(
    ("weights", "named"),
    [
        ({"head.weight": (2, 2)}, "head.bias is missing"),
        ({"head.weight": (2, 2), "head.bias": (2,), "spare": (1,)}, "spare is not in the model"),
        ({"head.weight": (2, 5), "head.bias": (2,)}, "size mismatch for head.weight"),
    ],
)
def test_weights_that_do_not_fit_are_named(line_runner, tmp_path, weights, named):
    torch.save({name: torch.ones(shape) for name, shape in weights.items()}, tmp_path / "bad.pth")
    with pytest.raises(InputError, match=rf"bad\.pth: .*{named}"):
        started(line_runner(tmp_path, load_from=str(tmp_path / "bad.pth")))


@pytest.mark.parametrize("version", ["0.12.0rc1", "1.0.0"])
def test_an_untested_mmengine_is_refused(line_runner, tmp_path, monkeypatch, version):
    monkeypatch.setattr("mmengine.__version__", version)
    with pytest.raises(InputError, match=rf"mmengine {version} is too new"):
        line_runner(tmp_path)
