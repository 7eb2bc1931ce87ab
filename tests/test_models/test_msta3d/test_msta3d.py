from copy import deepcopy

import numpy as np
import pytest
import torch
from mmdet3d.registry import MODELS, TASK_UTILS
from mmengine import Config
from mmengine.model import convert_sync_batchnorm
from mmengine.runner.checkpoint import load_state_dict
from mmengine.structures import InstanceData

from fixtures.random_scenes import assert_trains, build, make_scene, run
from msta3d.apis.configs import config_path
from msta3d.structures.decoder_io import Padded
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.usefixtures("plugin")

PAPER = "msta3d_unet_1xb2-512e_scannet"
PLUS = "msta3d-plus_unet_1xb2-256e_scannet"
RECIPES = [PAPER, PLUS]
ABLATIONS = dict(
    fine_only={"model.decoder.scales": "fine"},
    coarse_only={"model.decoder.scales": ["coarse"]},
    no_box_query={"model.decoder.box_query": False},
    no_regularizer={"model.decoder.regularizer": None},
    no_box_score={"model.decoder.box_score": False},
    cross_attn_norm={"model.decoder.cross_attn_norm": True},
    free_coarse_attention={"model.decoder.mask_coarse_attention": False},
    plain_heads={"model.decoder.talking_heads": False},
)
NARROW_TYPES = [
    ("cpu", torch.bfloat16),
    pytest.param(
        "cpu",
        torch.float16,
        marks=pytest.mark.skipif(torch.__version__ < "2.4", reason="torch lacks it on a CPU"),
    ),
    pytest.param("cuda", torch.bfloat16, marks=pytest.mark.gpu),
    pytest.param("cuda", torch.float16, marks=pytest.mark.gpu),
]


def test_the_full_size_model_has_the_authors_parameters():
    model = build(Config.fromfile(config_path(PAPER)))
    assert sum(parameter.numel() for parameter in model.parameters()) == 17_781_545


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    "scenes",
    [
        [dict(instances=0)],
        [dict(instances=0), dict(points=100, superpoints=7)],
        [dict(superpoints=1)],
        [dict(points=1, superpoints=1)],
        [dict(superpoints=90, instances=40), dict(superpoints=1)],
    ],
    ids=["no instance", "unequal", "one superpoint", "one point", "more instances than queries"],
)
def test_odd_scenes_train_and_predict(tiny_config, recipe, scenes):
    cfg = tiny_config(recipe)
    model, scenes = build(cfg), [make_scene(cfg, **scene) for scene in scenes]
    assert_trains(model, scenes)
    for scene, result in zip(scenes, run(model.eval(), scenes, "predict"), strict=True):
        objects = result.pred_instances_3d
        assert objects.masks.dense().shape == (len(objects), len(scene["inputs"]["points"]))


@pytest.mark.parametrize("overrides", ABLATIONS.values(), ids=ABLATIONS)
def test_each_option_changes_the_model_and_leaves_no_dead_weight(tiny_config, overrides):
    cfg = tiny_config(**overrides)
    scenes, model, paper = [make_scene(cfg)], build(cfg), build(tiny_config())
    assert_trains(model, [make_scene(cfg, instances=0)])
    assert_trains(model, scenes)
    shared = {k: v for k, v in model.state_dict().items() if k in paper.state_dict()}
    for name, value in paper.state_dict().items():
        if name in shared and shared[name].shape == value.shape:
            value.copy_(shared[name])
    assert run(model, scenes, "loss") != run(paper, scenes, "loss")


@pytest.mark.parametrize("recipe", RECIPES)
def test_without_the_border_option_batch_mates_change_nothing(tiny_config, recipe):
    def largest_change(drop_border):
        cfg = tiny_config(recipe, **{"model.backbone.drop_border": drop_border})
        scene = make_scene(cfg, side=3.1)  # 21 voxels, an odd number.
        mate = make_scene(cfg, points=900, superpoints=300, side=5.9, seed=1)
        model = build(cfg).eval()
        alone = run(model, [scene], "tensor")[-1].scene(0, 30)
        joint = run(model, [mate, scene], "tensor")[-1].scene(1, 30)
        return (alone.mask_logits - joint.mask_logits).abs().max() / alone.mask_logits.abs().max()

    assert largest_change(drop_border=False) < 1e-5
    assert recipe != PAPER or largest_change(drop_border=True) > 1e-5


def test_boxes_enclose_the_masks_in_the_input_frame(tiny_config):
    cfg = tiny_config(**{"model.post_processor": dict(score_thr=-1e9, min_points=0)})
    scene = make_scene(cfg)
    objects = run(build(cfg).eval(), [scene], "predict")[0].pred_instances_3d
    xyz = torch.from_numpy(np.random.default_rng(0).random((600, 3)) * 3 + 10).float()
    low, high = torch.stack([torch.stack(xyz[m].aminmax(dim=0)) for m in objects.masks.dense()], 1)
    torch.testing.assert_close(objects.bboxes_3d.gravity_center, (low + high) / 2)
    torch.testing.assert_close(objects.bboxes_3d.dims, high - low)
    assert objects[torch.tensor([2, 0])].masks.dense().equal(objects.masks.dense()[[2, 0]])


def test_the_regularizer_equals_its_literal_form():
    torch.manual_seed(0)
    regularizer = MODELS.build(dict(type="BoxRegularizer", in_channels=5, embed_dims=16))
    feats, mask_feats = torch.randn(2, 11, 5), torch.randn(2, 11, 10)
    queries, boxes = torch.randn(2, 7, 16), torch.randn(2, 7, 6)
    gaps = boxes[:, :, None] - regularizer.superpoint_boxes(feats)[:, None]
    literal = regularizer.proj(torch.cat([mask_feats[:, None].expand(-1, 7, -1, -1), gaps], -1))
    keys = regularizer.encode(Padded(feats, [11, 11]), mask_feats, None)
    torch.testing.assert_close(
        regularizer(queries, boxes, keys), (literal * queries[:, :, None]).sum(-1)
    )


