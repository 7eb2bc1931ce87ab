from collections.abc import Sequence
from typing import NamedTuple


class ReadOptions(NamedTuple):
    """The keywords of `read_scan`, as every reader gets them."""

    columns: Sequence[str] | None
    skip_bad_rows: bool
    keep_colours: bool
