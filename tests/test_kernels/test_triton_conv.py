"""The Triton back end: in Triton's interpreter, compiled without a GPU, and on one."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmdet3d.registry import MODELS
from mmengine import Config

from msta3d.apis.configs import config_path
from msta3d.fileio.authors_checkpoint import convert_weights
from msta3d.kernels.sparse_conv import trial
from msta3d.kernels.sparse_conv.dispatch import sparse_conv
from msta3d.kernels.voxel_grid import unpack_keys, voxelize
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch

triton = pytest.importorskip("triton", minversion="3")

from msta3d.kernels.sparse_conv import triton_kernels, with_triton  # noqa: E402

KERNELS = ("convolve", "weight_gradient")
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """A device that runs the kernels. The CPU interprets them, at a cost per tile."""
    if request.param == "cpu":
        from triton.runtime import interpreter

        for name in KERNELS:
            kernel = interpreter.InterpretedFunction(getattr(triton_kernels, name).fn)
            monkeypatch.setattr(triton_kernels, name, kernel)
        dot = interpreter.InterpreterBuilder.create_dot

        def widen(tile):
            """The interpreter holds bfloat16 as integers, and would multiply those."""
            if tile.dtype.scalar != triton.language.bfloat16:
                return tile
            values = (tile.data.astype(np.uint32) << 16).view(np.float32)
            return interpreter.TensorHandle(values, triton.language.float32)

        monkeypatch.setattr(
            interpreter.InterpreterBuilder,
            "create_dot",
            lambda self, a, b, *rest: dot(self, widen(a), widen(b), *rest),
        )
    torch.manual_seed(0)
    return request.param


def check_against_dense(device, kind, points, side, c_in, c_out, dtype):
    xyz = torch.rand(points, 3, device=device) * side
    xyz[0] = 0
    grid = voxelize(xyz, [points], 1.0)[0]
    coarse, down, up = grid.pyramid(1, drop_border=False)[0]
    rules, source, target = dict(
        sub=(grid.neighbours, grid, grid), down=(down, grid, coarse), up=(up, coarse, grid)
    )[kind]
    x = torch.randn(len(source), c_in, device=device, requires_grad=True)
    weight = torch.randn(len(rules.table), c_in, c_out, device=device, requires_grad=True)
    grad = torch.randn(len(target), c_out, device=device)
    with torch.autocast(device, dtype) if dtype != torch.float32 else torch.enable_grad():
        out = sparse_conv(x, weight, rules, "triton")
    assert out.dtype == dtype

    reads, writes = (tuple(unpack_keys(g.keys).T[1:]) for g in (source, target))
    volume = x.new_zeros(side, side, side, c_in).index_put(reads, x).movedim(-1, 0).double()
    kernel = weight.double().unflatten(0, (3, 3, 3) if kind == "sub" else (2, 2, 2))
    if kind == "up":
        dense = F.conv_transpose3d(volume, kernel.permute(3, 4, 0, 1, 2), stride=2)
    else:
        options = dict(padding=1) if kind == "sub" else dict(stride=2)
        dense = F.conv3d(volume, kernel.permute(4, 3, 0, 1, 2), **options)
    results = [
        (y.float(), *torch.autograd.grad(y.float(), (x, weight), grad))
        for y in (out, dense.movedim(0, -1)[writes])
    ]
    for actual, wanted in zip(*results, strict=True):
        limit = TOLERANCES[dtype] * wanted.abs().max().item()
        torch.testing.assert_close(actual, wanted, rtol=0, atol=limit)


@pytest.mark.parametrize(
    "case",
    [
        ("sub", 1, 2, 1, 1, torch.float32),
        ("sub", 100, 6, 6, 32, torch.float32),  # Two tiles of rows.
        ("down", 60, 4, 40, 90, torch.float32),  # Three tiles of each width, the last ones short.
        ("up", 1500, 10, 5, 3, torch.float32),  # The weight gradient comes in parts.
        ("up", 60, 4, 32, 16, torch.float16),
        ("down", 60, 4, 16, 32, torch.bfloat16),
    ],
    ids=str,
)
def test_equals_dense_convolution(device, case):
    check_against_dense(device, *case)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("kind", ["sub", "down", "up"])
@pytest.mark.parametrize("widths", [(6, 32), (17, 49), (64, 64), (192, 96), (160, 160)])
def test_equals_dense_convolution_at_full_size(dtype, kind, widths):
    torch.manual_seed(0)
    check_against_dense("cuda", kind, 30_000, 40, *widths, dtype)


@pytest.mark.golden
@torch.no_grad()
def test_the_reference_backbone(device, golden_file, golden_model, plugin, monkeypatch):
    if device == "cpu":  # One tile of rows, which the interpreter takes in far less time.
        monkeypatch.setattr(with_triton, "ROWS", 2048)
    ref = {key: torch.from_numpy(value) for key, value in np.load(golden_file).items()}
    cfg = Config.fromfile(config_path("msta3d_unet_1xb2-512e_scannet"))
    cfg.merge_from_dict(golden_model | {"model.backbone.backend": "triton"})
    model = MODELS.build(cfg.model)
    model.load_state_dict(convert_weights({k[6:]: ref[k] for k in ref if k.startswith("state.")}))
    scenes = [(ref[key], ref[key.replace("xyz", "rgb")]) for key in sorted(ref) if ".xyz" in key]
    points = [torch.cat([xyz - xyz.mean(0), rgb / 127.5 - 1], 1) for xyz, rgb in scenes]
    feats = model.backbone.to(device).eval()(PointBatch.pack([p.to(device) for p in points]))
    wanted = ref["backbone.out"][ref["voxel.point_to_voxel"].long()]
    torch.testing.assert_close(feats.cpu(), wanted, rtol=0, atol=1e-4 * wanted.max().item())


def test_it_passes_the_trial_that_auto_makes(device, monkeypatch):
    if device == "cpu":
        for name, value in dict(SIDE=4, WIDTH=16, REPEATS=1).items():
            monkeypatch.setattr(trial, name, value)
    results = trial.try_convolutions(dict(triton=with_triton.convolve), torch.device(device))
    assert isinstance(results["triton"], float), results


def test_a_level_without_voxels(device):
    grid = voxelize(torch.zeros(1, 3, device=device), [1], 1.0)[0]
    coarse, down, up = grid.pyramid(1, drop_border=True)[0]
    x = torch.ones(1, 4, device=device, requires_grad=True)
    weight = torch.ones(8, 4, 4, device=device, requires_grad=True)
    out = sparse_conv(sparse_conv(x, weight, down, "triton"), weight, up, "triton")
    assert not len(coarse) and out.shape == (1, 4)
    assert not any(t.any() for t in (out, *torch.autograd.grad(out.sum(), (x, weight))))


def test_a_cpu_is_refused():
    rules = voxelize(torch.zeros(1, 3), [1], 1.0)[0].neighbours
    with pytest.raises(InputError, match="needs a GPU"):
        sparse_conv(torch.ones(1, 4), torch.ones(27, 4, 4), rules, "triton")


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
def test_compiles_for_an_h100(name, dtype):
    from triton.backends.compiler import GPUTarget

    kernel, fixed = getattr(triton_kernels, name), with_triton.constants(27, 32, 32)
    types = [f"*{dtype}", f"*{dtype}", "*i32", f"*{dtype if name == 'convolve' else 'fp32'}", "i32"]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(fixed), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, fixed)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), with_triton._OPTIONS)
    assert compiled.asm["cubin"]
    assert ("mma" in compiled.asm["ptx"]) == (dtype != "fp32")  # Tensor cores would round float32.
