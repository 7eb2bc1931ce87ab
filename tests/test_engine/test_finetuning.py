"""Fine-tuning on corrected results: what the starter could do, the new checkpoint still can."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, HOOKS
from mmengine import Config
from mmengine.dataset import Compose

from harness.training import quiet_runner
from measures import corrections
from msta3d import MSTA3DInferencer, PromptedInferencer
from msta3d.apis.prepare import prepare_custom
from msta3d.datasets.fresh_room_dataset import FreshRoomDataset
from msta3d.editor.session import open_session
from msta3d.fileio.checkpoint import read_own_checkpoint
from msta3d.fileio.results import read_segmentation, write_result
from msta3d.structures.label_sets import starter_labels
from msta3d.structures.scan import GREY
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.room import generate_room

pytestmark = pytest.mark.usefixtures("plugin")
SHORT = {"train_cfg.max_epochs": 1, "train_cfg.val_interval": 1, "log_level": "INFO"}
SHORT |= {"train_dataloader.dataset.rooms": 1, "default_hooks.visualization.num_scenes": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a room, its corrected result, in which the bed is a "berth", and those prepared."""
    folder, room = tmp_path_factory.mktemp("corrected"), generate_room(3)
    np.savez(folder / "room.npz", xyz=room.xyz, rgb=room.rgb, **room.fields)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("msta3d.fileio.places.user_cache_path", lambda _: folder / "cache")
        corrections.main([folder / "room.npz"], folder / "results")
        result = read_segmentation(path := folder / "results/room.npz")
        names = [dict(bed="berth", chair="Chair").get(name, name) for name in result.classes]
        write_result(path, replace(result, classes=tuple(names)))
        prepare_custom(folder / "results", folder / "data", workers=1)
        yield folder


def train(folder, work, **overrides):
    runner = quiet_runner(Config.fromfile(folder / "data/config.py"), work, SHORT | overrides)
    runner.train()
    return "".join(path.read_text() for path in work.glob("*/*.log"))


@pytest.fixture(scope="module")
def tuned(folder, plugin):
    train(folder, folder / "work")
    return folder / "work/epoch_1.pth"


def test_new_names_join_the_starters_and_generated_rooms_are_mixed_in(folder):
    cfg, known = Config.fromfile(folder / "data/config.py"), starter_labels().classes
    assert cfg.metainfo.classes == [*known[:-1], "berth", "object"]
    taught = {cfg.metainfo.classes[label] for label in cfg.model.post_processor.taught}
    assert {"berth", "chair"} <= taught and "bed" not in taught
    dataset = DATASETS.build(dict(cfg.train_dataloader.dataset, rooms=1))
    own, generated = (sample["data_samples"] for sample in dataset)
    assert known.index("bed") not in own.gt_instances_3d.labels_3d
    assert 33 in own.gt_instances_3d.labels_3d and 33 not in generated.gt_instances_3d.labels_3d
    for sample in (own, generated):  # The floor follows the 35 classes, void and wall.
        labels = sample.superpoint_labels[sample.superpoints.fine]
        assert (labels == 37).float().mean() > 0.05


@pytest.mark.parametrize("grey", [False, True])
def test_a_rescan_loses_and_shifts_points_and_keeps_their_labels(grey):
    room, kept = generate_room(3), []
    rgb = np.full_like(room.xyz, GREY) if grey else room.rgb
    load = dict(
        type="LoadPointsFromDict", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6
    )
    for seed in range(3):
        np.random.seed(seed)
        given = dict(
            points=np.c_[room.xyz, rgb].astype("f4"), pts_instance_mask=np.arange(len(room))
        )
        results = Compose([load, dict(type="RandomRescan")])(given)
        points, rows = results["points"].tensor.numpy(), results["pts_instance_mask"]
        assert 0.003 < np.std(points[:, :3] - room.xyz[rows]) < 0.02
        assert (points[:, 3:] == rgb[rows]).all() == grey
        kept.append(len(rows) / len(room))
    assert len(set(kept)) == 3 and min(kept) >= 0.48 and max(kept) < 1


def test_the_start_keeps_its_share_of_the_saved_weights():
    runner = SimpleNamespace(model=torch.nn.Linear(1, 1), iter=0, epoch=0, max_iters=500)
    hook = HOOKS.build(dict(type="StayNearStartHook"))
    hook.before_run(runner)
    runner.model.bias.data.fill_(3)  # As `finetune_from` would.
    hook.before_train(runner)
    assert hook.ema_model.module.bias.item() == 3
    for step in range(runner.max_iters):
        hook.after_train_iter(runner, step)
        runner.model.bias.data.fill_(4)
    hook.before_save_checkpoint(runner, saved := dict(state_dict=runner.model.state_dict()))
    assert saved["state_dict"]["bias"].item() == pytest.approx(0.7 * 3 + 0.3 * 4, abs=0.002)


