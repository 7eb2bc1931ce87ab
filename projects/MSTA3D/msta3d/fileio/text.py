import os
from pathlib import Path

from msta3d.structures.errors import InputError


def read_text(path: str | os.PathLike) -> str:
    """Read UTF-8, with or without a byte order mark. The caller's message names the file."""
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text; save it with that encoding") from error
