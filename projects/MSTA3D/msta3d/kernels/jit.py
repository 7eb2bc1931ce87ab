from collections.abc import Callable
from typing import Any

import numba
from platformdirs import user_cache_dir


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """Return a decorator like `numba.njit` that releases the GIL and caches on disk.

    For several threads, call it through `run_tasks`. Use `parallel=True` only in what the model
    runs. There it shares torch's OpenMP threads, but it aborts in a forked loader worker.
    `_nrt=False` spares a kernel that allocates nothing the reference count of each row it slices.
    """

    def decorate(function: Callable) -> Any:
        # Beside the package, the cache would outlive `pip uninstall`, and that folder would then
        # hide an editable install. numba reads this setting when it decorates.
        config: Any = numba.config
        chosen = config.CACHE_DIR
        config.CACHE_DIR = chosen or user_cache_dir("msta3d")
        try:
            return numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # No folder is writable.
            return numba.njit(nogil=True, **options)(function)
        finally:
            config.CACHE_DIR = chosen

    return decorate
