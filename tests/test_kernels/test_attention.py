import pytest
import torch
from torch import nn

from msta3d.kernels.attention import attention


def brute_force(q, tokens, weight, mixing, bias, heads, added):
    k, v = (tokens @ weight.T + bias).unflatten(-1, (2, heads, -1)).unbind(2)
    scores = torch.einsum("bqhd,bshd->bqsh", q.unflatten(-1, (heads, -1)), k) / k.shape[-1] ** 0.5
    weights = (scores @ mixing.T + added.permute(0, 2, 3, 1)).softmax(2)
    return torch.einsum("bqsh,bshd->bqhd", weights, v).flatten(2)


def random_mask(kind, queries, size):
    """Return a mask, and what it adds to the scores."""
    allowed = torch.rand(2, 1, queries, size) < torch.rand(2, 1, queries, 1)
    allowed.scatter_(3, torch.randint(size, (2, 1, queries, 1)), True)
    added = torch.where(allowed, 0.0, -torch.inf)
    if kind == "bool":
        return allowed, added
    if kind == "none":
        return None, torch.zeros_like(added)
    added = added[:, :, :1] if kind == "padding" else added + torch.randn_like(added)
    return added, added


@pytest.mark.parametrize("talking", [False, True])
@pytest.mark.parametrize(
    ("kind", "sharpness"), [("bool", 1), ("bool", 40), ("none", 1), ("padding", 1), ("bias", 1)]
)
@pytest.mark.parametrize(
    ("queries", "size", "dims", "heads"),
    [
        (1, 1, 16, 1),
        (70, 150, 96, 4),
        (9, 50, 256, 8),
        (5, 3, 32, 16),
        (5, 9, 32, 2),
        (5, 9, 18, 3),
    ],
)
def test_equals_brute_force(queries, size, dims, heads, kind, sharpness, talking):
    torch.manual_seed(dims)
    q, tokens = sharpness * torch.randn(2, queries, dims), torch.randn(2, size, 8)
    inputs = [t.requires_grad_() for t in (q, tokens, torch.randn(2 * dims, 8) / 3)]
    bias, grad = torch.randn(2 * dims), torch.randn(2, queries, dims)
    mix = nn.Linear(heads, heads) if talking else None
    mixing = mix.weight if talking else torch.eye(heads)
    mask, added = random_mask(kind, queries, size)
    exact = brute_force(*(t.double() for t in (*inputs, mixing, bias)), heads, added).float()
    results = [
        (y, *torch.autograd.grad(y, inputs + [mixing] * talking, grad))
        for y in (attention(*inputs, bias, heads, mask, mix), exact)
    ]
    for actual, wanted in zip(*results, strict=True):
        tolerance = 1e-5 * sharpness * max(wanted.abs().max().item(), 1)
        torch.testing.assert_close(actual, wanted, rtol=0, atol=tolerance)


def test_nan_reaches_its_own_query_only(monkeypatch):
    monkeypatch.setattr("msta3d.kernels.attention._DENSEST", 1)  # Our kernel on any processor.
    q = torch.randn(1, 2, 16)
    q[0, 1] = torch.nan
    out = attention(q, torch.randn(1, 3, 4), torch.randn(32, 4), torch.zeros(32), 2)
    assert out[0, 0].isfinite().all()
    assert out[0, 1].isnan().all()


def test_the_thread_count_changes_no_bit():
    torch.manual_seed(0)
    q, tokens = torch.randn(2, 70, 16, requires_grad=True), torch.randn(2, 90, 1)
    rest = torch.randn(32, 1), torch.zeros(32), 2, torch.rand(2, 1, 70, 90) < 0.3
    mix, before, results = nn.Linear(2, 2), torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        out = attention(q, tokens, *rest, mix)
        results.append((out, *torch.autograd.grad(out.square().sum(), (q, mix.weight))))
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_talking_heads_keep_no_scores_and_give_their_bias_a_gradient(monkeypatch):
    monkeypatch.setattr("msta3d.kernels.attention._DENSEST", 1)
    x, mix, kept = torch.randn(1, 200, 16, requires_grad=True), nn.Linear(8, 8), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t):
        attention(x, x, torch.randn(32, 16), torch.zeros(32), 8, mix=mix).sum().backward()
    assert max(t.numel() for t in kept if t.is_floating_point()) < 200 * 200
    assert mix.bias.grad.tolist() == [0] * 8  # Distributed training waits for every gradient.


def test_cudnn_is_off_for_our_attention_alone(monkeypatch):
    cuda, seen = torch.backends.cuda, []
    if not hasattr(cuda, "cudnn_sdp_enabled") or not cuda.cudnn_sdp_enabled():
        pytest.skip("this torch does not use cuDNN's attention")
    monkeypatch.setattr(
        "torch.nn.functional.scaled_dot_product_attention",
        lambda q, *_: seen.append(cuda.cudnn_sdp_enabled()) or q,
    )
    attention(torch.ones(1, 2, 6), torch.ones(1, 3, 4), torch.ones(12, 4), torch.ones(12), 2)
    assert seen == [False] and cuda.cudnn_sdp_enabled()


@pytest.mark.gpu
def test_a_gpu_runs_no_cudnn_attention():
    shapes = (2, 100, 256), (2, 1000, 32), (512, 32), (512,)
    inputs = [torch.randn(shape, device="cuda") for shape in shapes]
    mask = torch.rand(2, 1, 100, 1000, device="cuda") < 0.5
    with torch.profiler.profile() as profile, torch.autocast("cuda"):
        attention(*inputs, 8, mask)
    names = [event.name for event in profile.events() if "scaled_dot_product" in event.name]
    assert names and not any("cudnn" in name for name in names)
