import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from mmdet3d.apis import init_model
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS
from mmengine.runner import find_latest_checkpoint

from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.structures.errors import InputError


class Payload:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture(scope="module")
def make_runner(tiny_config, tmp_path_factory):
    def make(**overrides):
        settings = dict(work_dir=str(tmp_path_factory.mktemp("work")), log_level="ERROR")
        return RUNNERS.build(tiny_config(**(settings | overrides)))

    return make


@pytest.fixture(scope="module")
def trained(make_runner):
    runner = make_runner()
    runner.train()
    return runner


@pytest.fixture(scope="module")
def checkpoint(trained):
    return f"{trained.work_dir}/epoch_2.pth"


def started(runner):
    """Return the weights that training would start from."""
    assert runner.train_loop.max_epochs
    runner.load_or_resume()
    return runner.model.state_dict()


def test_a_checkpoint_is_plain_data_that_describes_itself(trained, checkpoint):
    about = description(torch.load(checkpoint, weights_only=True))
    assert about["format_version"] == 1
    assert about["classes"][:3] == ["cabinet", "bed", "chair"]
    assert json.loads(json.dumps(about["config"]))["model"]["decoder"]["embed_dims"] == 16
    files = os.listdir(trained.work_dir)
    assert sum(name.startswith("best_AP_epoch") for name in files) == 1
    assert not [name for name in files if name.startswith(".")]
    assert any("tfevents" in name for name in os.listdir(f"{trained.log_dir}/vis_data"))


def test_mmdet3d_loads_it_too(trained, checkpoint):
    model = init_model(trained.cfg.copy(), checkpoint, device="cpu")
    torch.testing.assert_close(model.state_dict(), trained.model.cpu().state_dict(), rtol=0, atol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="runs repeat only on a CPU")
@pytest.mark.parametrize("workers", [0, 1])
def test_a_seed_repeats_a_run(make_runner, workers):
    def weights(seed):
        overrides = {"randomness.seed": seed, "train_dataloader.num_workers": workers}
        return make_runner(**overrides).train().state_dict()

    first = weights(1)
    torch.testing.assert_close(weights(1), first, rtol=0, atol=0)
    assert not weights(2)["backbone.stem.weight"].equal(first["backbone.stem.weight"])


def test_scenes_too_few_for_a_batch_are_still_trained_on(make_runner):
    assert len(make_runner(**{"train_dataloader.batch_size": 4}).train_dataloader) == 1
    assert len(make_runner(**{"train_dataloader.batch_size": 2}).train_dataloader) == 1


def test_resuming_goes_on_with_the_schedule_and_the_optimiser(make_runner, trained):
    runner = make_runner(resume=True, load_from=f"{trained.work_dir}/epoch_1.pth")
    runner.train()
    assert runner.iter == trained.iter == 2
    assert {
        int(state["step"]) for state in runner.optim_wrapper.state_dict()["state"].values()
    } == {2}
    assert runner.message_hub.get_scalar("train/lr").data[0] == pytest.approx([1e-4 * 0.5**0.9])


def test_resuming_with_more_epochs_follows_the_longer_schedule(make_runner, checkpoint):
    runner = make_runner(resume=True, load_from=checkpoint, **{"train_cfg.max_epochs": 4})
    runner.train()
    rates = runner.message_hub.get_scalar("train/lr").data[0]
    assert rates == pytest.approx([1e-4 * 0.5**0.9, 1e-4 * 0.25**0.9])


def test_a_longer_schedule_by_steps_keeps_its_warm_up(make_runner):
    def rates(epochs, **overrides):
        settings = {"train_cfg.max_epochs": epochs, "train_cfg.val_interval": 9}
        runner = make_runner(name="msta3d-plus_unet_1xb2-256e_scannet", **settings, **overrides)
        runner.train()
        return runner.work_dir, runner.message_hub.get_scalar("train/lr").data[0]

    _, resumed = rates(4, resume=True, work_dir=rates(2)[0])
    assert resumed == pytest.approx(rates(4)[1][2:]) and resumed.all()


def test_a_new_run_keeps_the_checkpoints_in_its_work_dir(make_runner, trained, tmp_path):
    for path in Path(trained.work_dir).glob("*.pth"):
        shutil.copy(path, tmp_path)
    earlier = {path.name: path.read_bytes() for path in tmp_path.glob("*.pth")}
    (tmp_path / "backbone.pth").touch()
    make_runner(work_dir=str(tmp_path), **{"train_cfg.max_epochs": 1}).train()
    make_runner(work_dir=str(tmp_path), resume=True).train()
    assert {path.name: path.read_bytes() for path in tmp_path.glob("before_*/*")} == earlier
    assert all((tmp_path / f"{name}.pth").exists() for name in ("backbone", "epoch_1", "epoch_2"))


