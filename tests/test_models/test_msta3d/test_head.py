"""Heads, frozen parts and cached features on one `MSTA3D`."""

import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

import fixtures.toy_head  # noqa: F401
from msta3d import load_model
from msta3d.datasets.prompts.prompt_dataset import collate_rooms
from msta3d.fileio.checkpoint import describe
from msta3d.structures.errors import InputError

TOY = dict(type="PresenceHead")


@pytest.fixture
def runner(monkeypatch, tmp_path):
    """Returns a function: a runner for one epoch without validation."""
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)
    monkeypatch.setattr(Config, "pretty_text", "")

    def make(cfg):
        cfg.update(work_dir=str(tmp_path), val_cfg=None, val_dataloader=None, val_evaluator=None)
        cfg.log_level, cfg.train_cfg.max_epochs, cfg.visualizer.vis_backends = "ERROR", 1, []
        return RUNNERS.build(cfg)

    return make


def saved(cfg, path, classes):
    """Write the checkpoint of an untrained model, and return its weights."""
    weights = MODELS.build(cfg.model).state_dict()
    torch.save(dict(state_dict=weights, meta=dict(msta3d=describe(classes, cfg.to_dict()))), path)
    return weights


def trusting(model):
    """Return a barely trained model that scores its masks above zero, so that some are kept."""
    for head in filter(None, [model.decoder.mask_score_head, model.decoder.box_score_head]):
        head[-1].bias.data.fill_(1)
    return model


def batch_of(cfg, split, *rows):
    dataset = DATASETS.build(cfg[f"{split}_dataloader"].dataset)
    return pseudo_collate([dataset[row] for row in rows])


def test_a_head_starts_afresh_trains_and_predicts_from_its_checkpoint(
    tiny_config, runner, tmp_path
):
    torch.manual_seed(0)  # Some random weights give no mask at all.
    cfg = tiny_config(finetune_from=str(tmp_path / "plain.pth"))
    classes = DATASETS.build(cfg.train_dataloader.dataset).metainfo["classes"]
    plain = saved(cfg, tmp_path / "plain.pth", classes)
    cfg.model.update(heads=dict(toy=TOY), frozen=["backbone"])
    run = runner(cfg)
    fresh = run.model.presence.weight.clone()
    trained = run.train().eval()
    assert not trained.presence.weight.equal(fresh)
    assert run.message_hub.get_scalar("train/loss_presence").current() > 0
    changed = {k.split(".")[0] for k, v in plain.items() if not v.equal(trained.state_dict()[k])}
    assert changed == {"decoder"}  # The backbone's statistics are frozen too.

    model = trusting(load_model(tmp_path / "epoch_1.pth", device="cpu"))
    assert model.presence.weight.equal(trained.presence.weight.cpu())
    with torch.no_grad():
        for sample in model.test_step(batch_of(cfg, "test", 0, 1)):
            objects, feats = sample.pred_instances_3d, sample.superpoint_feats
            assert len(feats) == sample.num_superpoints["fine"] and len(objects)
            wanted = [model.presence(feats[mask].mean(0)) for mask in objects.masks.members]
            torch.testing.assert_close(objects.presence, torch.stack(wanted))


def test_a_head_fits_its_weights_to_other_classes(tiny_config, runner, tmp_path):
    cfg = tiny_config(finetune_from=str(tmp_path / "other.pth"), **{"model.heads.toy": TOY})
    classes = DATASETS.build(cfg.train_dataloader.dataset).metainfo["classes"]
    weights = saved(cfg, tmp_path / "other.pth", ["pump", *classes[:0:-1]])["presence.weight"]
    run = runner(cfg)
    fresh = run.model.presence.weight[:1].cpu().clone()
    assert run.train_loop.max_epochs
    run.load_or_resume()
    assert run.model.presence.weight.cpu().equal(torch.cat([fresh, weights[1:].flip(0)]))


def test_only_fine_tuning_takes_a_checkpoint_without_the_head(tiny_config, tmp_path):
    saved(tiny_config(), tmp_path / "plain.pth", list("abcdefghijklmnopqr"))
    with pytest.raises(InputError, match=r"presence\.weight is missing"):
        load_model(tmp_path / "plain.pth", tiny_config(**{"model.heads.toy": TOY}))
    assert not load_model(tmp_path / "plain.pth", tiny_config(**{"model.heads.toy": None})).heads


def test_two_heads_cannot_share_a_part(tiny_config):
    with pytest.raises(ValueError, match="already has a part 'presence'"):
        MODELS.build(tiny_config(**{"model.heads": dict(one=TOY, two=TOY)}).model)


def test_prompts_and_naming_combine(prompted_config, runner, encoders, text_cache, tmp_path):
    cfg = prompted_config(**{"model.post_processor.background_thr": 1.0})
    keys = ["text_encoder", "annotation_encoder", "fusion", "retrieval", "embedding_head"]
    keys += ["prompt_dims", "prompt_post_processor", "score_thr", "tracker", "by_names"]
    short = MODELS.build(cfg.model)
    namer = dict(type="CropNamer", encoder=encoders["siglip"], views=1)
    heads = dict(
        prompts=dict({key: cfg.model.pop(key) for key in keys}, type="PromptHead"),
        semantic=cfg.model.pop("heads").semantic,
        toy=TOY,
        naming=dict(type="NamingHead", namer=namer, score_thr=0.0, true_masks=False),
    )
    cfg.model.update(type="MSTA3D", heads=heads)
    run = runner(cfg)
    model = trusting(run.train().eval())
    assert list(model.state_dict()) == [*short.state_dict(), "presence.weight"]
    assert {"train/loss_retrieval", "train/loss_presence"} <= run.message_hub.log_scalars.keys()
    assert load_model(tmp_path / "epoch_1.pth").heads.keys() == heads.keys()

    rooms = cfg.test_dataloader.dataset
    scans = {key: rooms[key] for key in ("data_root", "ann_file", "pipeline", "test_mode")}
    scans = DATASETS.build(dict(scans, type="NamingDataset"))
    with torch.no_grad():
        (asked,) = model.test_step(collate_rooms([DATASETS.build(rooms)[0][:1]]))
        (named,) = model.test_step(pseudo_collate([scans[0]]))
    assert "embeddings" in asked.pred_instances_3d and "embeddings" not in named.pred_instances_3d
    objects = named.pred_instances_3d
    assert objects.masks.members.sum(0).max() == 1  # Naming leaves a point to one object.
    assert objects.presence.shape == (len(objects), model.decoder.num_classes)


def test_cached_features_are_reused_and_follow_the_weights(tiny_config, tmp_path):
    frozen = {"model.frozen": ["backbone", "pooling"], "model.backbone.drop_border": False}
    cfg = tiny_config(**frozen, **{"model.feature_cache": str(tmp_path)})
    model, plain = MODELS.build(cfg.model), MODELS.build(tiny_config(**frozen).model)
    plain.load_state_dict(model.state_dict())
    batch = model.data_preprocessor(batch_of(cfg, "test", 0, 1)).values()
    direct = plain.extract_feat(*batch)
    for _ in range(2):
        for scale, pooled in model.extract_feat(*batch).items():
            torch.testing.assert_close(pooled.values, direct[scale].values)
            torch.testing.assert_close(pooled.xyz, direct[scale].xyz)
        model.backbone.forward = None  # The second time, the files answer.
    assert len(list(tmp_path.iterdir())) == 2
    del model.backbone.forward
    next(model.backbone.parameters()).data += 1
    assert not model.eval().extract_feat(*batch)["fine"].values.allclose(direct["fine"].values)
