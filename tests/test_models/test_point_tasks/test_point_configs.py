"""Every config of the point networks and of the swaps takes a training step and a test step."""

import shutil
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.evaluator import Evaluator
from mmengine.optim import build_optim_wrapper
from mmengine.registry import RUNNERS

from msta3d import MSTA3DInferencer
from msta3d.apis.configs import config_path, shipped_configs
from msta3d.apis.prepare import prepare_s3dis, prepare_scannet
from msta3d.fileio.checkpoint import describe
from msta3d.preparation.sources.generated_shapes import generate_shapes
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set

FOLDERS = ("pointnet", "pointnet2", "point_transformer", "swaps")
NAMES = [name for name, path in shipped_configs().items() if path.parent.name in FOLDERS]
ROOM_POINTS = 4200


@pytest.fixture(scope="module")
def data(rooms, plugin, tmp_path_factory):
    """Thinned rooms, prepared from S3DIS's raw layout and from ScanNet's, and generated shapes."""
    root = tmp_path_factory.mktemp("point_data")
    generate_shapes(root, 2, workers=1)
    shutil.copytree(rooms, root / "thin", ignore=shutil.ignore_patterns(".*", "super_points*"))
    for part, kind, width in (
        ("points", "f4", 6),
        ("semantic_mask", "i8", 1),
        ("instance_mask", "i8", 1),
    ):
        for path in (root / "thin" / part).iterdir():
            np.fromfile(path, kind).reshape(-1, width)[:ROOM_POINTS].tofile(path)
    (root / "whole").symlink_to(rooms)
    prepare_scannet(root / "thin", root / "scannet", workers=1)
    points = np.fromfile(root / "thin/points/room_val_00000.bin", "f4").reshape(-1, 6)
    points[:, :2] *= 0.25
    for area in range(1, 7):
        folder = root / f"raw/Area_{area}/office_1/Annotations"
        folder.mkdir(parents=True)
        for name, rows in ("floor", points[:, 2] < 0.3), ("chair", points[:, 2] >= 0.3):
            np.savetxt(folder / f"{name}_1.txt", points[rows], "%.3f %.3f %.3f %d %d %d")
    prepare_s3dis(root / "raw", root / "s3dis", workers=1)
    return root


def narrow(widths):
    return type(widths)(map(narrow, widths)) if isinstance(widths, list | tuple) else 16


def shrink(cfg, data):
    """Point a config at `data`, and bring its widths and counts down; its structure stays."""
    model = cfg.model
    backbone = model.backbone.get("backbone", model.backbone)
    stock_head = model.get("decode_head", {}).get("type") == "PointNet2Head"
    if backbone.type == "SparseResUNet":
        backbone.update(channels=(8, 8))
    elif not stock_head and backbone.type != "PointMLP":
        defaults = dict(
            PointNetBackbone=dict(decoder_channels=(16,), tnet_channels=((16,), (16,))),
            PointNet2Backbone=dict(fp_channels=((16,),) * 4),
            PointTransformerBackbone=dict(channels=(16,) * 5, num_blocks=(1, 1, 0, 0, 0)),
        )
        if "decode_head" in model:
            with torch.device("meta"):
                assert MODELS.build(model.backbone).out_channels == model.decode_head.channels
            model.decode_head.channels = 16
        backbone.update({**defaults.get(backbone.type, {}), **backbone})
        backbone.update(
            {
                k: narrow(v)
                for k, v in backbone.items()
                if k.endswith("channels") and isinstance(v, list | tuple)
            }
        )
        if "auxiliary_head" in model:
            model.auxiliary_head.in_channels = (16,)
    if backbone.type.startswith("PointNet2") and backbone.get("num_points", True):
        backbone.num_points = (32, 16, 8, 4)[: len(backbone.get("radius", range(4)))]
    if decoder := model.get("auxiliary_head", model).get("decoder"):
        decoder.update(num_queries=8, embed_dims=16, num_layers=1, num_heads=2, ffn_dims=16)
    if model.get("test_cfg", {}).get("mode") == "slide":
        model.test_cfg.update(num_points=128, sample_rate=1.0)

    for split in ("train", "val", "test"):
        loader = cfg[f"{split}_dataloader"]
        loader.update(num_workers=0, persistent_workers=False, batch_size=2)
        dataset = loader.dataset
        if dataset.type == "ShapeDataset":
            dataset.update(data_root=str(data / "classes"), num_points=64)
            model.head.num_classes = 10
        elif dataset.type == "ShapePartDataset":
            dataset.update(data_root=str(data / "parts"), parts=dict(Chair=4, Lamp=3, Table=3))
            model.decode_head.num_classes = 10
        elif dataset.type == "ScanNetSegDataset" and split == "train":
            dataset.data_root = str(data / "whole")  # It draws a block for every 8,192 points.
        else:
            dataset.data_root = str(data / ("s3dis" if "s3dis" in dataset.data_root else "scannet"))
        for step in dataset.pipeline:
            step.update(dict(num_points=200) if "num_points" in step else {})
    return cfg


