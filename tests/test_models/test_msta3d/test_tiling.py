"""The model's tiling, around a network that knows the answer for whatever it is shown."""

import numpy as np
import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import DepthPoints
from mmengine.dataset import Compose, pseudo_collate
from mmengine.structures import InstanceData
from scipy.spatial import KDTree

import fixtures.toy_head  # noqa: F401
from msta3d.evaluation.overlaps import count_overlaps
from msta3d.models.msta3d.seams import TileObjects, join_tiles
from msta3d.models.msta3d.tiles import Tiling
from msta3d.ops.objects import to_segmentation
from msta3d.structures.decoder_io import DecoderOutput
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.sparse_masks import SparseMasks

TILING = dict(max_extent=7.0, tile_size=6.0, overlap=2.0, max_points=100_000)


def make_floor(seed, size=(23, 17)):
    """Points and objects: one floor, one long wall and touching boxes, under small superpoints."""
    rng = np.random.default_rng(seed)
    xyz = rng.random((60_000, 3)) * (*size, 0)
    xyz[:, 2] = rng.integers(2, size=len(xyz))
    cells = (xyz[:, :2] // 0.3).astype(int)
    boxes = 2 + cells[:, 0] // 3 * 100 + cells[:, 1] // 4
    instance = np.where(xyz[:, 2] == 0, 0, np.where(cells[:, 1] < 4, 1, boxes))
    fine = (cells[:, 0] * 1000 + cells[:, 1]) * 2 + xyz[:, 2].astype(int)
    return xyz + np.array([40, -9, 0]), np.unique(instance, return_inverse=True)[1], fine


@pytest.fixture
def predict(tiny_config):
    def predict(xyz, instance, fine, heads=None, local=False, **tiling):
        cfg = tiny_config(**{"model.test_cfg": TILING | tiling})
        cfg.model.post_processor.update(min_points=0, score_thr=0.1)
        cfg.model.heads = heads
        cfg.model.backbone.use_xyz = not local
        model, passes = MODELS.build(cfg.model).eval(), []

        def extract(points, samples):
            passes.append(points[0][:, :3])
            return model.pool(points[0][:, 3:].expand(-1, 8), points[0], samples)

        def decode(pooled, last_only):
            owner = pooled["fine"].values[0, :, 0].round().long()
            ids = owner.unique()
            classes = 20.0 * torch.nn.functional.one_hot(ids % 18, 19)
            masks = torch.where(ids[:, None] == owner, 20.0, -20.0)
            return [DecoderOutput(classes[None], masks[None], torch.ones(1, len(ids)))]

        model._extract, model.decoder.forward = extract, decode
        points = DepthPoints(np.c_[xyz, instance], points_dim=4)
        steps = Compose([dict(type="CenterPoints"), dict(type="PackSuperpointInputs")])
        packed = steps(dict(points=points, superpoints=np.c_[fine, fine // 4]))
        (predict.sample,) = model.test_step(pseudo_collate([packed]))
        return predict.sample.pred_instances_3d, passes

    return predict


def assert_exact(objects, xyz, instance):
    masks = objects.masks.dense().numpy()
    ids = instance[masks.argmax(1)]
    assert sorted(ids) == list(range(instance.max() + 1))
    np.testing.assert_array_equal(masks, ids[:, None] == instance)
    np.testing.assert_array_equal(objects.labels_3d, ids % 18)
    np.testing.assert_allclose(objects.scores_3d, 0.995, atol=1e-3)  # What 1 is bent to.
    np.testing.assert_allclose(
        objects.bboxes_3d.dims, [np.ptp(xyz[m], axis=0) for m in masks], atol=1e-4
    )


@pytest.mark.parametrize("seed", range(2))
def test_objects_of_any_size_and_number_are_whole_across_seams(predict, seed):
    xyz, instance, fine = make_floor(seed, (23 + seed, 17 - 4 * seed))
    if seed:  # The floor is one superpoint, as on a mesh.
        fine = np.where(instance == 0, 0, fine)
    objects, passes = predict(xyz, instance, fine)
    assert isinstance(objects.masks, SparseMasks) and len(objects) > 200
    assert_exact(objects, xyz, instance)
    for points in passes:
        assert np.ptp(points.numpy(), axis=0).max() <= 6 and points.mean(0).abs().max() < 1e-3
    assert sum(map(len, passes)) < 2.5 * len(xyz)
    overlaps = count_overlaps(
        objects.masks, objects.labels_3d, objects.scores_3d, instance % 18, instance
    )
    assert (overlaps.iou() == 1).sum() == len(objects)


@pytest.mark.parametrize(("max_points", "most"), [(100_000, 1.1), (20_000, 1.35)])
def test_a_local_backbone_sees_each_place_about_once(predict, max_points, most):
    xyz, instance, fine = make_floor(0)
    objects, passes = predict(xyz, instance, fine, local=True, max_points=max_points)
    assert_exact(objects, xyz, instance)
    assert len(xyz) < sum(map(len, passes)) < most * len(xyz)
    assert max(map(len, passes)) <= max_points


@pytest.mark.parametrize("seed", range(3))
def test_each_point_of_a_tile_has_one_block_that_sees_a_metre_around_it(seed):
    rng = np.random.default_rng(seed)
    xy = rng.random((6000, 2)) * rng.uniform(8, 40, 2)
    xy = np.r_[xy, xy[:3000] + 4000, rng.uniform(1e4, 1e6, (50, 2))].astype(np.float32)
    owners, tree = np.zeros(len(xy), int), KDTree(xy)
    tiling = Tiling(**TILING | dict(max_points=1500))
    tiles = list(tiling.cut(xy))
    seen = np.isin(np.arange(len(xy)), np.concatenate([tile.rows for tile in tiles]))
    for rows, own in tiling.blocks(xy, tiles):
        owners[rows[own]] += 1
        assert np.ptp(xy[rows], axis=0).max() < 25.6
        around = np.concatenate(tree.query_ball_point(xy[rows[own]], 0.99))
        assert np.isin(around[seen[around]], rows).all()
    np.testing.assert_array_equal(owners, seen)


@pytest.mark.parametrize("max_points", [100_000, 500])
def test_a_room_takes_one_pass_of_limited_points(predict, max_points):
    xyz, instance, fine = make_floor(0, (6.9, 5))
    objects, (points,) = predict(xyz, instance, fine, max_points=max_points)
    assert len(points) == len(xyz) if max_points > len(xyz) else len(points) < 1500
    assert_exact(objects, xyz, instance)


@pytest.mark.parametrize(("size", "max_points"), [((15, 9), 100_000), ((6, 5), 500)])
def test_a_head_sees_a_cut_or_thinned_scene_whole(predict, size, max_points):
    xyz, instance, fine = make_floor(0, size)
    heads = dict(toy=dict(type="PresenceHead"))
    objects, _ = predict(xyz, instance, fine, heads, max_points=max_points)
    # Every feature is the object's number, and the head is linear.
    ids, logits = instance[objects.masks.dense().numpy().argmax(1)], objects.presence.detach()
    np.testing.assert_allclose(
        logits, ids[:, None] * logits[ids == 1].numpy(), rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize("size", [(14, 9), (6, 5)])
def test_each_point_gets_its_object_as_mmdet3d_reads_it(predict, size):
    xyz, instance, fine = make_floor(0, size)
    objects, _ = predict(xyz, instance, fine)
    points = predict.sample.pred_pts_seg
    assert len(set(zip(points.pts_instance_mask.tolist(), instance, strict=True))) == len(objects)
    np.testing.assert_array_equal(points.instance_labels[points.pts_instance_mask], instance % 18)
    np.testing.assert_allclose(
        points.instance_scores, np.full(instance.max() + 1, 0.995), atol=1e-3
    )


def test_strays_and_empty_space_change_no_tile():
    xy = make_floor(0)[0][:, :2].astype(np.float32)
    strays = np.random.default_rng(0).uniform(100, 1e6, (300, 2)).astype(np.float32)
    plain, noisy = (list(Tiling(**TILING).cut(points)) for points in (xy, np.r_[xy, strays]))
    for a, b in zip(plain, noisy, strict=True):
        np.testing.assert_array_equal(a.rows, b.rows)
    assert len(list(Tiling(**TILING).cut(np.r_[xy, xy + 4000]))) < 3 * len(plain)


@pytest.mark.parametrize("local", [False, True])
def test_a_scene_in_millimetres_is_not_silently_empty(predict, local):
    xyz, instance, fine = make_floor(0, (4, 4))
    with pytest.warns(UserWarning, match="metres"):
        objects, passes = predict(xyz[:2000] * 1000, instance[:2000], fine[:2000], local=local)
    assert not len(objects) and not passes


def test_tiles_that_disagree_count_by_what_they_see():
    def tile(column, sight, members, labels, scores):
        arrays = np.array(members, bool), np.array(labels), np.array(scores)
        return TileObjects((0, column, 0), np.arange(3), np.array(sight), *arrays)

    left = tile(0, [9, 6, 1], [[1, 1, 0], [0, 0, 1]], [2, 5], [0.8, 0.7])
    right = tile(1, [1, 4, 9], [[1, 1, 0], [1, 1, 0]], [3, 2], [0.6, 0.4])
    table, labels, scores = join_tiles([left, right], 3)
    assert table.toarray().tolist() == [[True, True, False]] * 2 and labels.tolist() == [2, 3]
    np.testing.assert_allclose(scores, [0.75 * 0.8 + 0.25 * 0.4, 0.25 * 0.6], rtol=1e-6)


def test_sparse_masks_act_as_the_dense_ones():
    torch.manual_seed(0)
    dense = SuperpointMasks(torch.rand(9, 30) < 0.2, torch.randint(30, (200,)))
    scores = torch.rand(9).round(decimals=1)
    both = [InstanceData(masks=masks, scores=scores) for masks in (dense, SparseMasks.of(dense))]
    for index in (slice(None), 3, scores > 0.4, torch.tensor([5, 1]), scores > 2):
        a, b = (objects[index] for objects in both)
        assert a.masks.dense().equal(b.masks.to("cpu").dense())
        assert a.masks.flatten(a.scores).equal(b.masks.flatten(b.scores))


def test_an_object_that_better_ones_nearly_cover_is_dropped():
    members = torch.tensor([[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]).bool()
    fine = torch.tensor([0] * 8 + [1, 2, 3])
    objects = InstanceData(
        masks=SuperpointMasks(members, fine),
        labels_3d=torch.arange(4),
        scores_3d=torch.tensor([0.9, 0.8, 0.7, 0.1]),
    )
    superpoints = np.c_[[0, 1, 2, 3, -1], [0, 0, 0, 0, -1]]
    result = to_segmentation(objects, tuple("abcd"), np.zeros((5, 3)), superpoints, 0.5)
    assert result.instance.tolist() == [0, 1, 1, -1, -1] and result.label.tolist() == [0, 2]
