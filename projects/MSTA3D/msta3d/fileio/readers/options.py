from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class ReadOptions:
    """The keywords of `read_scan`, as every reader gets them."""

    columns: Sequence[str] | None
    skip_bad_rows: bool
    keep_colours: bool

    def __post_init__(self) -> None:
        if isinstance(self.columns, str):  # As people type it: "x,y,z" or "x y z".
            self.columns = self.columns.replace(",", " ").split() or None
