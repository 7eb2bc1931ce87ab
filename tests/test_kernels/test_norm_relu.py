from copy import deepcopy

import pytest
import torch
from torch import nn

from msta3d.kernels.norm_relu import norm_relu


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("rows", "channels"), [(2, 1), (15, 7), (513, 16), (3000, 33)])
def test_equals_batch_norm_and_relu(training, rows, channels):
    torch.manual_seed(rows)
    norm = nn.BatchNorm1d(channels, eps=1e-4).train(training)
    with torch.no_grad():
        for value in (norm.weight, norm.bias, norm.running_mean):
            value.normal_()
        norm.running_var.uniform_(0.5, 2)
    exact = deepcopy(norm).double()
    # A mean far above the deviation is where a one-pass variance goes wrong.
    x = (torch.randn(rows, channels) + 50 * training).requires_grad_()
    grad = torch.randn(rows, channels)
    results = [
        (y, *torch.autograd.grad(y, (x, *module.parameters()), grad), *module.buffers())
        for y, module in ((norm_relu(x, norm), norm), (exact(x.double()).relu().float(), exact))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-3, check_dtype=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_use_the_stored_statistics(rows, dtype):
    norm, x = nn.BatchNorm1d(3, eps=1e-12, dtype=dtype), torch.randn(rows, 3, dtype=dtype)
    y = norm_relu(x, norm)
    y.sum().backward()
    torch.testing.assert_close(y, x.relu())
    assert norm.running_var.tolist() == [1, 1, 1]


def test_nan_is_not_hidden():
    assert norm_relu(torch.full((2, 2), torch.nan), nn.BatchNorm1d(2).eval()).isnan().all()
