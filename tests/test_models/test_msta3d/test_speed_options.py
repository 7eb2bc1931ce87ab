import pytest
import torch
from mmdet3d.registry import MODELS
from torch import nn

from msta3d.kernels import voxel_grid
from msta3d.kernels.devices import cpu_has_bfloat16
from msta3d.kernels.sparse_conv.cpu_kernels import INT16
from msta3d.structures.decoder_io import Padded
from msta3d.structures.point_batch import PointBatch

pytestmark = pytest.mark.usefixtures("plugin")


def backbone(**options):
    torch.manual_seed(0)
    model = MODELS.build(dict(type="SparseResUNet", channels=(8, 16), **options))
    return model, PointBatch.pack([torch.rand(size, 6) / 5 for size in (300, 200)])


def decoder(**options):
    torch.manual_seed(0)
    sizes = dict(in_channels=8, num_queries=5, embed_dims=16, num_layers=2, ffn_dims=16)
    pooled = {s: Padded.pad([torch.randn(9, 8), torch.randn(4, 8)]) for s in ("fine", "coarse")}
    return MODELS.build(dict(type="TwinAttentionDecoder", **sizes, **options)), pooled


def run(model, inputs):
    output = model(inputs)
    output = output[-1].mask_logits if isinstance(output, list) else output
    output.square().mean().backward()
    return output


@pytest.mark.parametrize("build", [backbone, decoder])
def test_checkpointing_keeps_less_for_the_same_gradients_and_statistics(build):
    results, kept = [], []

    def count(tensor):
        kept[-1] += tensor.numel()
        return tensor.detach()

    for with_cp in (False, True):
        model, inputs = build(with_cp=with_cp)
        kept.append(0)
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            run(model, inputs)
        results.append([*(p.grad for p in model.parameters()), *model.buffers()])
    torch.testing.assert_close(*results)
    assert kept[1] < 0.7 * kept[0]


@pytest.mark.parametrize("build", [backbone, decoder])
def test_bfloat16_stays_close(build):
    exact, rounded = (run(*build(bfloat16=on)) for on in (False, True))
    assert rounded.dtype == torch.float32
    assert exact.equal(rounded) != (INT16 if build is backbone else cpu_has_bfloat16())
    assert (exact - rounded).norm() < 0.02 * exact.norm()


def test_last_only_is_the_last_prediction():
    model, pooled = decoder()
    (last,) = model(pooled, last_only=True)
    torch.testing.assert_close(vars(last), vars(model(pooled)[-1]))


def test_every_synchronised_norm_is_called_once():
    model, batch = backbone()
    expected, calls = model.eval()(batch), []
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model).eval()
    norms = [module for module in model.modules() if isinstance(module, nn.SyncBatchNorm)]
    for norm in norms:
        norm.register_forward_hook(lambda module, *_: calls.append(module))
    with torch.no_grad():
        torch.testing.assert_close(model(batch), expected)
    assert len(calls) == len(norms) == len(set(calls)) > 0


def test_encode_does_not_mix_scenes():
    model, batch = backbone(drop_border=False)
    alone = PointBatch.pack([torch.cat([batch.xyz, batch.feats], 1)[300:]])
    both = model.eval().encode(batch)
    assert both.shape == (2, model.global_channels)
    torch.testing.assert_close(both[1:], model.encode(alone))


def test_a_device_is_read_twice_in_the_backbone_and_never_in_the_decoder(monkeypatch):
    """A meta tensor has no values, so any read but the two that are answered here would fail."""
    model, pooled = decoder()
    run(model.to("meta"), {s: Padded(p.values.to("meta"), p.sizes) for s, p in pooled.items()})
    model, _ = backbone()
    reads = [[torch.ones(3), torch.zeros(1), torch.ones(1) * 40], [9]]
    monkeypatch.setattr(voxel_grid, "to_host", lambda _: reads.pop(0))
    real = torch.Tensor.tolist
    monkeypatch.setattr(torch.Tensor, "tolist", lambda x: reads.pop(0) if x.is_meta else real(x))
    features = run(model.to("meta"), PointBatch.pack([torch.empty(50, 6, device="meta")]))
    assert features.shape == (50, 8)
    assert not reads


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_level_without_voxels(bfloat16):
    model, _ = backbone(min_shape=1, bfloat16=bfloat16)
    assert run(model, PointBatch.pack([torch.rand(1, 6)])).isfinite().all()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_a_backbone_in_float64_is_not_rounded():
    results = []
    for backend in ("auto", "torch"):
        model, batch = backbone(backend=backend)
        batch = PointBatch(batch.xyz.double(), batch.feats.double(), batch.offsets)
        results.append(run(model.double(), batch))
    torch.testing.assert_close(*results, rtol=0, atol=1e-12)
