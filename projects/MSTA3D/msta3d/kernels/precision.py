from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from msta3d.kernels.sparse_conv.cpu_kernels import BFLOAT16


def product_dtype(x: Tensor) -> torch.dtype:
    """Return the type of a matrix product of `x`, which is narrower under autocast."""
    empty = x.new_empty(0, 0)
    return torch.mm(empty, empty).dtype


def cpu_bfloat16(wanted: bool) -> AbstractContextManager:
    """Return CPU autocast to bfloat16 if `wanted`, unless the processor would only emulate it."""
    return torch.autocast("cpu", torch.bfloat16) if wanted and BFLOAT16 else nullcontext()
