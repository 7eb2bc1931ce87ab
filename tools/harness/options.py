"""The command line. It imports no library, so that `--help` is quick."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msta3d.structures.errors import InputError

Parser = partial(argparse.ArgumentParser, formatter_class=argparse.RawDescriptionHelpFormatter)
TEST_DATA = os.environ.get("MSTA3D_TEST_DATA") or None


def absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()


def existing(text: str) -> Path:
    if not absolute(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return absolute(text)


def positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError(f"{text} is below 1")
    return number


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit on bad input with one line instead of a traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
