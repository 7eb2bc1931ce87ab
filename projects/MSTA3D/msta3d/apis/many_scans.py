"""Segmenting many files into one folder, once each, with all cores, GPUs and ranks.

No process is told its share. Each takes the scans that are neither done nor locked by another, so
workers, the ranks of torchrun or Slurm, and a rerun all follow one rule.
"""

import inspect
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import torch

import msta3d
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.checkpoint import checkpoint_path
from msta3d.fileio.ownership import content_digest, owner_of
from msta3d.fileio.readers.pointcept import files_of
from msta3d.fileio.results import read_segmentation
from msta3d.fileio.scans import read_scan
from msta3d.kernels.devices import local_rank, own_cards
from msta3d.preparation.parallel import start_worker
from msta3d.structures.errors import InputError, one_line
from msta3d.structures.limits import free_memory
from msta3d.structures.segmentation import Segmentation

WORKER_BYTES, PER_FILE_BYTE = 10**9, 100  # The memory that is set aside for each worker.
MAX_WORKERS = 61  # Windows allows no more.
_WITH_PARTS = (".glb", ".gltf", ".obj")  # These may name further files, such as textures.


class Outcome(NamedTuple):
    """What became of one scan.

    Attributes:
        path: Its file.
        files: Those of its result, the arrays first; none if it failed.
        fresh: Whether this run made them, rather than an earlier one or another rank.
        error: Why it failed, in one line.
        result: What `files` hold.
    """

    path: Path
    files: Sequence[Path] = ()
    fresh: bool = False
    error: str = ""
    result: Segmentation | None = None


@dataclass
class _Job:
    """What each process of a run knows. `stamp` is a hash of all but the scan that counts."""

    settings: dict
    options: dict
    folder: ResultFolder
    stamp: str
    shared: bool

    def attempt(self, inferencer: Any, path: Path, wait: bool) -> Outcome | None:
        """Segment a scan unless it is done. Without `wait`, return None if another is at it."""
        try:
            with self.folder.claim(path, wait) if self.shared else nullcontext(True) as claimed:
                if not claimed:
                    return None
                stamp = owner_of(self.stamp, *_scan_stamps(path))
                if not self.options.get("photos") and (files := self.folder.done(path, stamp)):
                    return Outcome(path, files)
                self.folder.stamps[path] = stamp
                inferencer(path, out_dir=self.folder, **self.options)
                return Outcome(path, self.folder.last, True)
        except BrokenPipeError:
            raise
        except Exception as error:  # Also a lack of memory: the other scans may still fit.
            return Outcome(path, error=one_line(error))


@contextmanager
def segment_files(
    paths: Sequence[Path],
    folder: ResultFolder,
    settings: dict,
    workers: int | None = None,
    **options: Any,
) -> Iterator[Iterator[Outcome]]:
    """Start the work, and give the scans' outcomes as they come. Use it within `folder.run`.

    Args:
        paths: Distinct files.
        folder: Where to write.
        settings: The arguments of `MSTA3DInferencer`.
        workers: Processes. By default one for each GPU or core, as far as memory allows.
        **options: Those of its call.
    """
    cards = [] if settings.get("device") not in (None, "cuda") else own_cards()
    settings = settings | dict(device=cards[0]) if cards else settings
    inferencer: Any = msta3d.MSTA3DInferencer(**settings)  # type: ignore[operator]
    folder.reserve(paths)
    job = _Job(
        settings,
        options,
        folder,
        _run_stamp(inferencer, settings, options),
        sum(path.exists() for path in paths) > 1,
    )
    devices = cards or [str(inferencer.model.data_preprocessor.device)]
    workers = min(workers or _default_workers(paths, devices, settings), len(paths))
    with _first_round(job, inferencer, paths, workers, devices) as first:
        yield _listed(_both_rounds(job, inferencer, paths, first), paths, folder)


def _both_rounds(
    job: _Job, inferencer: Any, paths: Sequence[Path], first: Iterator[Outcome | None]
) -> Iterator[Outcome]:
    """Yield the first round's outcomes, and then wait for each of the other scans, or do it."""
    later = []
    for path, outcome in zip(paths, first, strict=True):
        if outcome:
            yield outcome
        else:
            later.append(path)
    yield from filter(None, (job.attempt(inferencer, path, True) for path in later))


