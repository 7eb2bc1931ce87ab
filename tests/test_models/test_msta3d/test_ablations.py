"""No ablation leaves an untrained weight in a prediction."""

import pytest
import torch
from mmdet3d.registry import DATASETS
from mmengine.logging import MMLogger

from fixtures.random_scenes import build, make_scene, run
from msta3d import load_model
from msta3d.engine.weights import WeightLoader
from msta3d.fileio.checkpoint import describe
from msta3d.models.msta3d.post_processing import TopKPostProcessor
from msta3d.structures.decoder_io import DecoderOutput

PAPER, PLUS = "msta3d_unet_1xb2-512e_scannet", "msta3d-plus_unet_1xb2-256e_scannet"
KEEP_ALL = {"model.post_processor": dict(score_thr=-1e9, min_points=0)}
NO_SCORES = {"model.criterion": dict(loss_mask_score=None, loss_box_score=None)}
PARTS = [
    {},
    dict(cross_attn_norm=True),
    dict(mask_coarse_attention=False),
    dict(talking_heads=False),
    dict(scales="fine"),
    dict(scales="coarse"),
    dict(box_query=False),
    dict(regularizer=None),
    dict(box_score=False),
    dict(scales="fine", box_query=False, talking_heads=False),
]
LOSSES = [
    dict(loss_mask=None),
    dict(loss_dice=None),
    dict(loss_mask_score=None),
    dict(loss_box=None),
    dict(loss_box_score=None),
    dict(loss_mask_score=None, loss_box_score=None),
    dict(loss_mask_score=None, loss_box=None, loss_box_score=None),
    dict(loss_mask_score=dict(loss_weight=0), loss_box_score=dict(loss_weight=0.0)),
]
ABLATIONS = [
    *((PAPER, dict(decoder=part)) for part in PARTS),
    (PAPER, dict(backbone=dict(drop_border=False))),
    *((PAPER, dict(criterion=terms)) for terms in LOSSES),
    *(
        (PLUS, dict(criterion={f"loss_{k}": None}))
        for k in ("mask_score", "seed_cls", "seed_center")
    ),
]


@torch.no_grad()
def predicted(model, scene):
    objects = run(model.eval(), [scene], "predict")[0].pred_instances_3d
    assert len(objects)
    return objects.scores_3d, objects.labels_3d, objects.masks.members


@pytest.mark.parametrize(("recipe", "change"), ABLATIONS, ids=str)
def test_every_weight_that_affects_a_prediction_gets_a_gradient(tiny_config, recipe, change):
    cfg = tiny_config(recipe, **KEEP_ALL)
    # As later in training, when masks and boxes are good enough to teach their scores.
    cfg.model.criterion.loss_mask_score.min_iou = cfg.model.criterion.loss_box_score.min_iou = -1
    cfg.merge_from_dict(dict(model=change))
    model, scene = build(cfg), make_scene(cfg)
    sum(run(model, [scene], "loss").values()).backward()
    assert all(w.grad is not None for w in model.parameters() if w.requires_grad)  # For ranks.
    before = predicted(model, scene)
    for weight in model.parameters():
        if weight.grad is None or not weight.grad.any():
            weight.data += torch.randn_like(weight)
    torch.testing.assert_close(predicted(model, scene), before)


@pytest.mark.parametrize(
    ("change", "held"),
    [
        ({}, []),
        (dict(loss_mask_score=None), ["mask_scores"]),
        (dict(loss_box_score=None), ["box_scores"]),
        (dict(loss_box=None), ["box_scores"]),
        (dict(loss_box=None, loss_mine=dict(type="mmdet.MSELoss", inputs="box")), []),
    ],
    ids=str,
)
def test_a_head_without_a_loss_gives_one_unless_the_decoder_is_frozen(tiny_config, change, held):
    for frozen, expected in [((), held), (["decoder"], [])]:
        cfg = tiny_config(**{"model.criterion": change, "model.frozen": frozen})
        last = run(build(cfg), [make_scene(cfg)], "tensor")[-1]
        assert [k for k in ("mask_scores", "box_scores") if (vars(last)[k] == 1).all()] == expected


@pytest.mark.parametrize("random_heads", [False, True], ids=["as saved", "from an earlier release"])
def test_a_checkpoint_keeps_such_heads_out_under_any_loader(tiny_config, tmp_path, random_heads):
    ablated, full = tiny_config(**KEEP_ALL, **NO_SCORES), tiny_config(**KEEP_ALL)
    scene, plain, trained = make_scene(full), build(full), build(ablated)
    weights = (plain if random_heads else trained).state_dict()
    classes = DATASETS.build(full.train_dataloader.dataset).metainfo["classes"]
    saved = dict(state_dict=weights, meta=dict(msta3d=describe(classes, ablated.to_dict())))
    torch.save(saved, path := tmp_path / "ablated.pth")

    plain.load_state_dict(weights)
    last = run(plain.eval(), [scene], "tensor")[-1].scene(0, 30)
    assert (last.mask_scores == 1).all() != random_heads  # Saved weights need no config for it.
    unscaled = DecoderOutput(last.cls_logits, last.mask_logits, torch.ones(24))
    expected = plain.post_processor(unscaled, scene["data_samples"].superpoints.fine).scores_3d

    WeightLoader(plain, None, full, False, MMLogger.get_current_instance()).load(saved, str(path))
    loaded = [load_model(path, config, "cpu") for config in (None, full)]
    for model in (plain, *loaded):
        torch.testing.assert_close(predicted(model, scene)[0], expected)


def test_scores_stay_below_one_in_their_order():
    quality = torch.tensor([1.04, 0.5, 3.0, 0.99, 1.0401, 1.0, 0.995])
    scene = DecoderOutput(torch.tensor([[30.0, 0]] * 7), 60 * torch.eye(7) - 30, quality)
    found = TopKPostProcessor(min_points=0)(scene, torch.arange(7))
    assert found.queries.tolist() == [2, 4, 0, 5, 6, 3, 1]
    assert found.scores_3d[0] < 1 and (found.scores_3d.diff() < 0).all()
    assert found.scores_3d[-2:].tolist() == pytest.approx([0.99, 0.5], abs=1e-5)
