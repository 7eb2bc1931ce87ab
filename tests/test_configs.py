import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.evaluator import Evaluator

from msta3d.apis.configs import config_path, shipped_configs

# The other models' configs are tested beside those models.
NAMES = [name for name in shipped_configs() if config_path(name).parent.name.startswith("msta3d")]


@pytest.mark.parametrize("name", NAMES)
def test_every_msta3d_config_takes_a_loss_step_and_a_test_step(tiny_config, name, tmp_path):
    np.random.seed(0)
    torch.manual_seed(0)
    cfg = tiny_config(name)
    assert cfg.custom_imports == dict(imports=["msta3d.plugin"])
    model = MODELS.build(cfg.model)
    train, test = (
        DATASETS.build(cfg[f"{split}_dataloader"].dataset) for split in ("train", "test")
    )
    assert len(train.metainfo["classes"]) == model.decoder.num_classes
    batch = model.data_preprocessor(pseudo_collate([train[0], train[1]]))
    assert 0 < sum(model(**batch, mode="loss").values()) < torch.inf

    submits = name.endswith("-test")
    if submits:
        cfg.test_evaluator[0].path = str(tmp_path / "upload.zip")
    evaluator = Evaluator(cfg.test_evaluator)
    evaluator.dataset_meta = test.metainfo
    with torch.no_grad():
        results = model.eval().test_step(pseudo_collate([test[0]]))
    assert bool(results[0].eval_ann_info) != submits
    evaluator.process(results)
    metrics = evaluator.evaluate(1)
    assert (tmp_path / "upload.zip").is_file() if submits else 0 <= metrics["AP"] <= 1


@pytest.mark.parametrize("name", [name for name in NAMES if "s3dis" in name])
def test_each_s3dis_fold_tests_on_the_area_that_it_did_not_see(name):
    cfg = Config.fromfile(config_path(name), import_custom_modules=False)
    held_out = [f"s3dis_infos_Area_{name[-1]}.pkl"]
    assert cfg.test_dataloader.dataset.ann_file == cfg.val_dataloader.dataset.ann_file == held_out
    assert len({*cfg.train_dataloader.dataset.ann_file} - {*held_out}) == 5
    assert len(cfg.train_dataloader.dataset.ann_file) == 5
