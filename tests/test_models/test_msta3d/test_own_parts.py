"""Layers, losses and costs that a config adds."""

import pytest
import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS, TASK_UTILS
from mmengine.structures import InstanceData

from fixtures.random_scenes import assert_trains, build, make_scene, run
from msta3d.models.msta3d import TwinAttentionLayer
from msta3d.structures.decoder_io import DecoderOutput

pytestmark = pytest.mark.usefixtures("plugin")

# Three queries that differ only in their boxes, of which the last two fit the objects crosswise.
CORNERS = torch.tensor([[0.0, 0, 0, 1, 1, 1], [4, 4, 4, 5, 5, 5]])
OUTPUT = DecoderOutput(
    torch.zeros(1, 3, 3),
    torch.ones(1, 3, 4),
    torch.zeros(1, 3),
    torch.stack([CORNERS[1] + 9, CORNERS[1] + 0.25, CORNERS[0] - 0.5])[None],
)
TARGET = InstanceData(
    labels_3d=torch.tensor([1, 0]), superpoint_masks=torch.eye(2, 4).bool(), corners=CORNERS
)
BY_BOXES = dict(type="HungarianMatcher", costs=[dict(type="CornerL1Cost", weight=2)])


class WatchingLayer(TwinAttentionLayer):
    def forward(self, *inputs):
        self.positions = inputs[-1]
        return super().forward(*inputs)


class SizeLoss(torch.nn.Module):
    def forward(self, pred, truth):
        self.seen = pred, truth
        return F.l1_loss(pred.masks.sigmoid().sum(1), truth.masks.sum(1))


def criterion(**terms):
    loss_cls = dict(type="mmdet.CrossEntropyLoss")
    return MODELS.build(dict(terms, type="InstanceCriterion", matcher=BY_BOXES, loss_cls=loss_cls))


@pytest.mark.parametrize("recipe", ["msta3d_unet_1xb2-512e", "msta3d-plus_unet_1xb2-256e"])
def test_a_layer_gets_the_positions_of_queries_and_superpoints(tiny_config, recipe):
    cfg = tiny_config(f"{recipe}_scannet", **{"model.decoder.layer.type": WatchingLayer})
    model, scene = build(cfg).eval(), make_scene(cfg)
    before, xyz = run(model, [scene], "tensor")[1], scene["inputs"]["points"][:, :3]
    ids = scene["data_samples"].superpoints
    fine, coarse = (
        torch.stack([xyz[own == i].mean(0) for i in own.unique()]) for own in (ids.fine, ids.coarse)
    )
    if before.seeds:
        queries = fine[before.seeds.superpoints]
    else:
        queries = (before.boxes[..., :3] + before.boxes[..., 3:]) / 2
    for mode in ("loss", "predict"):
        run(model, [scene], mode)
        given = model.decoder.layers[1].positions
        torch.testing.assert_close(given.tokens, [fine[None], coarse[None]])
        torch.testing.assert_close(given.queries, queries)


def test_a_cost_gets_boxes():
    matcher = TASK_UTILS.build(BY_BOXES)
    assert matcher.cost(OUTPUT, TARGET).tolist() == [[[26, 18], [8.5, 0.5], [1, 9]]]
    assert [rows.tolist() for rows in matcher(OUTPUT, TARGET)] == [[[1, 2]], [[1, 0]]]


def test_further_terms_get_the_matched_pairs():
    built = criterion(
        loss_square=dict(type="mmdet.MSELoss", inputs="box", loss_weight=2),
        loss_size=dict(type=SizeLoss, inputs="instances"),
    )
    losses = built([OUTPUT] * 3, [TARGET])
    assert losses.keys() == {"loss_cls", "loss_square", "loss_size"}
    assert losses["loss_square"].item() == pytest.approx(3 * (0.25**2 + 0.5**2))
    assert losses["loss_size"].item() == pytest.approx(3 * (4 * 0.7310586 - 1))
    pred, truth = built.pair_losses.loss_size.seen
    assert (pred.bboxes - truth.bboxes)[:, 0].tolist() == [0.25, -0.5] * 3
    assert truth.labels.tolist() == [0, 1] * 3


def test_added_parts_train_with_and_without_objects(tiny_config):
    cfg = tiny_config(**{"model.decoder.with_cp": True})
    cfg.model.criterion.matcher.costs.append(dict(type="CornerL1Cost"))
    cfg.model.criterion.update(
        loss_mask=None, loss_dice=None, loss_size=dict(type=SizeLoss, inputs="instances")
    )
    for instances in (0, 4):
        assert_trains(build(cfg), [make_scene(cfg, instances=instances)])


def test_mistaken_terms_are_named():
    with pytest.raises(ValueError, match="loss_mine needs `inputs`"):
        criterion(loss_mine=dict(type="mmdet.MSELoss"))
    with pytest.raises(ValueError, match="no_object is no argument"):
        criterion(no_object=0.5)
    with pytest.warns(UserWarning, match="loss_boxscore=None drops none"):
        criterion(loss_boxscore=None)
