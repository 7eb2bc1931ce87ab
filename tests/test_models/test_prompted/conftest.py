import string

import pytest
import torch
from mmengine import Config

from msta3d.apis.configs import config_path
from msta3d.apis.generate_rescans import generate_rescans


@pytest.fixture(scope="session")
def rescans(tmp_path_factory):
    """One training room with two scans, and one validation room with three. Read only."""
    folder = tmp_path_factory.mktemp("rescans")
    return generate_rescans(folder, 1, val_rooms=1, test_rooms=0, workers=1).parent


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """The folder of a tiny random BERT that reads letter by letter."""
    transformers = pytest.importorskip("transformers")
    folder, letters = tmp_path_factory.mktemp("bert"), string.ascii_lowercase
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    (folder / "vocab.txt").write_text("\n".join(words))
    torch.manual_seed(0)
    sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(
        folder
    )
    return str(folder)


@pytest.fixture(scope="session")
def prompted_config(rescans, text_model, plugin):
    """Returns a function: a shipped config at the least widths, on `rescans`, with overrides."""

    def load(name="prompted_unet_1xb1-stage3_synthetic", **overrides):
        cfg = Config.fromfile(config_path(name))
        cfg.model.backbone.update(channels=(8, 8, 16), num_blocks=1, voxel_size=0.15)
        cfg.model.decoder.update(embed_dims=16, num_layers=1, num_heads=2, ffn_dims=16)
        cfg.model.update(prompt_dims=8, feature_cache=None)
        cfg.model.fusion.update(inner_dims=8, num_heads=2)
        cfg.model.text_encoder.update(name=text_model, text_dims=8)
        for loader, split in (("train", "train"), ("val", "val"), ("test", "val")):
            loader = cfg[f"{loader}_dataloader"]
            loader.update(num_workers=0, persistent_workers=False)
            files = dict(data_root=str(rescans), ann_file=f"scannet_infos_{split}.pkl")
            loader.dataset.update(files, sentences=[])
        cfg.update(log_level="ERROR", finetune_from=None)
        cfg.visualizer.vis_backends = []
        cfg.merge_from_dict(overrides)
        return cfg

    return load
