"""The config of a prepared folder, under a checkpoint of another network.

`stored/finetuned-v1*` are from the release with the first starter: the config that it wrote for
`prepared-v1`, a narrow model after 62 of that config's 64 epochs, and what that model computed.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d import load_model
from msta3d.cli.main import main
from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.fileio.results import read_segmentation
from msta3d.fileio.stored_network import with_stored_network
from msta3d.structures.errors import InputError

STORED = Path(__file__).parents[1] / "stored"
OLD = STORED / "finetuned-v1.pth"


@pytest.fixture
def file(tmp_path, plugin):
    folder = shutil.copytree(STORED / "prepared-v1", tmp_path / "data")
    return shutil.copy(STORED / "finetuned-v1-config.txt", folder / "config.py")


@pytest.fixture
def config(file, tmp_path, quick_start):
    def load(work="work", **overrides):
        cfg = Config.fromfile(file)
        cfg.merge_from_dict(dict(overrides, work_dir=str(tmp_path / work), log_level="ERROR"))
        cfg.visualizer.vis_backends = []
        return cfg

    return load


def edited(tmp_path, **changes):
    """Return a copy of the old checkpoint with other settings in its config."""
    saved = read_checkpoint(OLD)
    cfg = Config(description(saved)["config"])
    cfg.merge_from_dict(changes)
    description(saved)["config"] = cfg.to_dict()
    torch.save(saved, tmp_path / "edited.pth")
    return tmp_path / "edited.pth"


def test_it_is_tested_as_it_was(config):
    runner = RUNNERS.build(config(load_from=str(OLD)))
    assert runner.test()["AP"] == 1
    with torch.no_grad():
        (sample,) = runner.model.test_step(next(iter(runner.test_dataloader)))
    with np.load(STORED / "finetuned-results.npz") as expected:
        scores = sample.pred_instances_3d.scores_3d.cpu()
        np.testing.assert_allclose(scores, expected["scores"], atol=1e-3)


def test_it_is_tested_in_turned_views(config):
    cfg = config(load_from=str(OLD))
    cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
    cfg.model = dict(cfg.tta_model, module=cfg.model)
    assert RUNNERS.build(cfg).test()["AP25"] == 1


def test_it_segments_under_that_config_as_under_its_own(file, tmp_path):
    def segment(out, *options):
        scan = np.fromfile(STORED / "prepared-v1/points/room.bin", "<f4").reshape(-1, 6)
        np.save(tmp_path / "room.npy", scan)
        line = ["segment", tmp_path / "room.npy", "--checkpoint", OLD, "--out", tmp_path / out]
        line += ["--unit=m", "--up=z", "--score-thr=0", *options]
        result = CliRunner().invoke(main, list(map(str, line)))
        assert result.exit_code == 0, result.output
        return read_segmentation(tmp_path / out / "room.npz")

    own, given = segment("own"), segment("given", "--config", file)
    assert len(own) and np.array_equal(own.instance, given.instance)
    np.testing.assert_array_equal(own.score, given.score)


def test_its_run_resumes_and_the_next_checkpoint_fits_too(config, tmp_path):
    (tmp_path / "work").mkdir()
    shutil.copy(OLD, tmp_path / "work/epoch_62.pth")
    runner = RUNNERS.build(config(resume=True))
    runner.train()
    assert {state["step"].item() for state in runner.optim_wrapper.optimizer.state.values()} == {64}
    later = RUNNERS.build(config("other", load_from=str(tmp_path / "work/epoch_64.pth")))
    assert later.test()["AP25"] == 1 and later.model.heads["semantic"].detach


def test_it_is_fine_tuned_by_the_configs_recipe(config, tmp_path):
    narrow = {"model.heads.semantic.channels": 8}
    cfg = config(finetune_from=str(OLD), **narrow, **{"train_cfg.max_epochs": 1})
    model, saved = RUNNERS.build(cfg).train(), read_checkpoint(OLD)["state_dict"]
    for name, value in model.named_parameters():
        torch.testing.assert_close(value.cpu(), saved[name], atol=1e-3, rtol=0)
    assert not model.heads["semantic"].detach
    assert load_model(tmp_path / "work/epoch_1.pth", config(**narrow)).backbone.voxel_size == 0.06


def test_overrides_stay_and_are_checked(config):
    assert load_model(OLD, config(**{"model.post_processor.topk": 7})).post_processor.topk == 7
    with pytest.raises(InputError, match=r"voxel_size=0.06 \(here 0.1\)"):
        load_model(OLD, config(**{"model.backbone.voxel_size": 0.1}))


def test_a_step_that_the_checkpoint_lacks_is_dropped(config, tmp_path):
    pipeline = description(read_checkpoint(OLD))["config"]["test_dataloader"]["dataset"]["pipeline"]
    pipeline.remove(dict(type="CenterPoints"))
    path = edited(tmp_path, **{"test_dataloader.dataset.pipeline": pipeline})
    steps = with_stored_network(config(), path).train_dataloader.dataset.pipeline
    assert [step.type for step in steps[-5:]] == [
        "SuperpointCrop",
        "SymmetricColor",
        "AddSurfaceShape",
        "PackSuperpointInputs",
        "WeighSuperpoints",
    ]


def test_the_starter_and_what_was_trained_under_the_config_change_nothing(config, tmp_path):
    cfg, trained = config(), config(**{"model.post_processor.topk": 7}).to_dict()
    assert with_stored_network(cfg, "starter", finetuning=True) is cfg
    torch.save(dict(meta=dict(msta3d=dict(config=trained))), tmp_path / "new.pth")
    assert with_stored_network(cfg, tmp_path / "new.pth") is cfg


def test_a_checkpoint_brings_no_foreign_class_and_no_huge_model(config, tmp_path):
    foreign = edited(tmp_path, **{"model.pooling.type": "collections.Counter"})
    assert with_stored_network(config(), foreign).model.pooling.type == "GraphPooling"
    with pytest.raises(InputError, match="far larger model"):
        with_stored_network(config(), edited(tmp_path, **{"model.decoder.ffn_dims": 9_000_000}))