def test_the_mask_cost_equals_that_of_mmdet():
    torch.manual_seed(0)
    sides = (
        InstanceData(masks=9 * torch.randn(6, 40)),
        InstanceData(masks=torch.rand(3, 40).round()),
    )
    kinds = ("MaskBCECost", "mmdet.CrossEntropyLossCost")
    torch.testing.assert_close(*(TASK_UTILS.build(dict(type=k, weight=2))(*sides) for k in kinds))


def test_the_decoder_takes_tokens_that_a_caller_changed(tiny_config):
    decoder = build(tiny_config()).decoder
    pooled = dict(fine=Padded(torch.randn(1, 9, 8), [9]), coarse=Padded(torch.randn(1, 4, 8), [4]))
    tokens = decoder.project(pooled)
    assert decoder(pooled, tokens)[-1].cls_logits.equal(decoder(pooled)[-1].cls_logits)
    tokens["coarse"] = tokens["coarse"] + 1
    assert not decoder(pooled, tokens)[-1].cls_logits.equal(decoder(pooled)[-1].cls_logits)


def test_bad_points_name_their_scene(tiny_config):
    cfg = tiny_config()
    model, scenes = build(cfg), [make_scene(cfg), make_scene(cfg, seed=1)]
    scenes[1]["inputs"]["points"][5, 0] = torch.nan
    with pytest.raises(InputError, match=r"scene1\.bin.*not finite"):
        run(model, scenes, "loss")
    scenes[1]["inputs"]["points"] = scenes[1]["inputs"]["points"][10:]
    with pytest.raises(InputError, match=r"scene1\.bin: 600 superpoint ids for 590 points"):
        run(model, scenes, "loss")


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"model.backbone.in_channels": 9}, r"backbone\.stem\.weight is \(27, 6, 8\) in it"),
        ({"model.decoder.num_layers": 3}, r"decoder\.layers\.2\..* is missing"),
        ({"model.decoder.box_score": False}, r"decoder\.box_score_head\..* is not in the model"),
    ],
)
def test_weights_that_do_not_fit_are_an_error_even_when_not_strict(tiny_config, overrides, named):
    weights = dict(build(tiny_config()).state_dict())
    with pytest.raises(InputError, match=named):
        load_state_dict(build(tiny_config(**overrides)), weights, strict=False)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(("device", "dtype"), NARROW_TYPES)
def test_mixed_precision_stays_close(tiny_config, recipe, device, dtype):
    cfg = tiny_config(recipe, **{"model.backbone.backend": "torch" if device == "cpu" else "auto"})
    model, scenes = build(cfg).to(device), [make_scene(cfg), make_scene(cfg, superpoints=9)]
    exact = sum(run(model, scenes, "loss").values())
    with torch.autocast(device, dtype):
        loss = sum(run(model, scenes, "loss").values())
        results = run(model.eval(), scenes, "predict")
    loss.backward()
    torch.testing.assert_close(loss, exact, rtol=0.05, atol=0)
    assert results[0].pred_instances_3d.scores_3d.dtype == torch.float32


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(("device", "dtype"), NARROW_TYPES)
def test_mixed_precision_stays_finite_on_extreme_scenes(tiny_config, recipe, device, dtype):
    cfg = tiny_config(recipe, **{"model.backbone.backend": "torch" if device == "cpu" else "auto"})
    scenes = [
        make_scene(cfg, side=1300.0, superpoints=300),  # Its squares and volumes overflow float16.
        make_scene(cfg, points=70_000, superpoints=2, side=0.5),  # So do its counts.
        make_scene(cfg, points=1, superpoints=1, instances=0),
    ]
    model = build(cfg).to(device)
    with torch.autocast(device, dtype):
        losses = run(model, scenes, "loss")
        results = run(model.eval(), scenes[1:], "predict")
    assert all(loss.isfinite() and loss.dtype == torch.float32 for loss in losses.values())
    # Training finds a scale at which float16 holds the gradients.
    (sum(losses.values()) * (2**-6 if dtype == torch.float16 else 1)).backward()
    assert not [name for name, p in model.named_parameters() if not p.grad.isfinite().all()]
    assert all(result.pred_instances_3d.scores_3d.isfinite().all() for result in results)


def test_a_regularization_loss_reads_the_modules(tiny_config):
    class Penalty(torch.nn.Module):
        def forward(self, modules):
            return sum(m.weight.sum() for m in modules if isinstance(m, torch.nn.LayerNorm))

    cfg = tiny_config()
    model, scenes = build(cfg), [make_scene(cfg)]
    plain, penalty = run(model, scenes, "loss"), Penalty()(model.modules())
    for setting, count in [(dict(type=Penalty), 1), ([dict(type=Penalty)] * 2, 2)]:
        cfg.model.loss_regularization = setting
        assert run(build(cfg), scenes, "loss") == plain | dict(loss_regularize=count * penalty)


def test_synchronised_norms_keep_the_weights_and_the_result(tiny_config):
    cfg = tiny_config()
    model, scenes = build(cfg), [make_scene(cfg)]
    synchronised = convert_sync_batchnorm(deepcopy(model))
    assert any(isinstance(module, torch.nn.SyncBatchNorm) for module in synchronised.modules())
    losses = [run(each, scenes, "loss") for each in (model, synchronised)]
    torch.testing.assert_close(*losses, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(model.state_dict(), synchronised.state_dict(), rtol=1e-4, atol=1e-5)
