import numpy as np
import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch.nn.functional import softplus

from fixtures.random_scenes import assert_trains, build, make_scene, run
from msta3d.structures.decoder_io import Borders

SMALL = dict(type="GraphPooling", channels=16, edge_channels=8, num_layers=2)
SCALES = "fine", "coarse"


@pytest.fixture
def cfg(tiny_config):
    cfg = tiny_config("msta3d-plus_unet_1xb1-quick_synthetic")
    cfg.model.update(pooling=SMALL, heads=None)
    return cfg


@pytest.fixture
def pooling(plugin):
    torch.manual_seed(0)
    return MODELS.build(dict(SMALL, in_channels=4)).eval()


def pool_row(pooling, feats, coarse):
    """Pool points 4 cm apart on a line, five to a fine superpoint, so that only the next touch."""
    points = torch.zeros(len(feats), 7)
    points[:, 0] = 0.04 * torch.arange(len(feats))
    ids = dict(fine=torch.arange(len(feats)) // 5, coarse=coarse)
    return pooling.pool_scales(feats, points, ids, {k: [int(v.max()) + 1] for k, v in ids.items()})


def test_a_superpoint_is_heard_as_many_neighbours_away_as_there_are_layers(pooling):
    feats = torch.randn(40, 4, requires_grad=True)
    pooled, borders = pool_row(pooling, feats, torch.zeros(40, dtype=torch.long))
    pooled["fine"][3, 0].backward()
    assert feats.grad.view(8, -1).any(1).tolist() == [0, 1, 1, 1, 1, 1, 0, 0] and borders is None


def test_a_coarse_superpoint_is_the_mean_of_the_fine_ones_that_it_meets(pooling):
    pooled, _ = pool_row(pooling, torch.randn(20, 4), (torch.arange(20) >= 7).long())
    fine = pooled["fine"]
    torch.testing.assert_close(pooled["coarse"], torch.stack([fine[:2].mean(0), fine[1:].mean(0)]))


def test_training_gets_each_border_once(pooling):
    _, borders = pool_row(pooling.train(), torch.randn(20, 4), torch.arange(20) // 10)
    assert borders.pairs.T.tolist() == [[0, 1], [1, 2], [2, 3]] and borders.logits.shape == (3,)


def test_the_border_loss_by_hand(pooling):
    def sample(masks, labels):
        masks = torch.tensor(masks).bool().view(-1, len(labels))
        targets = InstanceData(superpoint_masks=masks)
        return Det3DDataSample(gt_instances_3d=targets, superpoint_labels=torch.tensor(labels))

    # Two chairs, two pieces of wall and one of floor; then a scene without objects.
    chairs = sample([[1, 1, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]], [2, 2, 2, 19, 19, 20])
    bare = sample([], [19, 19, 20])
    pairs = torch.tensor([[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [6, 7], [7, 8]]).T
    same, logits = torch.tensor([1, -1, -1, 1, -1, 1, -1]), torch.randn(7)
    loss = pooling.loss(Borders(pairs, logits), [chairs, bare], void=18)
    torch.testing.assert_close(loss, 2 * softplus(-same * logits).mean())
    # Were the walls unlabelled, nothing would be known of the borders among them.
    loss = pooling.loss(Borders(pairs, logits), [chairs, bare], void=19)
    torch.testing.assert_close(loss, 2 * softplus(-same * logits)[[0, 1, 2, 4, 6]].mean())


@torch.no_grad()
def test_a_batch_equals_its_scenes_one_by_one(cfg):
    model = build(cfg).eval()
    scenes = [
        make_scene(cfg, side=1.0),
        make_scene(cfg, points=1, superpoints=1, instances=0),
        make_scene(cfg, points=300, superpoints=17, side=0.8, seed=1),
    ]
    points, samples = [s["inputs"]["points"] for s in scenes], [s["data_samples"] for s in scenes]
    feats = [torch.randn(len(rows), model.backbone.out_channels) for rows in points]
    together = model.pool(torch.cat(feats), torch.cat(points), samples)
    for index, sample in enumerate(samples):
        alone = model.pool(feats[index], points[index], [sample])
        for scale in SCALES:
            torch.testing.assert_close(together[scale].scene(index).values, alone[scale].values)
            torch.testing.assert_close(together[scale].scene(index).xyz, alone[scale].xyz)


def test_every_weight_learns(cfg):
    model = build(cfg)
    assert_trains(model, [make_scene(cfg, side=1.0), make_scene(cfg, side=1.0, instances=0)])
    assert not [name for name, p in model.pooling.named_parameters() if not p.grad.any()]


def test_a_scene_without_borders_trains_and_predicts(cfg):
    model, scenes = build(cfg), [make_scene(cfg, superpoints=1, instances=1)]
    assert_trains(model, scenes)
    assert run(model, scenes, "loss")["loss_border"] == 0
    with torch.no_grad():
        (sample,) = run(model.eval(), scenes, "predict")
    assert sample.pred_instances_3d.scores_3d.isfinite().all()


def test_it_trains_in_mixed_precision(cfg):
    model, scenes = build(cfg), [make_scene(cfg, side=1.0)]
    exact = run(model, scenes, "loss")["loss_border"].item()
    with torch.autocast("cpu", torch.bfloat16):
        loss = run(model, scenes, "loss")["loss_border"]
    loss.backward()
    assert loss.item() == pytest.approx(exact, rel=0.05)


def test_a_frozen_pooling_has_no_loss(cfg):
    cfg.model.frozen = ["pooling"]
    assert "loss_border" not in run(build(cfg), [make_scene(cfg)], "loss")


@pytest.mark.gpu
@torch.no_grad()
def test_a_gpu_pools_as_the_cpu_does(cfg):
    model, scene = build(cfg).eval(), make_scene(cfg, side=1.0)
    points, sample = scene["inputs"]["points"], scene["data_samples"]
    feats = torch.randn(len(points), model.backbone.out_channels)
    expected = model.pool(feats, points, [sample])
    found = model.cuda().pool(feats.cuda(), points.cuda(), [sample.cuda()])
    for scale in SCALES:
        np.testing.assert_allclose(found[scale].values.cpu(), expected[scale].values, atol=1e-2)


def test_wrong_settings_are_named(pooling):
    with pytest.raises(ValueError, match="channels=20 is no multiple of 8"):
        MODELS.build(dict(SMALL, in_channels=4, channels=20))
    with pytest.raises(ValueError, match="AddHeightAndSlope"):
        pooling.pool_scales(torch.zeros(1, 4), torch.zeros(1, 6), {}, {})
