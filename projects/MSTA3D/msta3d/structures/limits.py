"""Checks that come before a file's figures are trusted with memory or time."""

from contextlib import suppress
from numbers import Integral
from pathlib import Path

import psutil

from msta3d.structures.errors import InputError

MAX_POINTS = 500_000_000
MAX_BYTES = 32 * 10**9
MAX_PASSES = 32
_SURPLUS = "the file holds more than its header counts"


def check_points(count: int, row_bytes: int = 0) -> None:
    """Refuse too many points, whose records have `row_bytes` each once they are unpacked."""
    if count > MAX_POINTS:
        raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}; split the scan")
    _check_memory(count * (24 + 3 * row_bytes))  # Readers hold about three copies, and float64.


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{size:,} bytes are over the limit of {MAX_BYTES:,}; split the scan")
    _check_memory(size)


def check_passes(passes: int, name: str = "--passes") -> None:
    if not isinstance(passes, Integral) or not 1 <= passes <= MAX_PASSES:
        raise InputError(f"{name} {passes!r:.80}: give a whole number from 1 to {MAX_PASSES}")


def free_memory(root: Path = Path("/")) -> int:
    """Return the bytes that are free, or else those that Docker or Slurm allows, if fewer."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, kind, own = line.split(":", 2)
            name = "memory.limit_in_bytes" if kind else "memory.max"
            for group in (Path(own), *Path(own).parents):
                with suppress(OSError, ValueError):  # It has no limit, or says "max".
                    limits.append(
                        int(Path(f"{root}/sys/fs/cgroup/{kind}{group}", name).read_text())
                    )
    return min(limits)


def _check_memory(size: int) -> None:
    if size > (memory := psutil.virtual_memory().total):
        raise InputError(
            f"reading it takes {size / 1e9:.1f} GB or more, but this machine has "
            f"{memory / 1e9:.1f} GB of memory; split the scan"
        )


def check_promise(promised: int, held: int, what: str = "points") -> None:
    """Refuse a header that counts more of `what` than the file holds, or has room for."""
    if not 0 <= promised <= held:
        raise InputError(
            f"the header promises {promised:,} {what}, but the file holds at most "
            f"{max(held, 0):,}; it is cut short or damaged"
        )


def check_count(promised: int, held: int) -> None:
    """Refuse a header that counts more points than were found, or fewer."""
    check_promise(promised, held)
    if promised < held:
        raise InputError(f"{_SURPLUS}: {held:,} points, not {promised:,}")


def check_end(rest: bytes) -> None:
    """Refuse anything but padding after the last record that the header counts."""
    if rest.strip(b"\0\x1a \t\r\n"):
        raise InputError(_SURPLUS)
