"""Each back end against dense convolution, in the output and both gradients."""

import os
import subprocess
import sys
from copy import deepcopy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from msta3d.kernels.precision import int16_products
from msta3d.kernels.sparse_conv import plain
from msta3d.kernels.sparse_conv.cpu_kernels import INT16
from msta3d.kernels.sparse_conv.cpu_products import BLOCK
from msta3d.kernels.sparse_conv.dispatch import conv_backend, sparse_conv
from msta3d.kernels.voxel_grid import unpack_keys, voxelize

SIDE = 12


def random_grid(points):
    xyz = torch.rand(2 * points, 3) * SIDE
    xyz[::points] = 0
    return voxelize(xyz, [points, points], 1.0)[0]


def dense(x, weight, kind, source, target, side):
    volume = x.new_zeros(2, side, side, side, x.shape[1])
    volume = volume.index_put(tuple(unpack_keys(source.keys).T), x).movedim(-1, 1)
    kernel = weight.unflatten(0, (3, 3, 3) if kind == "sub" else (2, 2, 2))
    if kind == "up":
        out = F.conv_transpose3d(volume, kernel.permute(3, 4, 0, 1, 2), stride=2)
    else:
        options = dict(padding=1) if kind == "sub" else dict(stride=2)
        out = F.conv3d(volume, kernel.permute(4, 3, 0, 1, 2), **options)
    return out.movedim(1, -1)[tuple(unpack_keys(target.keys).T)]


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("kind", ["sub", "down", "up"])
@pytest.mark.parametrize(
    ("points", "c_in", "c_out"),
    [(1, 1, 1), (40, 6, 32), (300, 3, 5), (300, 17, 49), (200, 64, 48), (2500, 8, 16)],
)
def test_equals_dense_convolution(backend, kind, points, c_in, c_out):
    torch.manual_seed(points + c_in)
    grid = random_grid(points)
    coarse, down, up = grid.pyramid(1, drop_border=False)[0]
    rules, source, target, side = {
        "sub": (grid.neighbours, grid, grid, SIDE),
        "down": (down, grid, coarse, SIDE),
        "up": (up, coarse, grid, SIDE // 2),
    }[kind]
    x = torch.randn(len(source), c_in, requires_grad=True)
    weight = torch.randn(len(rules.table), c_in, c_out, requires_grad=True)
    grad = torch.randn(len(target), c_out)

    out = sparse_conv(x, weight, rules, backend)
    expected = dense(x.double(), weight.double(), kind, source, target, side).float()
    for actual, wanted in zip(
        (out, *torch.autograd.grad(out, (x, weight), grad)),
        (expected, *torch.autograd.grad(expected, (x, weight), grad)),
        strict=True,
    ):
        torch.testing.assert_close(actual, wanted, rtol=0, atol=1e-5 * wanted.abs().max().item())


def test_the_thread_count_changes_no_bit():
    torch.manual_seed(0)
    grid = random_grid(2500)
    x, weight = torch.randn(len(grid), 20), torch.randn(27, 20, 24, requires_grad=True)
    before, results = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        out = sparse_conv(x, weight, grid.neighbours)
        results.append((out, *torch.autograd.grad(out.square().sum(), weight)))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


@torch.no_grad()
def test_spconv_is_right_when_torch_has_several_threads():
    pytest.importorskip("spconv")
    torch.manual_seed(0)
    grid = voxelize(torch.rand(20_000, 3) * 30, [20_000], 1.0)[0]
    x, weight = torch.randn(len(grid), 8), torch.randn(27, 8, 8)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    results = [sparse_conv(x, weight, grid.neighbours, name) for name in ("spconv", "torch")]
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2
    torch.testing.assert_close(*results, rtol=0, atol=1e-3)


@pytest.mark.parametrize("int16", [False, True])
def test_a_large_scene_has_the_same_bits_on_any_number_of_threads(int16):
    torch.manual_seed(0)
    xyz, before, results = torch.rand(14_000, 3) ** 2 * 50, torch.get_num_threads(), []
    count = len(voxelize(xyz, [len(xyz)], 1.0)[0])
    assert count > 16 * BLOCK
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((count, 16), (27, 16, 8))]
    for threads, backend in ((1, "torch"), (1, "numba"), (3, "numba"), (7, "numba")):
        torch.set_num_threads(threads)
        with int16_products(int16):
            y = sparse_conv(*inputs, voxelize(xyz, [len(xyz)], 1.0)[0].neighbours, backend)
        results.append([y, *torch.autograd.grad(y.square().sum(), inputs)])
    torch.set_num_threads(before)
    for exact, first, *others in zip(*results, strict=True):
        assert (first - exact).norm() < (3e-4 if int16 else 1e-5) * exact.norm()
        assert all(map(first.equal, others))


def convolve_ones(_):
    grid = voxelize(torch.arange(3000.0)[:, None].expand(-1, 3), [3000], 1.0)[0]
    return sparse_conv(torch.ones(3000, 1), torch.ones(27, 1, 1), grid.neighbours).sum()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_loader_worker_can_convolve():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    here = convolve_ones(None)
    torch.set_num_threads(before)
    options = dict(num_workers=1, multiprocessing_context="fork", timeout=120)
    (there,) = torch.utils.data.DataLoader([0], collate_fn=convolve_ones, **options)
    assert here == there == 3 * 3000 - 2