def load(name, data):
    np.random.seed(0)
    torch.manual_seed(0)
    return shrink(Config.fromfile(config_path(name)), data)


@pytest.mark.parametrize("name", NAMES)
def test_every_config_takes_a_training_step_and_a_test_step(name, data, mmcv_ops_by_brute_force):
    forward_only = "minkunet" in name  # spconv has no backward pass on a CPU.
    if forward_only and not find_spec("spconv"):
        pytest.skip("needs spconv")
    cfg = load(name, data)
    assert cfg.custom_imports.imports[0] == "msta3d.plugin"
    model = MODELS.build(cfg.model)
    train, test = (DATASETS.build(cfg[f"{s}_dataloader"].dataset) for s in ("train", "test"))
    batch = pseudo_collate([train[0], train[len(train) - 1]])
    with torch.set_grad_enabled(not forward_only):
        total, terms = model.parse_losses(
            model(**model.data_preprocessor(batch, True), mode="loss")
        )
    assert 0 < total < torch.inf
    assert any("regularize" in key for key in terms) == ("loss_regularization" in cfg.model)
    assert ({"decode.loss_sem_seg", "aux.loss_box"} <= set(terms)) == ("instance-head" in name)
    if not forward_only:
        total.backward()
        assert [key for key, weight in model.named_parameters() if weight.grad is None] == []
        build_optim_wrapper(model, cfg.optim_wrapper).step()

    evaluator = Evaluator(cfg.val_evaluator)
    evaluator.dataset_meta = test.metainfo
    with torch.no_grad():
        results = model.eval().test_step(pseudo_collate([test[0]]))
    evaluator.process(results)
    scores = evaluator.evaluate(1)
    keys = scores.keys() & {"miou", "accuracy", "AP"}
    assert len(keys) == 1 + ("instance-head" in name)
    assert all(0 <= scores[key] <= 1 for key in keys)


def test_scannet_is_scored_on_the_labels_that_training_sees(data):
    dataset = DATASETS.build(load("pointnet2_1xb32-200e_scannet-seg", data).test_dataloader.dataset)
    raw = np.fromfile(dataset.get_data_info(0)["pts_semantic_mask_path"], "i8")
    labels = dataset[0]["data_samples"].eval_ann_info["pts_semantic_mask"]
    assert set(labels[raw == 2]) == {dataset.metainfo["classes"].index("floor")}


def test_the_classifier_learns_through_the_runner(data, tmp_path):
    cfg = load("pointnet_1xb16-quick_synthetic-cls", data)
    cfg.train_dataloader.update(batch_size=10)
    cfg.train_dataloader.dataset.pipeline = cfg.test_dataloader.dataset.pipeline
    cfg.test_dataloader.dataset.split = "train"
    cfg.update(work_dir=str(tmp_path), log_level="ERROR")
    cfg.train_cfg.max_iters = 80
    runner = RUNNERS.build(cfg)
    runner.train()
    assert (tmp_path / "iter_80.pth").is_file()
    assert runner.test()["accuracy"] > 0.5  # Chance is 0.1.
    runner.model.head.num_classes = 11
    with pytest.raises(InputError, match="10 classes"):
        runner.test()


@pytest.mark.parametrize("backbone", ["pointnet", "pointnet2", "point-transformer"])
def test_a_checkpoint_of_msta3d_on_each_backbone_segments(backbone, data, known_room, tmp_path):
    cfg = load(f"msta3d_{backbone}_1xb2-512e_scannet", data)
    meta = dict(msta3d=describe(label_set("scannet").classes, cfg.to_dict()))
    torch.save(dict(state_dict=MODELS.build(cfg.model).state_dict(), meta=meta), tmp_path / "a.pth")
    inferencer = MSTA3DInferencer(weights=tmp_path / "a.pth", device="cpu")
    assert type(inferencer.model.backbone).__name__ == cfg.model.backbone.type
    (result,) = inferencer(known_room[:2000])["predictions"]
    assert len(result.instance) == 2000
