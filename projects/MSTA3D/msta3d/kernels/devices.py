"""Which device to use, and what can run on it."""

import os
import shutil
import sysconfig
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch.torch_version import TorchVersion

from msta3d.structures.errors import InputError, one_line


def default_device() -> str:
    """Return "cuda" if torch sees a GPU, and else "cpu", with a warning if one was to be expected.

    Never "mps": its operators have lost digits of int64 without an error.
    """
    if torch.cuda.is_available():
        return "cuda"
    if shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        try:
            torch.cuda.init()
        except (AssertionError, RuntimeError) as error:
            message = f"running on the CPU, though NVIDIA's driver is installed: {one_line(error)}"
            warnings.warn(message, stacklevel=1)
    return "cpu"


def local_rank() -> tuple[int, int]:
    """Return this process's place among the ranks of torchrun or Slurm here, and their number."""
    env = os.environ
    if "LOCAL_WORLD_SIZE" in env:
        return int(env["LOCAL_RANK"]), int(env["LOCAL_WORLD_SIZE"])
    # Only srun sets a step's counts. A batch script is one process, whatever it asked for.
    tasks, nodes = (int(env.get(f"SLURM_STEP_NUM_{key}", 1)) for key in ("TASKS", "NODES"))
    return int(env.get("SLURM_LOCALID", 0)), -(-tasks // nodes)


def own_cards() -> list[str]:
    """Return the GPUs of this process: all, or its share among the ranks on this machine."""
    (rank, ranks), cards = local_rank(), [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    return cards[rank % len(cards) :: ranks] if torch.cuda.is_available() else []


def usable_device(device: str | torch.device | None) -> str | torch.device:
    """Return `device`, or else the default one, once a kernel has run on it."""
    device = device or default_device()
    try:
        # A card that this torch was not built for still gives memory.
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError, ImportError) as error:
        cause = one_line(error)
        if "no kernel image" in cause:
            cause = (
                f"torch {torch.__version__} is not built for {torch.cuda.get_device_name(device)}; "
                "install one that is, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU"
            )
        raise InputError(f"device {device}: {cause}") from error
    if torch.device(device).type == "cuda" and triton_fault(torch.device(device)):
        keep_torch_from_triton()
    return device


def cpu_has_bfloat16() -> bool:
    """Tell whether torch multiplies bfloat16 natively here. Elsewhere it is slower than float32."""
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def keep_torch_from_triton() -> None:
    """Have torch use its built-in kernels where it would compile one, as for outer products."""
    with suppress(ModuleNotFoundError):  # An earlier torch compiles none.
        import_module("torch.backends.python_native").triton.enabled = False


def triton_fault(device: torch.device) -> str | None:
    """Say why Triton cannot compile for a CUDA device. To try would print a compiler's errors."""
    if not find_spec("triton"):
        return "it is not installed"
    if torch.cuda.get_device_capability(device) < (8, 0):  # It may abort the process there.
        return "it needs a card of compute capability 8.0 or more"
    if not any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))):
        return "it needs a C compiler"
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").is_file():
        return "it needs Python's headers"
    return None


@cache
def spconv_fault(device: torch.device) -> str | None:
    """Say why spconv cannot run on a device. To try might kill the process."""
    if not find_spec("spconv"):
        return "it is not installed"
    try:
        release = import_module("spconv").__version__
        cpu_only = import_module("spconv.cppconstants").CPU_ONLY_BUILD
    except Exception as error:  # A build for another CUDA fails in ways of its own.
        return one_line(error)
    if TorchVersion(release) < "2.3.8" and TorchVersion(np.__version__) >= "2":
        return f"{release} crashes under NumPy 2; install 'numpy<2', or a build of 2.3.8"
    return "this build is for CPUs" if cpu_only and device.type == "cuda" else None
