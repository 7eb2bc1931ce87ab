"""A checkpoint under a config that gives its weights another meaning."""

import pytest
from mmengine import Config

from msta3d import load_model
from msta3d.apis.configs import config_path
from msta3d.fileio.checkpoint import read_checkpoint
from msta3d.fileio.stored_settings import setting_changes
from msta3d.structures.errors import InputError

STARTER = "msta3d-plus_pyramid_1xb1-finetune_custom"
PROMPTED = "prompted_unet_1xb1-stage3_synthetic"


def config(name, **overrides):
    cfg = Config.fromfile(config_path(name))
    cfg.merge_from_dict(overrides)
    return cfg


@pytest.mark.parametrize(
    ("weights", "name"),
    [
        ("starter", STARTER),
        ("starter", "msta3d-plus_pyramid_1xb1-starter_varied"),
        ("prompted", PROMPTED),
    ],
)
def test_shipped_weights_fit_their_configs_with_any_free_setting(weights, name):
    free = {
        "model.backbone.backend": "torch",
        "model.backbone.type": "mmdet3d.SparsePyramidUNet",
        "model.decoder.seeder.ratio": 0.5,
        "model.decoder.with_cp": False,
        "model.post_processor.topk": 5,
    }
    assert setting_changes(read_checkpoint(weights), config(name, **free)) == []


def test_each_change_is_named():
    cfg = config(PROMPTED, **{"model.fusion.num_heads": 4})
    del cfg.model.decoder["coarse_radius"], cfg.model.backbone["voxel_size"]
    pipeline = cfg.test_dataloader.dataset.pipeline
    pipeline.remove(dict(type="SymmetricColor"))
    *settings, steps = setting_changes(read_checkpoint("prompted"), cfg)
    assert settings == [
        "model.backbone.voxel_size=0.08 (here 0.02)",
        "model.decoder.coarse_radius=1.5 (here None)",
        "model.fusion.num_heads=2 (here 4)",
    ]
    assert steps.count("SymmetricColor") == 1


def test_load_model_refuses_a_change_unless_it_is_meant():
    cfg = config(STARTER, **{"model.backbone.voxel_size": 0.12})
    message = r"^\S+: it was trained with \S+voxel_size=0.08 \(here 0.12\).*allow_other_settings"
    with pytest.raises(InputError, match=message):
        load_model("starter", cfg)
    cfg.allow_other_settings = True
    assert load_model("starter", cfg).backbone.voxel_size == 0.12
