import torch

from msta3d.kernels.buffers import join_columns


def test_joined_columns_are_kept_once_and_give_the_gradients_of_cat():
    results = []
    for join in (lambda *parts: torch.cat(parts, 1), join_columns):
        x = torch.arange(15.0).view(5, 3).requires_grad_()
        left = x + 1
        joined = join(left, left.square()[:, :2])
        results.append((left, joined, *torch.autograd.grad(joined.square().sum(), x)))
    torch.testing.assert_close(*results)
    assert left.data_ptr() == joined.data_ptr()


@torch.inference_mode()
def test_joining_in_inference_mode():
    assert join_columns(torch.ones(1, 2), torch.zeros(1, 1)).tolist() == [[1, 1, 0]]
