import warnings
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from msta3d.kernels.devices import spconv_fault, triton_fault
from msta3d.kernels.norm_relu import norm_relu
from msta3d.kernels.sparse_conv import cpu
from msta3d.kernels.sparse_conv.trial import DIFFERS, try_convolutions
from msta3d.kernels.voxel_grid import Rules
from msta3d.structures.errors import InputError

_MODULES = {"spconv": "with_spconv", "torch": "plain", "triton": "with_triton"}
BACKENDS = ("numba", *_MODULES)


@cache
def conv_trials(device: torch.device) -> dict[str, float | str]:
    """Return each back end's seconds on a CUDA device, or else why it cannot be used there."""
    faults = {"spconv": spconv_fault(device), "triton": triton_fault(device)}
    candidates = {name: partial(sparse_conv, backend=name) for name in faults if not faults[name]}
    results: dict[str, float | str] = {name: fault for name, fault in faults.items() if fault}
    results |= try_convolutions(candidates, device) if candidates else {}
    for name, result in results.items():
        # Triton comes unasked with torch, but spconv was installed in order to be used.
        wanted = name == "spconv" and find_spec(name)
        if result == DIFFERS or (wanted and isinstance(result, str)):
            warnings.warn(f"{name} is not used: {result}", stacklevel=1)
    return results


def conv_backend(device: torch.device, backend: str = "auto") -> str:
    """Resolve "auto" to the back end for a device, and check any other name."""
    if backend == "spconv" and (fault := spconv_fault(device)):
        raise InputError(f"the convolution back end 'spconv' cannot be used: {fault}")
    if backend in BACKENDS:
        return backend
    if backend != "auto":
        raise ValueError(f"convolution back end '{backend}' is not 'auto' or one of {BACKENDS}")
    if device.type != "cuda":
        return "numba" if device.type == "cpu" else "torch"
    index = torch.cuda.current_device() if device.index is None else device.index
    trials = conv_trials(torch.device("cuda", index))
    seconds = {name: time for name, time in trials.items() if isinstance(time, float)}
    if torch.are_deterministic_algorithms_enabled():  # A choice by the clock would not repeat.
        return "triton" if "triton" in seconds else "torch"
    return min(seconds, key=seconds.__getitem__, default="torch")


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
