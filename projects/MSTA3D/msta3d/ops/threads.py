"""Running numba kernels on torch's threads."""

from ctypes import CFUNCTYPE, c_int64
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from msta3d.ops.jit import kernel

_Callback = CFUNCTYPE(None, c_int64)


def run_parallel(function: Any, *args: Any) -> Any:
    """Call a parallel numba kernel on CPU tensors, with as many threads as torch uses."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # numba resizes the OpenMP pool, which it shares with torch, when it first starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return function(*_arrays(args))


@kernel(parallel=True)
def _call_each(callback: Any, count: int) -> None:
    for part in numba.prange(count):
        callback(np.int64(part))


def run_tasks(function: Any, tasks: int, *args: Any) -> None:
    """Call a plain kernel as `function(begin, end, *args)` on each thread's share of `tasks`.

    A plain kernel compiles several times as fast as a parallel one. On one thread, as in a
    loader's worker, no thread pool is started.
    """
    arrays, parts = _arrays(args), min(torch.get_num_threads(), tasks)
    if parts <= 1:
        function(0, tasks, *arrays)
        return
    if not function.signatures:
        function(0, 0, *arrays)  # Compile here, where Ctrl-C can stop it.
    # ctypes only prints what a callback raises. No code of ours sees a Ctrl-C that meets its start.
    errors: list[BaseException | None] = [KeyboardInterrupt()] * parts

    def run(part: int) -> None:
        try:
            errors[part] = function(part * tasks // parts, (part + 1) * tasks // parts, *arrays)
        except BaseException as error:
            errors[part] = error

    run_parallel(_call_each, _Callback(run), parts)
    for error in filter(None, errors):
        raise error


def _arrays(args: tuple) -> list:
    return [as_array(arg) if isinstance(arg, Tensor) else arg for arg in args]


def as_array(tensor: Tensor) -> np.ndarray:
    """View a CPU tensor as a contiguous array, the one layout that kernels are compiled for."""
    return tensor.detach().contiguous().numpy()
