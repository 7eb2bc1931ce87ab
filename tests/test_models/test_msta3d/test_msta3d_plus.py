"""The parts that MSTA3D+ adds. test_msta3d.py runs the whole model on odd scenes."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS, TASK_UTILS, TRANSFORMS
from mmdet3d.structures import DepthPoints
from mmengine.structures import InstanceData
from torch.utils._python_dispatch import TorchDispatchMode

from msta3d.models.msta3d.superpoint_seeder import SuperpointSeeder
from msta3d.ops.selection import mask_nms, weighted_farthest_points
from msta3d.structures.decoder_io import DecoderOutput, Padded, Seeds

pytestmark = pytest.mark.usefixtures("plugin")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def superpoints(*sizes, channels=5):
    return Padded.pad([torch.randn(s, channels) for s in sizes], [torch.randn(s, 3) for s in sizes])


def test_weighted_farthest_points_equal_brute_force():
    xyz, weights = torch.randn(60, 3), torch.rand(60)
    chosen = [int(weights.argmax())]
    while len(chosen) < 25:
        chosen.append(int((torch.cdist(xyz, xyz[chosen]).amin(1) * weights).argmax()))
    assert weighted_farthest_points(xyz, weights, 25).tolist() == chosen


@pytest.mark.parametrize("value", [0.0, torch.nan])
def test_coincident_or_broken_points_are_each_chosen_once(value):
    chosen = weighted_farthest_points(torch.full((5, 3), value), torch.zeros(5), 5)
    assert sorted(chosen.tolist()) == [0, 1, 2, 3, 4]


def test_mask_nms_equals_a_greedy_loop_over_points():
    members, sizes, scores = torch.rand(40, 12) < 0.3, torch.randint(1, 50, (12,)), torch.rand(40)
    masks, kept = members.repeat_interleave(sizes, 1), []
    for row in scores.argsort(descending=True).tolist():
        if all((masks[row] & masks[k]).sum() <= 0.3 * (masks[row] | masks[k]).sum() for k in kept):
            kept.append(row)
    assert 3 < len(kept) < 30 and mask_nms(members, sizes, scores, 0.3).tolist() == kept
    with torch.autocast("cpu", torch.bfloat16):  # It would round 1001 to 1000.
        pair = torch.tensor([[True, True], [True, False]])
        assert len(mask_nms(pair, torch.tensor([1001, 999]), scores[:2], 0.5)) == 1


def test_the_number_of_queries_follows_the_scene():
    widths = dict(in_channels=5, embed_dims=8, num_classes=3)
    seeder = MODELS.build(dict(type="SuperpointSeeder", min_queries=4, max_queries=30, **widths))
    fine = superpoints(2, 10, 100, 500)
    queries, seeds = seeder(fine)
    assert seeds.counts == [2, 4, 20, 30] and queries.shape == (4, 30, 8)
    for rows, count, size in zip(seeds.superpoints, seeds.counts, fine.sizes, strict=True):
        assert len(rows[:count].unique()) == count and rows.max() < size


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        out = op(*args, **(kwargs or {}))
        self.size = max(self.size, out.numel() if torch.is_tensor(out) else 0)
        return out


def test_the_spatial_regularizer_follows_its_formula_within_q_by_s():
    regularizer = MODELS.build(dict(type="SpatialRegularizer", in_channels=5, embed_dims=8))
    torch.nn.init.normal_(regularizer.slopes.weight)
    fine, centers = superpoints(200), torch.randn(1, 200, 3, requires_grad=True)
    queries, mask_feats, rows = torch.randn(1, 20, 8), torch.randn(1, 200, 8), torch.arange(20) * 7
    with LargestTensor() as largest:
        keys = regularizer.encode(fine, mask_feats, Seeds(rows[None], [20], centers, None))
        logits = regularizer(queries, None, keys)
        logits.sum().backward()
    assert largest.size == 20 * 200 and centers.grad.isfinite().all()
    a, b = F.softplus(regularizer.slopes(queries)).chunk(2, -1)
    to_center, to_seed = (
        ((p[:, rows, None] - p[:, None]).square().sum(-1) + 1e-4).sqrt()
        for p in (centers, fine.xyz)
    )
    torch.testing.assert_close(logits, queries @ mask_feats.mT + 2 - a * to_center - b * to_seed)


def test_a_query_is_matched_to_the_object_under_its_seed():
    masks = torch.tensor([[0, 1, 1, 0, 0], [0, 0, 0, 0, 1]], dtype=torch.bool)
    seeds = Seeds(torch.tensor([4, 0, 2, 1]), [4], torch.zeros(5, 3), None)
    scene = DecoderOutput(
        torch.zeros(2, 4, 3), torch.zeros(2, 4, 5), torch.zeros(2, 4), seeds=seeds
    )
    queries, objects = TASK_UTILS.build(dict(type="SeedMatcher"))(
        scene, InstanceData(superpoint_masks=masks)
    )
    for pairs in torch.stack([queries, objects], -1).tolist():
        assert sorted(pairs) == [[0, 1], [2, 0], [3, 0]]


def test_weighted_pooling_is_a_softmax_over_each_superpoint():
    pooling = MODELS.build(dict(type="WeightedSuperpointPooling", in_channels=4))
    torch.nn.init.normal_(pooling.score.weight)
    feats, index = torch.randn(100, 4), torch.arange(100) % 7
    expected = [pooling.score(feats[index == s]).softmax(0).T @ feats[index == s] for s in range(7)]
    torch.testing.assert_close(pooling(feats, index, 7), torch.cat(expected))


def test_height_and_slope_of_a_floor_a_wall_and_a_ramp():
    u, v = np.random.default_rng(0).random((2, 300))
    xyz = np.concatenate([np.c_[u, v, 0 * u], np.c_[u, 0 * u, 2 * v], np.c_[u, 0.8 * v, 0.6 * v]])
    scene = dict(
        points=DepthPoints(np.c_[xyz + np.array([50, -20, 7]), xyz], points_dim=6),
        superpoints=np.repeat([[9, 0], [2, 0], [5, 0]], 300, 0),
    )
    values = TRANSFORMS.build(dict(type="AddHeightAndSlope"))(scene)["points"].tensor
    np.testing.assert_allclose(
        values[:, 6:], np.c_[xyz[:, 2], np.repeat([1, 0, 0.8], 300)], atol=1e-4
    )


def test_fine_tuning_moves_the_rows_of_both_class_layers(tiny_config):
    name = "msta3d-plus_unet_1xb2-256e_scannet"
    old, new = (
        MODELS.build(tiny_config(name, **{"model.decoder.num_classes": k}).model).decoder
        for k in (3, 1)
    )
    new.load_state_dict(
        old.state_dict() | new.adapt_weights(old.state_dict(), "", ["a", "b", "c"], ["b"])
    )
    for layer in ("cls_head.2.weight", "seeder.cls_head.2.weight", "seeder.cls_head.2.bias"):
        assert new.get_parameter(layer).equal(old.get_parameter(layer)[[1, 3]])


@pytest.mark.parametrize(("most", "counts"), [(None, [50, 4]), (10, [10, 4]), (80, [50, 4])])
def test_training_may_take_fewer_queries(most, counts):
    limits = dict(ratio=0.5, min_queries=1, max_queries=50, max_train_queries=most)
    seeder, fine = SuperpointSeeder(5, 8, 3, **limits), superpoints(200, 8)
    assert seeder(fine)[1].counts == counts and seeder.eval()(fine)[1].counts == [50, 4]
