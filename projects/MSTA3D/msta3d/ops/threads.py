from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor


def run_parallel(kernel: Any, *args: Any) -> Any:
    """Call a parallel numba kernel on CPU tensors, with as many threads as torch uses."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # numba resizes the OpenMP pool, which it shares with torch, when it first starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return kernel(*(as_array(arg) if isinstance(arg, Tensor) else arg for arg in args))


def as_array(tensor: Tensor) -> np.ndarray:
    """View a CPU tensor as a contiguous array, the one layout that kernels are compiled for."""
    return tensor.detach().contiguous().numpy()
