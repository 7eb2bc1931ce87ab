import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d import MSTA3DInferencer
from msta3d.apis.configs import config_path
from msta3d.fileio.checkpoint import describe
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set

pytestmark = pytest.mark.usefixtures("beside_data")


def load(name):
    return Config.fromfile(config_path(name))


def test_scannet_is_scored_on_the_labels_that_training_sees():
    dataset = DATASETS.build(load("pointnet2_1xb32-200e_scannet-seg").test_dataloader.dataset)
    raw = np.fromfile(dataset.get_data_info(0)["pts_semantic_mask_path"], "i8")
    labels = dataset[0]["data_samples"].eval_ann_info["pts_semantic_mask"]
    assert set(labels[raw == 2]) == {dataset.metainfo["classes"].index("floor")}


def test_the_classifier_learns_through_the_runner(quick_start, tmp_path):
    cfg = load("pointnet_1xb16-quick_synthetic-cls")
    cfg.train_dataloader.update(batch_size=10)
    cfg.train_dataloader.dataset.pipeline = cfg.test_dataloader.dataset.pipeline
    cfg.train_dataloader.dataset.num_points = 64
    cfg.test_dataloader.dataset.update(split="train", num_points=64)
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
def test_a_checkpoint_of_msta3d_on_each_backbone_segments(backbone, known_room, tmp_path):
    cfg = load(f"msta3d_{backbone}_1xb2-512e_scannet")
    meta = dict(msta3d=describe(label_set("scannet").classes, cfg.to_dict()))
    torch.save(dict(state_dict=MODELS.build(cfg.model).state_dict(), meta=meta), tmp_path / "a.pth")
    inferencer = MSTA3DInferencer(weights=tmp_path / "a.pth", device="cpu")
    assert type(inferencer.model.backbone).__name__ == cfg.model.backbone.type
    (result,) = inferencer(known_room[:1000])["predictions"]
    assert len(result.instance) == 1000
