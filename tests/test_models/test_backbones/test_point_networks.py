import copy
import runpy
from pathlib import Path

import pytest
import torch

from msta3d.models.backbones.point_layers import BATCH_NORM
from msta3d.models.backbones.point_transformer import PointTransformerBackbone
from msta3d.models.backbones.pointnet import PointNetBackbone, TNetPenalty
from msta3d.models.backbones.vector_attention import Neighbourhoods, VectorAttention
from msta3d.models.point_tasks.pointwise_head import PointwiseHead
from msta3d.ops.cloud import Cloud
from msta3d.structures.point_batch import PointBatch

LITERAL = Path(__file__).parents[3] / "tools/baselines/point_transformer.py"
SMALL_POINTNET = dict(
    local_channels=(4,), encoder_channels=(8,), decoder_channels=(8,), tnet_channels=((8,), (8,))
)
pytestmark = pytest.mark.usefixtures("plugin")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_point_transformer_has_its_published_size():
    with torch.device("meta"):
        parts = PointTransformerBackbone(in_channels=6), PointwiseHead(channels=32, num_classes=13)
    assert sum(weight.numel() for part in parts for weight in part.parameters()) == 7_767_729


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_point_transformer_equals_its_literal_form_in_training(dtype):
    sizes = dict(channels=(16, 24, 32), num_blocks=(1, 2, 1), num_samples=(8, 6, 6))
    ours = PointTransformerBackbone(**sizes, with_cp=True).to(dtype)
    literal, points, grad = copy.deepcopy(ours), torch.rand(500, 6).to(dtype), torch.randn(500, 16)
    actual = ours(PointBatch.pack([points]))
    expected = runpy.run_path(str(LITERAL))["literal_forward"](literal, points)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)
    actual.backward(grad), expected.backward(grad)
    a, b = (torch.cat([w.grad.flatten() for w in m.parameters()]) for m in (ours, literal))
    if dtype == torch.float64:  # In float32, rounding decides on which side of a ReLU a value is.
        assert (a - b).norm() < 1e-4 * b.norm()
    torch.testing.assert_close(ours.state_dict(), literal.state_dict(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("training", [True, False])
def test_the_fused_attention_has_the_gradients_of_the_plain_one(training):
    fused, x = VectorAttention(16, 8, BATCH_NORM).train(training), torch.randn(40, 16)
    near, grad, results = Neighbourhoods(Cloud(torch.rand(40, 3), [40]), 4), torch.randn(40, 16), []
    for module, rows in (fused, x), (copy.deepcopy(fused).double(), x.double()):
        y = module(rows.requires_grad_(), near)
        results.append([y, *torch.autograd.grad(y, [rows, *module.parameters()], grad.to(y))])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3, check_dtype=False)


def test_repeated_neighbours_get_no_attention():
    attention, x = VectorAttention(16, 8, BATCH_NORM).eval(), torch.randn(3, 16)
    cloud = Cloud(torch.rand(3, 3), [3])
    torch.testing.assert_close(*(attention(x, Neighbourhoods(cloud, k)) for k in (3, 8)))


def test_a_fresh_tnet_is_the_identity():
    backbone = PointNetBackbone(**SMALL_POINTNET)
    backbone.init_weights()
    for tnet, x in (
        (backbone.input_tnet, torch.randn(9, 3)),
        (backbone.feature_tnet, torch.randn(9, 4)),
    ):
        torch.testing.assert_close(tnet(x, [4, 5]), x)
    assert TNetPenalty()(backbone.modules()) == 0


def test_the_penalty_sums_the_feature_matrices_once():
    backbone = PointNetBackbone(**SMALL_POINTNET)
    backbone.input_tnet.out.bias.data *= 5
    backbone.feature_tnet.out.bias.data *= 2  # AAᵀ - I = 3 I, in 4 dimensions, for 2 scenes.
    backbone(PointBatch.pack([torch.rand(5, 6), torch.rand(7, 6)]))
    penalty = TNetPenalty()(backbone.modules())
    assert penalty.requires_grad and penalty.item() == pytest.approx(0.001 * 9 * 4 * 2 / 2)
    assert TNetPenalty()(backbone.modules()) == 0


def test_the_global_feature_reaches_a_single_scene_under_layer_norm():
    backbone = PointNetBackbone(**SMALL_POINTNET, global_norm_cfg=dict(type="LN"))
    (backbone(PointBatch.pack([torch.rand(50, 6)])) * torch.randn(50, 8)).sum().backward()
    assert backbone.encoder[0].weight.grad.abs().max() > 1e-2


def test_pointnet_predicts_the_same_in_chunks(monkeypatch):
    backbone = PointNetBackbone(**SMALL_POINTNET).eval()
    batch = PointBatch.pack([torch.rand(50, 6), torch.rand(7, 6)])
    whole = backbone(batch)
    monkeypatch.setattr("msta3d.models.backbones.pointnet.CHUNK", 16)
    with torch.no_grad():
        torch.testing.assert_close(backbone(batch), whole)
