import pytest
import torch

from msta3d.kernels.softmax_pooling import softmax_mean_rows


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("scale", [0.3, 3])  # The larger passes the bound on the scores.
def test_equals_a_dense_softmax(backend, scale):
    torch.manual_seed(0)
    inputs = torch.randn(200, 19).requires_grad_(), (scale * torch.randn(1, 19)).requires_grad_()
    (rows, vector), index, grad = inputs, torch.randint(9, (200,)), torch.randn(10, 19)
    scores = (vector @ rows.T).clamp(-10, 10).where(index == torch.arange(9)[:, None], -torch.inf)
    expected = torch.cat([scores.softmax(1) @ rows, torch.zeros(1, 19)])
    means = softmax_mean_rows(rows, vector, index, 10, backend)
    results = [(y, *torch.autograd.grad(y, inputs, grad)) for y in (means, expected)]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