def test_plain_torch_follows_autocast():
    torch.manual_seed(0)
    grid = random_grid(300)
    x, weight = torch.randn(len(grid), 8), torch.randn(27, 8, 8, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        out = sparse_conv(x, weight, grid.neighbours, "torch")
    assert out.dtype == torch.bfloat16
    torch.testing.assert_close(
        out.float(), sparse_conv(x, weight, grid.neighbours), rtol=0, atol=0.5
    )
    assert torch.autograd.grad(out.sum(), weight)[0].dtype == torch.float32


@pytest.mark.gpu
def test_inference_under_autocast_takes_float16_features():
    torch.manual_seed(0)
    grid = voxelize(torch.rand(300, 3, device="cuda") * SIDE, [300], 1.0)[0]
    x, weight = torch.randn(len(grid), 8).half().cuda(), torch.randn(27, 8, 8).cuda()
    with torch.no_grad(), torch.autocast("cuda"):
        out = sparse_conv(x, weight, grid.neighbours)
    expected = sparse_conv(x.float(), weight, grid.neighbours, "torch")
    torch.testing.assert_close(out.float(), expected, rtol=0, atol=0.1)


def test_features_that_do_not_fit_are_refused_before_the_kernel_reads_them():
    grid = random_grid(50)
    with pytest.raises(ValueError, match="do not fit"):
        sparse_conv(torch.zeros(len(grid) - 1, 4), torch.zeros(27, 4, 4), grid.neighbours)


def test_the_device_picks_the_back_end():
    assert conv_backend(torch.device("cpu")) == "numba"
    assert conv_backend(torch.device("mps")) == "torch"
    with pytest.raises(ValueError, match="minkowski"):
        conv_backend(torch.device("cpu"), "minkowski")


@pytest.mark.slow
def test_the_narrow_tile_of_processors_without_avx512(tmp_path):
    env = dict(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path))
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-k", "dense and numba"]
    result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("mode", ["train", "frozen", "infer"])
@pytest.mark.parametrize(("c_in", "c_out"), [(5, 7), (32, 112)])
def test_fused_norms_and_residual_equal_separate_ones(mode, c_in, c_out):
    torch.manual_seed(0)
    grid = random_grid(300)
    norms = nn.ModuleList(map(nn.BatchNorm1d, (c_in, c_out))).train(mode == "train")
    for value in (*norms.parameters(), *(norm.running_mean for norm in norms)):
        value.data.normal_()
    shapes = (len(grid), c_in), (27, c_in, c_out), (len(grid), c_out)
    inputs, grad, results = [torch.randn(shape) / 4 for shape in shapes], torch.randn(shapes[2]), []
    for dtype, backend in ((torch.float32, "numba"), (torch.float64, "torch")):
        before, after = own = deepcopy(norms).to(dtype)
        x, weight, residual = leaves = [t.detach().to(dtype).requires_grad_() for t in inputs]
        with torch.set_grad_enabled(mode != "infer"):
            fused = dict(before=before, residual=residual, after=after)
            y = sparse_conv(x, weight, grid.neighbours, backend, **fused)
        wanted = [*leaves, *own.parameters()]
        grads = () if mode == "infer" else torch.autograd.grad(y, wanted, grad.to(dtype))
        results.append([y, *grads, *own.buffers()])
    for actual, exact in zip(*results, strict=True):
        assert (actual - exact).abs().max() <= 1e-4 * exact.abs().max()


@pytest.mark.skipif(not INT16, reason="the processor has no int16 products")
@pytest.mark.parametrize("mode", [partial(int16_products, True), partial(torch.autocast, "cpu")])
@pytest.mark.parametrize(("c_in", "c_out"), [(20, 64), (2, 6), (320, 40)])
def test_int16_keeps_four_digits_of_each_row_and_channel(mode, c_in, c_out):
    torch.manual_seed(0)
    grid, channels = random_grid(300), 10 ** torch.linspace(-6, 6, c_out)
    x, weight = torch.randn(len(grid), c_in), torch.randn(27, c_in, c_out)
    x[:, 0] *= 30
    x[::7] = 0
    x.requires_grad_()
    with mode():
        out = sparse_conv(x * 1e-9, weight * channels, grid.neighbours) / channels * 1e9
        gradient = torch.autograd.grad(sparse_conv(x, weight, grid.neighbours), x, out.detach())[0]
    exact = sparse_conv(x, weight, grid.neighbours, "torch")
    for found, wanted in ((out, exact), (gradient, torch.autograd.grad(exact, x, out.detach())[0])):
        assert 1e-6 < (found - wanted).norm() / wanted.norm() < 3e-4


@pytest.mark.parametrize("channels", [2, 64, 1024])
def test_the_greatest_int16_sum_does_not_overflow(channels):
    grid = random_grid(50)
    x, weight = torch.ones(len(grid), channels), -torch.ones(27, channels, 8)
    x[0], x[1, 0] = 0, torch.nan
    with int16_products(True):
        out = sparse_conv(x, weight, grid.neighbours)
    exact = sparse_conv(x, weight, grid.neighbours, "torch")
    torch.testing.assert_close(out, exact, rtol=2e-3, atol=0, equal_nan=True)


def test_whole_neighbourhoods_equal_single_offsets(monkeypatch):
    monkeypatch.setattr(plain, "GATHERED", 10_000)
    torch.manual_seed(0)
    grid = random_grid(300)
    coarse, down, up = grid.pyramid(1, drop_border=True)[0]
    for rules, source in ((grid.neighbours, grid), (down, grid), (up, coarse)):
        inputs = torch.randn(len(source), 5), torch.randn(len(rules.table), 5, 7)
        inputs, results = [t.double().requires_grad_() for t in inputs], []
        for method in (plain.ByOffset, plain.ByNeighbourhood):
            y = method.apply(*inputs, rules)
            results.append((y, *torch.autograd.grad(y.square().sum(), inputs)))
        torch.testing.assert_close(*results)