def _listed(
    outcomes: Iterator[Outcome], paths: Sequence[Path], folder: ResultFolder
) -> Iterator[Outcome]:
    """Read each result, and put it into the inventory, which ends in the order of `paths`."""
    order, places, inventory = {path: i for i, path in enumerate(paths)}, {}, folder.inventory
    for outcome in outcomes:
        path, file = outcome.path, outcome.files[0] if outcome.files else None
        try:
            if file:
                outcome = outcome._replace(result=(result := read_segmentation(file)))
                if file.name not in inventory.results:  # What this process wrote is listed.
                    inventory.add(result, path, file, folder.owner(path))
                places[file.name] = order[path]
        except (InputError, OSError) as error:  # Someone has removed it meanwhile.
            outcome = Outcome(path, error=one_line(error))
        inventory.whole &= not outcome.error
        yield outcome
    inventory.rows.sort(key=lambda row: places.get(row["result"], -1))


def _default_workers(paths: Sequence[Path], devices: list[str], settings: dict) -> int:
    sizes = (sum(f.stat().st_size for f in files_of(path) if f.exists()) for path in paths)
    need = WORKER_BYTES * (2 if settings.get("thorough") else 1)
    need += PER_FILE_BYTE * max(sizes, default=0)
    ranks = local_rank()[1]  # Whoever starts several has shared out the cores.
    wanted = torch.get_num_threads() if devices == ["cpu"] and ranks == 1 else len(devices)
    return max(1, min(wanted, free_memory() // ranks // need, MAX_WORKERS))


@contextmanager
def _first_round(
    job: _Job, inferencer: Any, paths: Sequence[Path], workers: int, devices: list[str]
) -> Iterator[Iterator[Outcome | None]]:
    """Attempt each scan without waiting. One whose worker was killed counts as another's."""
    if workers <= 1:
        yield (job.attempt(inferencer, path, False) for path in paths)
        return
    # A fork spares the imports, but neither CUDA nor OpenMP's threads survive it.
    threads = max(torch.get_num_threads() // workers, 1)
    forks = devices == ["cpu"] and threads == 1 and sys.platform == "linux"
    context = get_context("fork" if forks else "spawn")
    start = job, devices, context.Value("i"), threads, warnings.formatwarning
    with ExitStack() as stack:
        pool = ProcessPoolExecutor(workers, context, _set_up, start)
        stack.callback(pool.shutdown, cancel_futures=True)
        futures = [pool.submit(_work, path) for path in paths]
        yield _results(futures)


def _results(futures: list[Future]) -> Iterator[Outcome | None]:
    lost = 0
    for future in futures:
        lost += (killed := isinstance(future.exception(), BrokenExecutor))
        yield None if killed else future.result()
    if lost:
        message = "a worker was killed, so the rest go one by one; if memory ran out, use fewer"
        warnings.warn(f"{message} --workers", stacklevel=1)


_worker: dict[str, Any] = {}


def _set_up(job: _Job, devices: list[str], count: Any, threads: int, formatter: Any) -> None:
    start_worker(threads)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A killed writer leaves no mixture of files.
    torch.set_num_threads(threads)
    warnings.formatwarning = formatter
    with count.get_lock():
        device = devices[count.value % len(devices)]
        count.value += 1
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)
    settings = job.settings | dict(device=device)
    _worker.update(job=job, inferencer=msta3d.MSTA3DInferencer(**settings))  # type: ignore[operator]


def _work(path: Path) -> Outcome | None:
    return _worker["job"].attempt(_worker["inferencer"], path, False)


def _run_stamp(inferencer: Any, settings: dict, options: dict) -> str:
    """Hash the options, the model as it is built, and the code of this package and of its parts."""
    model = inferencer.model
    parts = *model.modules(), *model.pipeline.transforms, model.post_processor
    files = {Path(inspect.getfile(kind)) for kind in set(map(type, parts))}
    own = Path(msta3d.__file__).parent.rglob("*.*")
    files |= {file for file in own if "__pycache__" not in file.parts}
    if weights := settings.get("weights"):
        files.add(checkpoint_path(weights))
    if segmenter := settings.get("segmenter"):
        files |= {*Path(segmenter).glob("*")}
    rest = model.settings, settings.get("thorough"), segmenter, sorted(options.items())
    return owner_of(ascii(rest), *sorted(map(content_digest, files)))


def _scan_stamps(path: Path) -> Iterator[str | bytes]:
    """Yield what changes when a scan does. Unlike its other times, no program can set `ctime`."""
    for stat in (file.stat() for file in files_of(path) if file.exists()):
        yield str((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    if path.suffix.lower() in _WITH_PARTS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They come again if it is segmented.
            scan = read_scan(path)
        yield from (scan.fingerprint(), b"" if scan.faces is None else scan.faces.tobytes())
