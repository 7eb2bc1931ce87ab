"""From users' files, through the written config alone, to a loss and a score."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, METRICS, MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

import msta3d.plugin  # noqa: F401
from msta3d.apis import configs
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks


@pytest.mark.parametrize(
    "labels, classes, truth, scores",
    [
        ([-100, 0, 0, -100], "a", {1: 0, 2: 0}, [1]),
        ([0, 0, 1, 1], "a,b", {0: 0, 1: 0, 2: 1, 3: 1}, [1, 1]),
        ([1, 1, 2, 2], "a,b", {0: 0, 1: 0, 2: 1, 3: 1}, [1, 1]),
        ([0, 0, 2, 2], "a,b,c", {0: 0, 1: 0, 2: 2, 3: 2}, [1, np.nan, 1]),
    ],
)
def test_own_classes_train_and_score(run, source, out, room, labels, classes, truth, scores):
    label = np.take(labels, room.part)
    instance = np.where(label < 0, -100, room.part)
    np.savez(source / "a.npz", xyz=room.xyz, rgb=room.rgb, label=label, instance=instance)
    run("prepare", "custom", source, out.root, "--classes", classes, "--unit=m", "--up=z")
    config = out.config()
    init_default_scope("mmdet3d")

    model = MODELS.build(config.model)
    batch = pseudo_collate([DATASETS.build(config.train_dataloader.dataset)[0]])
    losses = model(**model.data_preprocessor(batch, True), mode="loss")
    mask_losses = [value for key, value in losses.items() if "dice" in key]
    assert mask_losses and all(0 < value < torch.inf for value in mask_losses)

    dataset = DATASETS.build(config.val_dataloader.dataset)
    sample = dataset[0]["data_samples"]
    part = out.points("a")[:, 0].argsort().argsort() // 300
    sample.pred_instances_3d = InstanceData(
        masks=SuperpointMasks.from_dense(torch.tensor(np.equal.outer(list(truth), part))),
        labels_3d=torch.tensor(list(truth.values())),
        scores_3d=torch.ones(len(truth)),
    )
    metric = METRICS.build(dict(type="OverlapInstanceSegMetric", classwise=True))
    metric.dataset_meta = dataset.metainfo
    metric.process({}, [sample.to_dict()])
    result = metric.evaluate(1)
    assert result["AP"] == 1
    np.testing.assert_equal([result[f"AP/{name}"] for name in classes.split(",")], scores)


def test_an_edited_config_with_outdated_class_ids_is_refused(run, source, out, room):
    def prepare(*labels):
        label = np.take(labels, room.part)
        np.savez(source / "a.npz", xyz=room.xyz, label=label, instance=room.part)
        run("prepare", "custom", source, out.root, "--unit=m", "--up=z")

    prepare("pipe", "pipe", "valve", "valve")
    with (out.root / "config.py").open("a") as config:
        config.write("finetune_from = 'a.pth'\n")
    prepare("pipe", "tank", "valve", "valve")
    init_default_scope("mmdet3d")
    with pytest.raises(InputError, match="'valve' has the id 3, but 2 in the config"):
        DATASETS.build(out.config().train_dataloader.dataset)
    assert len(DATASETS.build(out.config("config_new.py").train_dataloader.dataset)) == 1


def test_a_folder_moves_to_another_place_and_install(run, scannet, out, tmp_path, monkeypatch):
    run("prepare", "scannet", scannet, out.root)
    moved = out.root.rename(tmp_path / "Zoë's [copy]")
    install = shutil.copytree(str(configs.files("msta3d.configs")), tmp_path / "install")
    with (install / "_base_/default_runtime.py").open("a") as runtime:
        runtime.write("install = 'new'\n")
    monkeypatch.setattr(configs, "files", lambda package: install)
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(f"_base_ = [{f'{moved.name}/config.py'!r}]", "utf-8")
    init_default_scope("mmdet3d")
    for path in moved / "config.py", moved / "config_test.py", "mine.py":
        config = Config.fromfile(path)
        sample = DATASETS.build(config.test_dataloader.dataset)[0]["data_samples"]
        assert config.install == "new" and Path(sample.lidar_path).parent == moved / "points"


def test_data_root_overrules_the_configs_own_folder(run, s3dis, out, tmp_path):
    run("prepare", "s3dis", s3dis / "Area_5", out.root)
    config = Config.fromfile(shutil.copy(out.root / "config.py", tmp_path))
    config.merge_from_dict(dict(data_root=str(out.root)))
    init_default_scope("mmdet3d")
    for loader in config.train_dataloader, config.val_dataloader, config.test_dataloader:
        assert len(DATASETS.build(loader.dataset)) == 1


@pytest.mark.parametrize("name", ['a "b"', "a\\b", "{{$HOME:x}}"])
def test_a_path_that_mmengine_would_garble_still_works(run, s3dis, out, name):
    out.root = out.root.with_name(name)
    run("prepare", "s3dis", s3dis / "Area_5", out.root)
    assert out.config().train_dataloader.dataset.data_root == str(out.root)


def test_a_base_of_ones_own_is_not_taken_for_the_shipped_one(run, source, out, room, tmp_path):
    shipped = configs.config_path("msta3d_unet_1xb2-512e_scannet")
    (own := tmp_path / shipped.name).write_text(f"_base_ = [{str(shipped)!r}]\nmine = True")
    np.savez(source / "a.npz", xyz=room.xyz, label=room.part, instance=room.part)
    run("prepare", "custom", source, out.root, "--unit=m", "--up=z", "--base", own)
    assert out.config().mine
