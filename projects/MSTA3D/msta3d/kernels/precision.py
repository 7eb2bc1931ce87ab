"""The precision of products on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

import torch
from torch import Tensor

from msta3d.kernels.devices import cpu_has_bfloat16

INT16_WANTED = ContextVar("int16", default=False)


def product_dtype(x: Tensor) -> torch.dtype:
    """Return the type of a matrix product of `x`, which is narrower under autocast."""
    empty = x.new_empty(0, 0)
    return torch.mm(empty, empty).dtype


def wants_int16(x: Tensor) -> bool:
    """Tell whether our kernels may round the factors of a product of `x`, which is float32."""
    return INT16_WANTED.get() or product_dtype(x) != torch.float32


@contextmanager
def int16_products(wanted: bool) -> Iterator[None]:
    """Let our kernels round their factors to int16, if `wanted`. Results stay float32."""
    token = INT16_WANTED.set(wanted or INT16_WANTED.get())
    try:
        yield
    finally:
        INT16_WANTED.reset(token)


@contextmanager
def sixteen_bits(wanted: bool) -> Iterator[None]:
    """As `int16_products`, and autocast torch's to bfloat16 unless it would only be emulated."""
    native = wanted and cpu_has_bfloat16()
    with int16_products(wanted), torch.autocast("cpu", torch.bfloat16) if native else nullcontext():
        yield
