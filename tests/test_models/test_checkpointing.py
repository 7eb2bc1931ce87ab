import pytest
import torch
from mmdet3d.registry import MODELS

from msta3d.structures.decoder_io import Padded
from msta3d.structures.point_batch import PointBatch

pytestmark = pytest.mark.usefixtures("plugin")


def backbone_loss(with_cp):
    model = MODELS.build(dict(type="SparseResUNet", channels=(8, 16), with_cp=with_cp))
    return model, model(PointBatch.pack([torch.rand(500, 6) / 5])).square().mean()


def decoder_loss(with_cp):
    sizes = dict(in_channels=8, num_queries=5, embed_dims=16, num_layers=2, ffn_dims=16)
    model = MODELS.build(dict(type="TwinAttentionDecoder", with_cp=with_cp, **sizes))
    outputs = model({s: Padded.pad([torch.randn(9, 8)]) for s in ("fine", "coarse")})
    return model, outputs[-1].mask_logits.square().mean()


@pytest.mark.parametrize("run", [backbone_loss, decoder_loss])
def test_less_is_kept_for_the_same_gradients_and_statistics(run):
    results, kept = [], []

    def count(tensor):
        kept[-1] += tensor.numel()
        return tensor.detach()

    for with_cp in (False, True):
        torch.manual_seed(0)
        kept.append(0)
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            model, loss = run(with_cp)
        loss.backward()
        results.append([*(p.grad for p in model.parameters()), *model.buffers()])
    torch.testing.assert_close(*results)
    assert kept[1] < 0.7 * kept[0]