@pytest.mark.parametrize(
    ("config", "given", "expected"),
    [
        ("plant/config.py", "./work_dirs/config", "work_dirs/plant"),
        ("plant/config_test.py", "./work_dirs/config_test", "work_dirs/plant_test"),
        ("plant/mine.py", "./work_dirs/mine", "work_dirs/mine"),
        ("plant/config.py", "work_dirs/config", "work_dirs/config"),
    ],
)
def test_each_prepared_folder_has_a_work_dir_of_its_own(
    tiny_config, tmp_path, monkeypatch, config, given, expected
):
    monkeypatch.chdir(tmp_path)
    Path(config).parent.mkdir()
    tiny_config(log_level="ERROR").dump(config)
    cfg = Config.fromfile(config)
    cfg.work_dir = os.path.join(*given.rsplit("/", 1))  # As mmdet3d's train.py joins it.
    assert Path(RUNNERS.build(cfg).work_dir) == tmp_path / expected


def test_settings_that_differ_from_the_checkpoints_are_named(make_runner, checkpoint):
    def warnings(**overrides):
        runner, lines = make_runner(load_from=checkpoint, **overrides), []
        runner.logger.warning = lines.append
        started(runner)
        del runner.logger.warning
        return lines

    assert not warnings(**{"model.backbone.backend": "torch", "model.post_processor.topk": 5})
    (line,) = warnings(**{"model.backbone.voxel_size": 0.3, "model.decoder.scales": ["fine"]})
    assert "model.backbone.voxel_size=0.15 (here 0.3), model.decoder.scales=" in line
    with pytest.raises(InputError, match=r"does not fit.*model\.decoder\.num_layers=2 \(here 1\)"):
        warnings(**{"model.decoder.num_layers": 1})


def test_testing_with_other_settings_is_refused_unless_it_is_meant(make_runner, checkpoint):
    other = {"load_from": checkpoint, "model.backbone.voxel_size": 0.3}
    with pytest.raises(InputError, match=r"voxel_size=0.15 \(here 0.3\).*allow_other_settings"):
        make_runner(**other).test()
    assert "AP" in make_runner(allow_other_settings=True, **other).test()


@pytest.mark.parametrize("key", ["load_from", "finetune_from", "backbone_from"])
def test_the_authors_layout_is_pointed_to_the_converter(make_runner, tmp_path, key):
    torch.save(dict(model={"input_conv.0.weight": torch.ones(1)}), tmp_path / "theirs.pth")
    with pytest.raises(InputError, match="convert-checkpoint"):
        started(make_runner(**{key: str(tmp_path / "theirs.pth")}))


def test_resuming_elsewhere_leaves_the_first_run_whole(make_runner, trained, tmp_path):
    saved = read_checkpoint(f"{trained.work_dir}/epoch_1.pth")
    best = tmp_path / "best.pth"
    best.touch()
    saved["message_hub"]["runtime_info"].update(best_ckpt=str(best), best_score=-1.0)
    torch.save(saved, tmp_path / "copy.pth")
    runner = make_runner(resume=True, load_from=str(tmp_path / "copy.pth"))
    runner.train()
    assert best.exists() and any(name.startswith("best_AP") for name in os.listdir(runner.work_dir))


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_the_last_checkpoint(make_runner):
    class Poison(Hook):
        def before_train_epoch(self, runner):
            if runner.epoch == 1:
                runner.model.backbone.stem.weight.data.fill_(torch.nan)

    runner = make_runner()
    runner.register_hook(Poison())
    with pytest.raises(FloatingPointError, match=r"step 2, on \S+\.bin, \S+\.bin"):
        runner.train()
    saved = read_checkpoint(find_latest_checkpoint(runner.work_dir))
    assert saved["state_dict"]["backbone.stem.weight"].isfinite().all()