def test_generated_things_take_the_users_names():
    labels = FreshRoomDataset(
        [], 1, classes=["screen", "Monitor", "washing machine", "object"]
    ).labels
    kinds = [Label.TELEVISION, Label.MONITOR, Label.WASHING_MACHINE, Label.STOOL]
    assert labels[kinds].tolist() == [0, 1, 2, 3]


def test_names_count_for_the_best_checkpoint(folder):
    hooks = Config.fromfile(folder / "data/config.py").default_hooks
    HOOKS.build(hooks.blend).after_val_epoch(None, scores := dict(agnostic_AP=1.0, AP=0.6))
    assert scores[hooks.checkpoint.save_best] == pytest.approx(0.9)


def test_the_prompt_heads_come_along_unchanged(tuned):
    start, now = (read_own_checkpoint(path)["state_dict"] for path in ("prompted", tuned))
    changed = {
        key.split(".")[0] for key in start if not torch.equal(start[key].to(now[key]), now[key])
    }
    assert changed - {"retrieval"} == {"backbone", "pooling", "decoder", "semantic"}
    assert torch.equal(start["retrieval.named"][2].float(), now["retrieval.named"][2])


def test_the_starters_guesses_never_become_void(tuned):
    seen = read_own_checkpoint(tuned)["state_dict"]["semantic.seen"]
    assert seen.tolist() == [1] * 35 + [0, 1, 1, 1]


def test_the_checkpoint_segments_finds_tracks_and_edits(tuned, folder):
    room, finder = generate_room(3), PromptedInferencer(weights=tuned, device="cpu")
    found = MSTA3DInferencer(weights=tuned, device="cpu")(room, passes=1)["predictions"][0]
    assert (found.structure[room.fields["semantic"] == 2] == 1).mean() > 0.8
    bed = room.fields["semantic"] == 4
    top = np.flatnonzero(bed)[
        np.linalg.norm(room.xyz[bed] - room.xyz[bed].mean(0), axis=1).argmin()
    ]
    clicked = finder.find(room, click=room.xyz[top]).instance == 0
    assert (clicked & bed).sum() > 0.5 * (clicked | bed).sum()
    (first, _), (second, _) = finder.track([room, room])
    assert len(first) > 3 and sorted(first.track) == sorted(second.track)
    with open_session(folder / "results/room.npz", finder) as session:
        code = int(session.history.draft.owner[top])
        session.act("mark", 0, [code], kind="nothing")
        (new,) = session.act("new", 1, point=int(top))["chosen"]
        assert (session.history.draft.owner[bed] == new).mean() > 0.5


def test_a_run_that_does_harm_leaves_the_start_as_its_best(folder, tmp_path):
    harm = {"optim_wrapper.optimizer.lr": 0.5, "default_hooks.near_start.share": 1e-6}
    log = train(folder, tmp_path, **harm)
    assert "Epoch(val) [0]" in log and "No epoch beat the starting weights" in log
    (best,) = tmp_path.glob("best_*.pth")
    room = generate_room(4)
    ours, starter = (
        MSTA3DInferencer(weights=weights, device="cpu")(room, passes=1)["predictions"][0]
        for weights in (best, "starter")
    )
    assert best.stem.endswith("epoch_0") and (ours.structure == starter.structure).mean() > 0.98
    assert ((ours.instance >= 0) == (starter.instance >= 0)).mean() > 0.98


def test_it_is_tested_and_resumed_with_its_heads(tuned, folder, tmp_path):
    cfg = Config.fromfile(folder / "data/config.py")
    assert quiet_runner(cfg, tmp_path, dict(load_from=str(tuned))).test()["agnostic_AP50"] > 0.5
    again = {"resume": True, "load_from": str(tuned), "train_cfg.max_epochs": 2}
    log = train(folder, tmp_path / "again", **again)
    assert "Epoch(val) [2]" in log and "Validating the starting weights" not in log


def test_a_run_that_stopped_before_its_last_validation_gets_it(tuned, folder, tmp_path):
    log = train(folder, tmp_path, resume=True, load_from=str(tuned))
    assert "Epoch(val) [1]" in log and "holds those" not in log
