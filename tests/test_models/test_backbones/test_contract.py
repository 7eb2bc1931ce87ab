"""What every backbone promises."""

import copy
from dataclasses import replace

import pytest
import torch
from mmdet3d.registry import MODELS

from fixtures.freezing import changed_by_a_step
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch

POINTNET = dict(
    type="PointNetBackbone",
    local_channels=(8,),
    encoder_channels=(16,),
    decoder_channels=(12,),
    tnet_channels=((8,), (8,)),
)
POINTNET2 = dict(
    type="PointNet2Backbone",
    num_points=None,
    radius=(0.3, (0.4, 0.8)),
    num_samples=(6, (4, 8)),
    sa_channels=((8,), ((8,), (4, 8))),
    fp_channels=((8,), (12,)),
)
TRANSFORMER = dict(
    type="PointTransformerBackbone",
    channels=(8, 16, 16),
    num_blocks=(1, 1, 1),
    num_samples=(4, 8, 8),
)
BACKBONES = dict(
    unet=dict(
        type="SparseResUNet", channels=(8, 16), num_blocks=1, voxel_size=0.1, drop_border=False
    ),
    pyramid=dict(
        type="SparsePyramidUNet", in_channels=3, channels=(8, 16, 16), num_blocks=1, voxel_size=0.1
    ),
    pointnet=POINTNET,
    pointnet_voxels=dict(POINTNET, voxel_size=0.2, global_norm_cfg=dict(type="LN")),
    pointnet2=POINTNET2,
    pointnet2_parts=dict(
        POINTNET2,
        num_points=(32, 8),
        global_sa_channels=(16,),
        fp_channels=((8,), (8,), (12,)),
        input_skip=True,
    ),
    transformer=TRANSFORMER,
    transformer_voxels=dict(TRANSFORMER, voxel_size=0.2),
)
pytestmark = pytest.mark.parametrize("name", BACKBONES)


def build(name, **changes):
    torch.manual_seed(0)
    backbone = MODELS.build({**BACKBONES[name], **changes})
    for weight in backbone.parameters():  # So that the T-Nets do something.
        weight.data += 0.05 * torch.randn_like(weight)
    return backbone


@pytest.fixture
def scenes(plugin):
    """Scenes in the same space, some smaller than any neighbourhood."""
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(size, 6, generator=generator) for size in (300, 1, 3, 90)]


def both(backbone, scenes):
    batch = PointBatch.pack(scenes)
    return backbone(batch), backbone.encode(batch)


def test_every_weight_learns_from_a_ragged_batch(name, scenes):
    backbone = build(name)
    feats, summary = both(backbone, scenes)
    assert feats.shape == (394, backbone.out_channels)
    assert summary.shape == (4, backbone.global_channels)
    (feats * torch.randn_like(feats)).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in backbone.parameters())
    assert all(weight.grad.any() for weight in backbone.parameters() if weight.ndim > 1)
    copy.deepcopy(backbone)


def test_a_scene_does_not_depend_on_its_batch_mates(name, scenes):
    backbone = build(name).eval()
    alone = [torch.cat(parts) for parts in zip(*(both(backbone, [s]) for s in scenes), strict=True)]
    torch.testing.assert_close(both(backbone, scenes), tuple(alone), atol=1e-4, rtol=1e-4)


def test_shuffling_the_points_shuffles_the_rows(name, scenes):
    backbone, order = build(name).eval(), torch.tensor([0, *(1 + torch.randperm(299))])
    feats, summary = both(backbone, scenes[:1])
    assert feats.std(0).max() > 1e-3
    shuffled = both(backbone, [scenes[0][order]])
    torch.testing.assert_close(shuffled, (feats[order], summary), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("index", [1, 2])
def test_it_trains_on_one_tiny_scene(name, scenes, index):
    feats = build(name)(PointBatch.pack([scenes[index]]))
    feats.sum().backward()
    assert feats.isfinite().all()


def test_it_can_ignore_where_a_scene_is(name, scenes):
    blind = {} if name == "pyramid" else dict(use_xyz=False)  # That one never reads positions.
    backbone, batch = build(name, in_channels=3, **blind).eval(), PointBatch.pack(scenes[:1])
    if name != "pointnet2_parts":  # Its last level groups the positions themselves.
        moved = replace(batch, xyz=batch.xyz + 2)
        torch.testing.assert_close(backbone(moved), backbone(batch), atol=1e-3, rtol=1e-3)
    with pytest.raises(ValueError, match="in_channels=6"):
        build(name, in_channels=6, **blind)(batch)


def test_bad_scenes_and_weights_are_refused(name, scenes):
    backbone = build(name)
    for bad in (scenes[0][:0], scenes[0] * torch.nan):
        with pytest.raises(InputError):
            backbone(PointBatch.pack([scenes[3], bad]))
    with pytest.raises(InputError, match="missing"):
        backbone.load_state_dict({}, strict=False)


def test_frozen_it_keeps_its_weights_and_statistics(name, tiny_config):
    for frozen, changed in [((), {"backbone", "decoder"}), ("backbone", {"decoder"})]:
        assert changed_by_a_step(tiny_config(), BACKBONES[name], frozen) == changed


def test_autocast_stays_close(name, scenes):
    backbone, batch = build(name).eval(), PointBatch.pack(scenes)
    with torch.autocast("cpu", torch.bfloat16):
        feats = backbone(batch).float()
    feats.sum().backward()
    torch.testing.assert_close(feats, backbone(batch), atol=0.1, rtol=0.1)


@pytest.mark.gpu
def test_a_gpu_gives_the_same(name, scenes):
    backbone = build(name).eval()
    expected = both(backbone, scenes)
    actual = both(backbone.cuda(), [scene.cuda() for scene in scenes])
    torch.testing.assert_close(actual, expected, atol=1e-2, rtol=1e-2, check_device=False)
    actual[0].sum().backward()
