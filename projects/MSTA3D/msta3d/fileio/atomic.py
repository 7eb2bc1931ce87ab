import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic_path(path: str | os.PathLike, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden name to write to, which replaces `path` only if the block succeeds.

    The name keeps the suffix, since many writers choose their format by it. Folders are made.
    A `durable` file reaches the disk before it takes the name, so it is whole after a power cut.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: str | os.PathLike, suffixes: tuple[str, ...]) -> None:
    """Delete what killed writers left in `folder`, of files with one of these suffixes."""
    for suffix in suffixes:
        for path in Path(folder).glob(f".partial-{'[0-9a-f]' * 12}{suffix}"):
            if path.is_file():
                path.unlink()
