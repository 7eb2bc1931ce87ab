from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """Return a decorator like `numba.njit` that releases the GIL and caches on disk.

    Use `parallel=True` only in what the model runs. There it shares torch's OpenMP threads, but
    it aborts in a forked loader worker.
    """

    def decorate(function: Callable) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # Neither the install nor the home folder is writable.
            return njit(nogil=True, **options)(function)

    return decorate
