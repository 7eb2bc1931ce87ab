import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d import MSTA3DInferencer
from msta3d.apis.prepare import prepare_custom
from msta3d.engine.keep_structure_hook import KeepStructureHook
from msta3d.synthetic.room import generate_room


@pytest.fixture
def runner(tmp_path, plugin, quick_start):
    """Returns a function: a runner that fine-tunes the starter on some classes of one room."""

    def build(classes):
        room, scans = generate_room(3), tmp_path / "scans"
        scans.mkdir()
        np.savez(scans / "room.npz", xyz=room.xyz, rgb=room.rgb, **room.fields)
        cfg = Config.fromfile(prepare_custom(scans, tmp_path / "data", classes=classes, workers=1))
        cfg.update(work_dir=str(tmp_path / "work"), log_level="ERROR")
        cfg.train_cfg.max_epochs, cfg.visualizer.vis_backends = 1, []
        return RUNNERS.build(cfg)

    return build


def guessed(runner):
    """Return the sample of a training step, after the hook."""
    batch, hook = next(iter(runner.train_dataloader)), KeepStructureHook()
    hook.before_train(runner)
    hook.before_train_iter(runner, 0, batch)
    return batch["inputs"]["points"][0], batch["data_samples"][0]


def test_a_model_for_seats_alone_still_gives_walls_and_floors(runner, tmp_path):
    seen = runner("5=seat").train().semantic.seen
    assert seen.tolist()[:4] == [1, 1, 1, 1]  # Seat, anything else, wall and floor.
    room, tuned = generate_room(4), MSTA3DInferencer(weights=tmp_path / "work/epoch_1.pth")
    structure, raw = tuned(room)["predictions"][0].structure, room.fields["semantic"]
    for number in (0, 1):
        assert (structure[raw == number + 1] == number).mean() > 0.8


def test_what_is_a_class_of_the_data_is_never_guessed(runner):
    _, sample = guessed(runner("2=Floor,5=seat"))
    guesses = sample.superpoint_guesses[sample.superpoints.fine]
    on_floor = sample.superpoint_labels[sample.superpoints.fine] == 0
    assert (guesses == 3).any() and not (guesses == 4).any()  # Void is 2, wall 3 and floor 4.
    assert (guesses[on_floor] == 2).float().mean() > 0.9


def test_the_datas_own_labels_go_before_the_guesses(runner):
    run = runner("1=partition")
    points, sample = guessed(run)
    labelled, model = sample.superpoint_labels == 0, run.model.cpu().eval()
    torch.nn.init.normal_(model.semantic[2].weight)
    assert (sample.superpoint_guesses[labelled] == 2).float().mean() > 0.5  # Taken for wall.
    pooled = model.extract_feat(dict(points=[points]), [sample])
    logits = model.semantic(pooled["fine"].values[0])
    expected = torch.nn.functional.cross_entropy(logits, sample.superpoint_guesses * ~labelled)
    loss = model.heads["semantic"].loss([points], [sample], pooled)["loss_semantic"]
    torch.testing.assert_close(loss, expected / 2)


@pytest.mark.parametrize("start", [None, "gone.pth"])
def test_without_a_model_to_ask_nothing_is_guessed(runner, start):
    run = runner("5=seat")
    run.cfg.finetune_from = start
    assert "superpoint_guesses" not in guessed(run)[1]
