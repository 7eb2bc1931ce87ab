import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from msta3d.structures.errors import InputError

MAX_DEFAULT_WORKERS = 8  # Each holds a whole scene, and S3DIS has rooms of millions of points.


def run_all(
    tasks: Mapping[str, Callable[[], Any]], title: str, workers: int | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """Run tasks in worker processes under a progress bar. One that fails stops no other.

    Returns:
        The results, and a line on each failure, both by the task's name.
    """
    workers = min(workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS), len(tasks))
    results, failed = {}, {}
    with ExitStack() as stack:
        outcomes: Any = tasks.items()
        if workers > 1:  # Forks come before the bar starts its thread.
            pool = ProcessPoolExecutor(workers, initializer=start_worker)
            stack.callback(pool.shutdown, cancel_futures=True)
            names = {pool.submit(task): name for name, task in tasks.items()}
            outcomes = ((names[future], future.result) for future in as_completed(names))
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = stack.enter_context(Progress(*columns, console=Console(stderr=True)))
        for name, outcome in bar.track(outcomes, len(tasks), description=title):
            try:
                results[name] = outcome()
            except (InputError, OSError) as error:
                failed[name] = str(error)
            except BrokenProcessPool:
                failed[name] = "a worker was killed; if memory ran out, rerun with fewer --workers"
            except Exception as error:
                failed[name] = f"{type(error).__name__}: {error}"
    return {name: results[name] for name in tasks if name in results}, failed


def start_worker(threads: int = 1) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed.

    NumPy's BLAS is kept to `threads`: its idle ones would spin on the other workers' cores.
    """

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threadpool_limits(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()
