from dataclasses import replace

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from msta3d import PromptedInferencer
from msta3d.apis.configs import config_path
from msta3d.datasets.prompts.prompt_dataset import collate_rooms
from msta3d.evaluation.prompts.table import TASKS
from msta3d.models.prompted.mask_traits import MaskTraits
from msta3d.structures.decoder_io import Padded
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import KINDS, Prompt

HEADS = ("text_encoder", "annotation_encoder", "fusion", "retrieval", "embedding_head")


def build(cfg, split="train"):
    np.random.seed(0)
    torch.manual_seed(0)
    return MODELS.build(cfg.model), DATASETS.build(cfg[f"{split}_dataloader"].dataset)


def loss_of(model, room):
    return model(**model.data_preprocessor(collate_rooms([room])), mode="loss")


@pytest.fixture(scope="module")
def encoded(prompted_config):
    """A model whose fusion is not idle, and a scan that it has encoded."""
    model, rooms = build(prompted_config())
    torch.nn.init.normal_(model.fusion.block.attn.out_v_proj.weight)
    packed = rooms[0][0]
    with torch.no_grad():
        return model.eval(), model.heads["prompts"].encode(
            packed["inputs"]["points"], packed["data_samples"]
        )


@pytest.mark.parametrize("pairs", [False, True])
def test_only_pairs_of_scans_train_the_embeddings(prompted_config, pairs):
    model, rooms = build(prompted_config(f"prompted_unet_1xb1-stage{2 + pairs}_synthetic"))
    assert ("loss_contrast" in loss_of(model, rooms[0])) == pairs


@pytest.mark.parametrize("learned_queries", [False, True])
def test_the_kinds_of_prompt_together_train_every_new_weight(prompted_config, learned_queries):
    cfg = prompted_config()
    if learned_queries:
        plain = Config.fromfile(config_path("msta3d_unet_1xb1-quick_synthetic")).model
        cfg.model.update(decoder=plain.decoder, criterion=plain.criterion, frozen=())
        cfg.model.decoder.update(seeder=None, coarse_radius=None, box_query=True, num_layers=1)
        cfg.model.decoder.num_classes = 34
    model, rooms = build(cfg)
    torch.nn.init.normal_(model.fusion.block.attn.out_v_proj.weight)
    for kind in KINDS:
        rooms.tasks = {kind: 1}
        room = rooms[0]
        assert room[0]["data_samples"].prompt.kind == kind
        sum(loss_of(model, room).values()).backward()
    for name, value in model.named_parameters():
        if name.startswith((*HEADS, "all_objects")):
            assert value.grad.isfinite().all() and value.grad.any(), name
    assert (next(model.backbone.parameters()).grad is not None) == learned_queries


def test_a_scan_without_objects_gives_a_finite_loss(prompted_config):
    model, rooms = build(prompted_config())
    room = rooms[0]
    for sample in (scan["data_samples"] for scan in room):
        sample.gt_instances_3d = sample.gt_instances_3d[:0]
        sample.prompt = Prompt("text", ("a chair",), targets=torch.zeros(1, 0, dtype=torch.bool))
    assert sum(loss_of(model, room).values()).isfinite()


def test_three_stages_train_and_all_ten_tasks_are_scored(prompted_config, tmp_path, monkeypatch):
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)
    monkeypatch.setattr(Config, "pretty_text", "")
    first = prompted_config().model
    own = {
        *HEADS,
        "type",
        "prompt_dims",
        "frozen",
        "feature_cache",
        "score_thr",
        "tracker",
        "by_names",
    }
    own.add("prompt_post_processor")
    plain = MODELS.build({key: first[key] for key in first.keys() - own} | dict(type="MSTA3D"))
    last = tmp_path / "stage1.pth"
    torch.save(dict(state_dict=plain.state_dict()), last)
    for stage in (2, 3):
        cfg = prompted_config(f"prompted_unet_1xb1-stage{stage}_synthetic", finetune_from=str(last))
        cfg.update(work_dir=str(tmp_path / str(stage)), val_cfg=None, val_dataloader=None)
        cfg.val_evaluator, cfg.train_cfg.max_epochs = None, 1
        runner, last = RUNNERS.build(cfg), tmp_path / f"{stage}/epoch_1.pth"
        runner.train()
    trained = PromptedInferencer(weights=last).model.state_dict()
    for name, value in plain.state_dict().items():  # Frozen, the norms' statistics included.
        assert "cls_head.2" in name or torch.equal(value, trained[name]), name
    assert {key.partition("/")[0] for key in runner.test()} == set(TASKS)


