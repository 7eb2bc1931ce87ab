"""Checks that come before a header's figures are trusted with memory."""

from msta3d.structures.errors import InputError

MAX_POINTS = 500_000_000
MAX_BYTES = 32 * 10**9
_SURPLUS = "the file holds more than its header counts"


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}; split the scan")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{size:,} bytes are over the limit of {MAX_BYTES:,}; split the scan")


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
