"""Running numba kernels on torch's threads."""

import os
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from msta3d.kernels.jit import kernel

# OpenMP's threads are shared with torch. By itself numba would first try any TBB that it finds,
# such as the old one in open3d, and then warn, or run a second pool beside torch's.
if "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

_task: Any = None  # Each copy of `_share_out` has its own.


def run_parallel(function: Any, *args: Any) -> Any:
    """Call a parallel numba kernel on CPU tensors, with as many threads as torch uses."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # numba resizes the OpenMP pool, which it shares with torch, when it first starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return function(*_arrays(args))


def _share_out(tasks: int, parts: int, args: tuple) -> None:
    for index in numba.prange(parts):
        part = np.int64(index)
        _task(part * tasks // parts, (part + 1) * tasks // parts, *args)


@cache
def _threaded(function: Any) -> Any:
    """Return `_share_out` for one kernel.

    numba's cache misses on a closure. This copy goes by the kernel's name and file instead, so
    that it is compiled again only when that file changes.
    """
    source = function.py_func
    code = _share_out.__code__.replace(co_filename=source.__code__.co_filename)
    copy = FunctionType(code, globals() | {"_task": function})
    copy.__qualname__ = f"{source.__name__}_on_threads"
    return kernel(parallel=True)(copy)


def run_tasks(function: Any, tasks: int, *args: Any) -> None:
    """Call a plain kernel as `function(begin, end, *args)` on each thread's share of `tasks`.

    On one thread, as in a loader's worker, no thread pool is started, and the parallel loop,
    which takes most of the time to compile, is not built.
    """
    parts = min(torch.get_num_threads(), tasks)
    if parts > 1:
        run_parallel(_threaded(function), tasks, parts, tuple(_arrays(args)))
    else:
        function(0, tasks, *_arrays(args))


def _arrays(args: tuple) -> list:
    return [as_array(arg) if isinstance(arg, Tensor) else arg for arg in args]


def as_array(tensor: Tensor) -> np.ndarray:
    """View a CPU tensor as a contiguous array, the one layout that kernels are compiled for."""
    return tensor.detach().contiguous().numpy()
