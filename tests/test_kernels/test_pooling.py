import pytest
import torch

from msta3d.kernels.pooling import group_bounds, mean_rows, take_rows


@pytest.mark.parametrize("backend", ["numba", "torch", "torch_scatter"])
def test_means_and_their_gradient_equal_a_matrix_product(backend):
    if backend == "torch_scatter":
        pytest.importorskip(backend)
    torch.manual_seed(0)
    rows, index = torch.randn(200, 7, requires_grad=True), torch.randint(9, (200,))
    members = (index == torch.arange(11)[:, None]).float()
    expected = members @ rows / members.sum(1, keepdim=True).clamp(min=1)
    means, grad = mean_rows(rows, index, 11, backend), torch.randn(11, 7)
    torch.testing.assert_close(means, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, rows, grad) for y in (means, expected)))


def test_take_rows_has_the_gradient_of_indexing():
    rows = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(take_rows, (rows, torch.tensor([4, 0, 0, 2])))


def test_float16_sums_do_not_overflow():
    rows = torch.full((70_000, 1), 2.0, dtype=torch.float16)
    assert mean_rows(rows, torch.zeros(70_000, dtype=torch.long), 1).item() == 2


@pytest.mark.parametrize("group", [-1, 3])
def test_a_group_out_of_range_is_an_error(group):
    with pytest.raises(IndexError):
        mean_rows(torch.ones(1, 2), torch.tensor([group]), 3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bounds_equal_brute_force(device):
    torch.manual_seed(0)
    xyz, index = torch.randn(100, 3), torch.randint(-1, 4, (100,))
    expected = torch.stack([torch.cat(xyz[index == g].aminmax(dim=0)) for g in range(4)])
    assert group_bounds(xyz.to(device), index.to(device), 4).cpu().equal(expected)
