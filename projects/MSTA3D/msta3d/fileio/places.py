"""Where the inputs of results lie on this machine. A result holds no path, since it gets shared."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from msta3d.fileio.atomic import atomic_path
from msta3d.fileio.ownership import owner_of


def remember(key: str, path: Path) -> None:
    """Note a path in the user's cache, if that can be written to."""
    with suppress(OSError), atomic_path(_file(key)) as partial:
        partial.write_bytes(os.fsencode(path.resolve()))


def recall(key: str) -> list[Path]:
    """Return the path that was last noted under `key`, if there is one."""
    return [Path(os.fsdecode(file.read_bytes()))] if (file := _file(key)).is_file() else []


def _file(key: str) -> Path:
    return user_cache_path("msta3d") / "places" / owner_of(key)