def test_a_scannet_config_scores_sentences_from_a_file(prompted_config, tmp_path):
    lines = ["scan_id,target_id,utterance", "room_val_00000_00,0,the one", "elsewhere,1,another"]
    (tmp_path / "nr3d.csv").write_text("\n".join(lines))
    cfg = prompted_config("prompted_unet_1xb2-stage2_scannet")
    cfg.test_dataloader.dataset.sentences = [str(tmp_path / "nr3d.csv")]
    model, rooms = build(cfg, "test")
    rooms.rooms = [[0]]
    evaluator = Evaluator(cfg.test_evaluator)
    evaluator.dataset_meta = rooms.metainfo
    with torch.no_grad():
        evaluator.process(model.eval().test_step(collate_rooms([rooms[0]])))
    assert evaluator.evaluate(1)["REC/Acc@0.25, nr3d/count"] == 1


def test_before_training_a_prompt_leaves_the_decoder_as_it_was(prompted_config, encoded):
    model, scan = MODELS.build(prompted_config().model).eval(), encoded[1]
    prompted = model.heads["prompts"].decode(scan, Prompt("text", ("a chair",))).scene.mask_logits
    torch.testing.assert_close(
        prompted, model.decoder(scan.pooled)[-1].mask_logits[0], atol=1e-4, rtol=0
    )


def test_fusion_lets_the_prompt_change_the_masks(encoded):
    model, scan = encoded
    a, b = (
        model.heads["prompts"].decode(scan, Prompt("text", (t,))).scene.mask_logits
        for t in ("bed", "a window")
    )
    assert (a - b).abs().max() > 1e-3


def test_padding_a_prompt_changes_nothing(encoded, monkeypatch):
    model, scan = encoded
    prompt, encoder = Prompt("text", ("the desk",)), model.text_encoder
    with torch.no_grad():
        alone = model.heads["prompts"].decode(scan, prompt).logits
        encoder._seen.clear()
        both = encoder.encode_sentences(["the desk", "the largest of the tables by the window"])
        values = both.values[:1].masked_fill(~both.valid[:1, :, None], 1e3)
        assert values.shape[1] > 2 * both.sizes[0]
        monkeypatch.setattr(
            model.heads["prompts"], "_tokens", lambda *_: Padded(values, both.sizes[:1])
        )
        torch.testing.assert_close(
            model.heads["prompts"].decode(scan, prompt).logits, alone, atol=1e-4, rtol=0
        )


def test_reordering_names_reorders_the_scores(encoded):
    model, scan = encoded
    names, order = ("bed", "office chair", "door"), [2, 0, 1]
    first = model.heads["prompts"].decode(scan, Prompt("names", names)).logits
    second = (
        model.heads["prompts"].decode(scan, Prompt("names", tuple(names[k] for k in order))).logits
    )
    torch.testing.assert_close(second, first[:, order], atol=1e-4, rtol=0)
    assert (first[:, 0] - first[:, 1]).abs().max() > 1e-3


def test_an_overlong_sentence_is_refused(encoded):
    with pytest.raises(InputError, match="302 tokens; the limit is 256"):
        encoded[0].heads["prompts"].answer(encoded[1], Prompt("text", ("a " * 300,)))


def test_an_annotation_keeps_the_marked_superpoints_first(encoded, monkeypatch):
    model, scan = encoded
    marks = (torch.arange(len(scan.sizes)) < 5).float()[None]
    prompt = Prompt("box", marks=marks, boxes=torch.tensor([[-9.0, -9, -9, 9, 9, 9]]))
    everything = model.annotation_encoder(scan, prompt)
    assert everything.sizes == [min(256, len(scan.sizes))]
    monkeypatch.setattr(model.annotation_encoder, "max_tokens", 5)
    few = model.annotation_encoder(scan, prompt).values[0]
    only = model.annotation_encoder(scan, replace(prompt, boxes=0 * prompt.boxes)).values[0]
    torch.testing.assert_close(few.sort(0).values, only.sort(0).values)


def test_traits_are_those_of_the_points_under_a_mask(encoded):
    scan = encoded[1]
    members = torch.rand(3, len(scan.sizes), generator=torch.manual_seed(0)) < 0.05
    traits = MaskTraits.of(scan, members.float())
    for row, mask in enumerate(members[:, scan.superpoints]):
        xyz = scan.xyz[mask].double().numpy()
        spreads = [*np.linalg.eigvalsh(np.cov(xyz[:, :2].T, ddof=0))[::-1], xyz[:, 2].var()]
        assert np.allclose(
            traits.look[row, :3], np.log(np.sqrt(12) * np.sqrt(spreads) + 0.05), atol=1e-3
        )
        assert np.allclose(traits.boxes[row], [*xyz.min(0), *xyz.max(0)])


def test_only_a_text_model_that_is_trained_is_stored(prompted_config):
    for frozen in (True, False):
        model = MODELS.build(prompted_config(**{"model.text_encoder.frozen": frozen}).model)
        model.text_encoder.encode_names(["bed"]).values.sum().backward()
        stored = [p for name, p in model.named_parameters() if "word_embeddings" in name]
        assert [bool(p.grad.any()) for p in stored] == [True] * (not frozen)
