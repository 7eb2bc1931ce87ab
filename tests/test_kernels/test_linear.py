import pytest
import torch

from msta3d.kernels import linear
from msta3d.kernels.precision import int16_products


@pytest.mark.parametrize(("rows", "c_in", "c_out"), [(1, 1, 16), (13, 250, 70), (1100, 32, 64)])
def test_the_kernels_equal_torch(monkeypatch, rows, c_in, c_out):
    monkeypatch.setattr(linear, "AVX512", True)
    monkeypatch.setattr(linear, "_LEAST_WORK", 0)
    torch.manual_seed(0)
    shapes = (2, rows, c_in), (2, c_out, c_in), (c_out,)
    x, y, bias = inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    ours = linear.linear(x, y[0], bias) + linear.row_products(x, y)
    grad = torch.randn_like(ours)
    results = [(z, *torch.autograd.grad(z, inputs, grad)) for z in (ours, x @ (y + y[0]).mT + bias)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)


@pytest.mark.skipif(not linear.INT16, reason="the processor has no int16 products")
def test_int16_rounds_a_wide_layer_only_where_it_is_asked_for():
    torch.manual_seed(0)
    x, layer = torch.randn(2, 100, 768), linear.Linear(768, 50)
    exact = torch.nn.functional.linear(x, layer.weight, layer.bias)
    with int16_products(True):
        assert 1e-5 < (layer(x) - exact).norm() / exact.norm() < 5e-4
    assert (layer(x) - exact).norm() / exact.norm() < 1e-5
