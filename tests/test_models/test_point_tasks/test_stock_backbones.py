"""mmdet3d's backbones under our contract, as far as the device allows."""

from importlib.util import find_spec

import pytest
import torch
from mmdet3d.registry import MODELS

from fixtures.freezing import changed_by_a_step
from msta3d.structures.point_batch import PointBatch

LEVELS = dict(
    in_channels=6,
    num_points=(24, 6),
    radius=(0.25, 0.6),
    num_samples=(32, 24),  # No ball is full, so both ball queries take the same points.
    sa_channels=((8, 8), (8, 16)),
)
pytestmark = pytest.mark.usefixtures("plugin")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cpu":
        request.getfixturevalue("mmcv_ops_by_brute_force")
    elif not getattr(find_spec("mmcv._ext"), "has_location", False):
        pytest.skip("needs compiled mmcv")
    return request.param


def assert_keeps_the_contract(backbone, device):
    scenes = [torch.rand(size, 6, device=device) * size / 150 for size in (150, 40)]
    batch = PointBatch.pack(scenes)
    feats, summary = backbone(batch), backbone.encode(batch)
    assert feats.shape == (190, backbone.out_channels) and feats.std(0).max() > 0
    assert summary.shape == (2, backbone.global_channels)
    alone = torch.cat([backbone(PointBatch.pack([scene])) for scene in scenes])
    torch.testing.assert_close(feats, alone, atol=1e-4, rtol=1e-3)
    copies = backbone(PointBatch.pack([torch.cat([scenes[0], scenes[0][:9]])]))
    torch.testing.assert_close(copies[150:], copies[:9])  # Rows are in the input's order.
    return feats


def test_our_set_abstraction_equals_mmdet3ds(device):
    theirs = MODELS.build(
        dict(
            LEVELS,
            type="PointNet2SASSG",
            fp_channels=(),
            sa_cfg=dict(type="PointSAModule", normalize_xyz=False),
        )
    )
    ours = MODELS.build(dict(LEVELS, type="PointNet2Backbone", encoder_only=True))
    for own, stock in zip(ours.parameters(), theirs.parameters(), strict=True):
        own.data = stock.data.normal_().view_as(own).clone()
    points = torch.rand(2, 150, 6, device=device)
    expected = theirs.to(device).eval()(points)["sa_features"][-1].amax(2)
    actual = ours.to(device).eval().encode(PointBatch.pack(list(points)))
    torch.testing.assert_close(actual, expected, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("fp_channels", [((8,), (12,)), ((8,),), ()])
def test_pointnet2_adapter(device, fp_channels, tiny_config):
    stock = dict(LEVELS, type="PointNet2SASSG", fp_channels=fp_channels)
    backbone = MODELS.build(dict(type="PointNet2SASSGAdapter", backbone=stock)).to(device).eval()
    assert_keeps_the_contract(backbone, device).sum().backward()
    assert all(weight.grad is not None for weight in backbone.parameters())
    cfg = dict(type="PointNet2SASSGAdapter", backbone=stock)
    assert changed_by_a_step(tiny_config(), cfg, ["backbone"], device) == {"decoder"}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_minkunet_adapter(device, tiny_config):
    pytest.importorskip("spconv")
    stock = dict(
        type="MinkUNetBackbone",
        in_channels=6,
        base_channels=8,
        num_stages=2,
        encoder_channels=[8, 16],
        decoder_channels=[16, 8],
        sparseconv_backend="spconv",
    )
    cfg = dict(type="MinkUNetAdapter", backbone=stock, voxel_size=0.1)
    first, second = (MODELS.build(cfg).to(device).eval() for _ in range(2))
    second.load_state_dict(dict(first.state_dict()))
    torch.testing.assert_close(second.state_dict(), first.state_dict())
    with torch.set_grad_enabled(device == "cuda"):  # spconv has no backward pass on a CPU.
        feats = assert_keeps_the_contract(second, device)
    if device == "cuda":
        feats.sum().backward()
    assert changed_by_a_step(tiny_config(), cfg, ["backbone"], device) == {"decoder"}