def test_an_interrupted_save_leaves_the_old_file(make_runner, monkeypatch, tmp_path):
    def die(_, path, **__):
        with open(path, "wb") as file:
            file.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "last.pth").write_bytes(b"old")
    monkeypatch.setattr("mmengine.runner.runner.save_checkpoint", die)
    with pytest.raises(KeyboardInterrupt):
        make_runner().save_checkpoint(str(tmp_path), "last.pth", None, False, False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("key", ["load_from", "finetune_from", "backbone_from"])
def test_no_way_of_loading_runs_pickled_code(make_runner, tmp_path, key):
    torch.save(dict(meta=Payload(tmp_path / "ran")), tmp_path / "bad.pth")
    with pytest.raises(InputError, match=r"bad\.pth: it .*code"):
        started(make_runner(**{key: str(tmp_path / "bad.pth")}))
    assert not (tmp_path / "ran").exists()


def test_resuming_runs_no_config_text(make_runner, checkpoint, tmp_path):
    saved = read_checkpoint(checkpoint)
    saved["meta"]["config"] = f"open({str(tmp_path / 'ran')!r}, 'w')"
    torch.save(saved, tmp_path / "bad.pth")
    make_runner(resume=True, load_from=str(tmp_path / "bad.pth")).train()
    assert not (tmp_path / "ran").exists()


def test_damaged_and_newer_files_are_refused(checkpoint, tmp_path):
    saved = read_checkpoint(checkpoint)
    description(saved)["format_version"] = 99
    torch.save(saved, tmp_path / "new.pth")
    with pytest.raises(InputError, match=r"new\.pth: format version 99"):
        read_checkpoint(tmp_path / "new.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "new.pth").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.pth: it is damaged"):
        read_checkpoint(tmp_path / "cut.pth")


def with_classes(*classes):
    metainfo = dict(classes=classes, class_ids=range(3, 3 + len(classes)))
    own = dict(label_set=None, metainfo={k: list(v) for k, v in metainfo.items()})
    return {"train_dataloader.dataset": own, "model.decoder.num_classes": len(classes)}


def test_fine_tuning_keeps_all_but_the_new_classes(make_runner, checkpoint):
    saved = read_checkpoint(checkpoint)["state_dict"]
    fresh = started(make_runner(**with_classes("pump", "chair")))
    tuned = started(make_runner(finetune_from=checkpoint, **with_classes("pump", "chair")))
    for name, value in tuned.items():
        if ".cls_head.2." in name:
            assert value.cpu().equal(
                torch.stack([fresh[name][0].cpu(), saved[name][2], saved[name][18]])
            )
        else:
            assert value.cpu().equal(saved[name])


def test_a_backbone_loads_alone_and_whole(make_runner, checkpoint):
    saved = read_checkpoint(checkpoint)["state_dict"]
    weights = started(make_runner(backbone_from=checkpoint, **{"model.decoder.num_layers": 1}))
    assert all(v.cpu().equal(saved[k]) for k, v in weights.items() if k.startswith("backbone."))
    assert not weights["decoder.queries"].cpu().equal(saved["decoder.queries"])
    with pytest.raises(InputError, match=r"epoch_2\.pth.*backbone\.stem\.weight"):
        started(make_runner(backbone_from=checkpoint, **{"model.backbone.in_channels": 9}))


def test_classes_that_disagree_are_an_error(make_runner, checkpoint):
    with pytest.raises(InputError, match="finetune_from"):
        started(make_runner(load_from=checkpoint, **with_classes(*"abcdefghijklmnopqr")))
    with pytest.raises(InputError, match=r"18 classes, but model\.decoder\.num_classes is 3"):
        started(make_runner(**{"model.decoder.num_classes": 3}))


def test_testing_random_weights_is_an_error(make_runner):
    with pytest.raises(InputError, match="--checkpoint"):
        make_runner().test()


def test_the_s3dis_recipe_starts_from_the_weights_of_scannet_s(
    tiny_config, checkpoint, beside_data, tmp_path
):
    name = "msta3d_unet_1xb2-512e-finetune_s3dis-area5"
    cfg = tiny_config(name, work_dir=str(tmp_path), log_level="ERROR")
    assert cfg.finetune_from == "work_dirs/msta3d_unet_1xb2-512e_scannet/epoch_512.pth"
    cfg.train_dataloader.dataset.update(data_root="data/s3dis", ann_file="s3dis_infos_Area_1.pkl")
    cfg.finetune_from = checkpoint
    saved, weights = read_checkpoint(checkpoint)["state_dict"], started(RUNNERS.build(cfg))
    changed = {key for key, value in saved.items() if not weights[key].cpu().equal(value)}
    assert [len(weights[key]) for key in changed] == [14, 14]  # The class layer alone.
