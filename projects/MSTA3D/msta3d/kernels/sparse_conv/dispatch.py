from functools import cache
from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from msta3d.kernels.norm_relu import norm_relu
from msta3d.kernels.sparse_conv import cpu
from msta3d.kernels.voxel_grid import Rules

_MODULES = {"spconv": "with_spconv", "torch": "plain", "triton": "with_triton"}
BACKENDS = ("numba", *_MODULES)


@cache
def _spconv_has_cuda() -> bool:
    return bool(find_spec("spconv")) and not import_module("spconv.cppconstants").CPU_ONLY_BUILD


def conv_backend(device: torch.device, backend: str = "auto") -> str:
    """Resolve "auto" to the back end for a device, and check any other name."""
    if backend in BACKENDS:
        return backend
    if backend != "auto":
        raise ValueError(f"convolution back end '{backend}' is not 'auto' or one of {BACKENDS}")
    if device.type == "cpu":
        return "numba"
    return "spconv" if device.type == "cuda" and _spconv_has_cuda() else "torch"


def sparse_conv(
    x: Tensor,
    weight: Tensor,
    rules: Rules,
    backend: str = "auto",
    *,
    before: nn.Module | None = None,
    residual: Tensor | None = None,
    after: nn.Module | None = None,
) -> Tensor:
    """Convolve voxel features.

    Args:
        x: Features, (V_in, C_in).
        weight: One matrix per kernel offset, (K, C_in, C_out).
        rules: Which rows are connected, from a `VoxelGrid`.
        backend: "auto" or one of `BACKENDS`.
        before: A norm that, with a ReLU, goes over `x` first.
        residual: What is added to the convolution, (V_out, C_out).
        after: A norm that, with a ReLU, goes over that sum.

    Returns:
        Features, (V_out, C_out). A voxel that reads no other gets zeros.
    """
    rows = (rules.table if rules.reverse is None else rules.reverse).shape[1]
    if x.shape != (rows, weight.shape[1]) or len(weight) != len(rules.table):
        raise ValueError(
            f"features {tuple(x.shape)} and weights {tuple(weight.shape)} do not fit a "
            f"convolution of {rows} voxels with {len(rules.table)} offsets"
        )
    if residual is not None and residual.shape != (rules.table.shape[1], weight.shape[2]):
        raise ValueError(f"a residual of {tuple(residual.shape)} does not fit the output")
    # The fast kernels would round float64.
    exact = backend == "auto" and weight.dtype == torch.float64
    backend = "torch" if exact else conv_backend(x.device, backend)
    if backend == "numba":
        return cpu.convolve(x, weight, rules, before, residual, after)
    module = import_module(f"msta3d.kernels.sparse_conv.{_MODULES[backend]}")
    x = module.convolve(x if before is None else norm_relu(x, before), weight, rules)
    x = x if residual is None else x + residual
    return x if after is None else norm_relu(x, after)
