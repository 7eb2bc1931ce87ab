"""Every shipped config runs through its runner, with fewer steps, layers, points and queries.

A config for a new dataset needs a stand-in in fixtures/data_folder.py, and one with a new metric
its main score in fixtures/truth.py.
"""

import re
from pathlib import Path
from unittest.mock import Mock
from zipfile import ZipFile

import pytest
import torch
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d.apis.configs import config_path, shipped_configs

# The most that each setting may be, wherever it stands. Widths and classes stay, and have to fit.
LIMITS = dict(
    max_epochs=1,
    max_iters=1,
    val_interval=1,
    accumulative_counts=1,
    batch_size=2,
    num_workers=0,
    persistent_workers=False,
    num_points=256,
    num_queries=16,
    num_layers=2,
    num_blocks=1,
    pad_names=0,
)


def parts(value):
    """Yield every dict in a config, from the outermost."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item)


def at_most(value, limit):
    if isinstance(value, tuple):
        return tuple(min(item, limit) for item in value)
    return value and min(value, limit)


def shrink(part):
    part.update({key: at_most(part[key], LIMITS[key]) for key in LIMITS.keys() & part.keys()})
    if "dataset" in part:
        part["num_batch_per_epoch"] = 1
    if "vis_backends" in part:
        part["vis_backends"] = []


def use_tiny_encoder(part, request):
    match part.get("type"):
        case "ImageTextEncoder":
            kind = "clip" if "clip" in part["name"] else "siglip"
            part.update(name=request.getfixturevalue("encoders")[kind], image_size=32)
        case "CropNamer":
            part.update(encoder=request.getfixturevalue("encoders")["siglip"], views=1)
        case "TextPromptEncoder":
            part.update(name=request.getfixturevalue("text_model"), text_dims=8)


@pytest.fixture
def build_runner(
    request, beside_data, quick_start, text_cache, mmcv_ops_by_brute_force, tmp_path, monkeypatch
):
    """Returns a function: the runner of a shrunken config, which saves no checkpoint."""
    monkeypatch.setattr("mmengine.dataset.base_dataset.gc", Mock())  # Each dataset would collect.

    def build(cfg):
        for part in parts(list(cfg.values())):
            if part.get("sparseconv_backend") == "spconv":
                pytest.importorskip("spconv")
            if cfg.get("finetune_from") != "starter" or part.get("type") != "GraphPooling":
                shrink(part)
            use_tiny_encoder(part, request)
        # An earlier run's weights are not here, and the prompt heads do not fit a tiny text model.
        if str(cfg.get("finetune_from")).startswith(("work_dirs/", "prompted")):
            cfg.finetune_from = None
        cfg.update(work_dir=str(tmp_path), log_level="ERROR", randomness=dict(seed=0))
        runner = RUNNERS.build(cfg)
        runner.save_checkpoint = Mock()
        for module in runner.model.modules():
            if getattr(module, "sparseconv_backend", None) == "spconv":
                module.requires_grad_(torch.cuda.is_available())  # It has no backward on a CPU.
        return runner

    return build


def trains_clicks(cfg):
    """That training has no validation, since no metric plays rounds of clicks."""
    return "clicks" in (cfg.model.get("heads") or ())


def assert_takes_a_step(runner):
    """Train for one step, and validate."""
    weights = {
        name: value for name, value in runner.model.named_parameters() if value.requires_grad
    }
    finite = {}
    for name, weight in weights.items():
        weight.register_hook(lambda grad, name=name: finite.update({name: grad.isfinite().all()}))
    runner.train()
    logged = runner.message_hub.log_scalars
    assert runner.iter == 1 and logged["train/loss"].current() > 0
    for part, term in ("loss_regularization", "loss_regularize"), ("auxiliary_head", "aux.loss"):
        assert any(term in key for key in logged) == bool(runner.cfg.model.get(part))
    assert any(key.startswith("val/") for key in logged) != trains_clicks(runner.cfg)
    assert finite and all(finite.values())
    # Several ranks would stop at a weight without a gradient.
    assert runner.cfg.get("find_unused_parameters") or finite.keys() == weights.keys()
    classes = runner.train_dataloader.dataset.metainfo["classes"]
    assert all(part.get("num_classes") in (None, len(classes)) for part in parts(runner.cfg.model))


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_trains_and_tests(name, build_runner, assert_truth_scores_one, tmp_path):
    cfg = Config.fromfile(config_path(name))
    assert cfg.custom_imports.imports[0] == "msta3d.plugin"
    runner = build_runner(cfg)
    if cfg.train_cfg:
        assert_takes_a_step(runner)
    else:
        torch.save(runner.model.state_dict(), tmp_path / "weights.pth")
        runner.load_checkpoint(str(tmp_path / "weights.pth"))

    if cfg.test_evaluator != [dict(type="ScanNetSubmission")]:
        assert_truth_scores_one(runner)
        return
    runner.test()
    sample = runner.test_dataloader.dataset[0]["data_samples"]
    assert not sample.eval_ann_info and "test" in Path(sample.lidar_path).stem
    with ZipFile(Path(runner.log_dir, "submission.zip")) as archive:
        assert f"{Path(sample.lidar_path).stem}.txt" in archive.namelist()


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_has_what_the_options_and_tools_of_mmdet3d_read(name, plugin):
    cfg = Config.fromfile(config_path(name))
    cfg.merge_from_dict(dict(data_root="elsewhere"))
    loaders = [loader for key, loader in cfg.items() if key.endswith("_dataloader") and loader]
    for dataset in (loader.dataset for loader in loaders):
        assert dataset.get("data_root") == "elsewhere" or dataset.type == "FreshRoomDataset"
        assert "'data/" not in str(dataset)
    if not cfg.train_cfg:
        return
    gpus, batch = map(int, re.search(r"(\d+)xb(\d+)", name).groups())
    assert cfg.train_dataloader.batch_size == batch
    assert cfg.auto_scale_lr == dict(enable=False, base_batch_size=gpus * batch)
    if cfg.train_dataloader.dataset.type not in ("PromptDataset", "LabelMapDataset"):
        stages = ("train", cfg.train_dataloader), ("test", cfg.val_dataloader)
        for stated, loader in stages[: 1 if trains_clicks(cfg) else 2]:
            steps = cfg[f"{stated}_pipeline"], loader.dataset.pipeline
            assert all(
                dict(a, _scope_=0) == dict(b, _scope_=0) for a, b in zip(*steps, strict=True)
            )


@pytest.mark.parametrize(
    "name", [name for name in shipped_configs() if re.match("msta3d(?!_stock-parts)", name)]
)
def test_tta_runs_the_test_pipeline_and_turns_right_after_loading(name):
    cfg = Config.fromfile(config_path(name), import_custom_modules=False)
    *load, views = cfg.tta_pipeline
    assert load + views.pipeline == cfg.test_dataloader.dataset.pipeline
    assert all(re.search("Load|ClassMapping|Alignment", step.type) for step in load)
    assert cfg.tta_model.type == "InstanceTTAModel" and views.type == "TurnedViews"


@pytest.mark.parametrize("name", [name for name in shipped_configs() if "s3dis-area" in name])
def test_each_s3dis_fold_tests_on_the_area_that_it_did_not_see(name):
    cfg = Config.fromfile(config_path(name), import_custom_modules=False)
    held_out = [f"s3dis_infos_Area_{name[-1]}.pkl"]
    assert cfg.test_dataloader.dataset.ann_file == cfg.val_dataloader.dataset.ann_file == held_out
    assert len({*cfg.train_dataloader.dataset.ann_file} - {*held_out}) == 5
    assert len(cfg.train_dataloader.dataset.ann_file) == 5


def test_the_dataset_bases_combine_with_mmdet3d_s_schedules():
    """mmengine refuses a key that two bases have, such as those schedules' `auto_scale_lr`."""
    folder = config_path("msta3d_unet_1xb2-512e_scannet").parents[1] / "_base_/datasets"
    schedule = Config.fromstring('_base_ = ["mmdet3d::_base_/schedules/cosine.py"]', ".py")
    for path in folder.glob("*.py"):
        assert not set(Config.fromfile(path)) & set(schedule), path.name
