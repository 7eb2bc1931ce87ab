"""Gradient checkpointing that leaves running statistics as one pass would."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from msta3d.kernels.precision import INT16_WANTED, int16_products


@contextmanager
def _second_pass(module: nn.Module, int16: bool) -> Iterator[None]:
    """Let `module` work on copies of its buffers, and in the precision of its first pass."""
    kept = [(m, *named) for m in module.modules() for named in m.named_buffers(recurse=False)]
    for owner, name, buffer in kept:
        setattr(owner, name, buffer.clone())
    try:
        with int16_products(int16):
            yield
    finally:
        for owner, name, buffer in kept:
            setattr(owner, name, buffer)


def call_module(module: nn.Module, *args: Any, with_cp: bool) -> Any:
    """Return `module(*args)`. `with_cp` keeps only `args`, and runs it again for the gradient."""
    if not (with_cp and torch.is_grad_enabled()):
        return module(*args)
    return checkpoint(
        module,
        *args,
        use_reentrant=False,
        context_fn=lambda: (nullcontext(), _second_pass(module, INT16_WANTED.get())),
    )
