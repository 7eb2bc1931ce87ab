"""`inventory.csv`: the objects of all the scans of a run, for a spreadsheet."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msta3d.fileio.results import INVENTORY_COLUMNS, describe_objects
from msta3d.structures.errors import printable
from msta3d.structures.segmentation import Segmentation

_MONTHS = "january february march april may june july august september october november december"
# With these words alone beside its digits, a spreadsheet reads a cell as a number, date or time.
_VALUE_WORDS = {"e", "t", "a", "p", "am", "pm"}
_VALUE_WORDS |= {month[:end] for month in _MONTHS.split() for end in (3, 4, None)}
# The last four signs are the full-width forms of the first four.
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@#\uff1d\uff0b\uff0d\uff20])")


@dataclass
class Inventory:
    """What a run has written so far.

    Attributes:
        rows: A row for each object, by `INVENTORY_COLUMNS`.
        results: The owner of each result, by the name of its .npz file.
        whole: Whether no scan has failed.
        path: The file, once it is written.
    """

    rows: list[dict] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    whole: bool = True
    path: Path | None = None

    def add(self, result: Segmentation, source: Path | None, file: Path, owner: str) -> None:
        """List a result's objects, in place of any that its `file` held before."""
        if file.name in self.results:
            self.rows = [row for row in self.rows if row["result"] != file.name]
        self.results[file.name] = owner
        scan = source.name if source else file.stem
        for entry in describe_objects(result):
            values = [scan, entry["storey"], entry["id"], entry["class"]]
            values += [
                round(v, 3) + 0.0 for v in (entry["score"], *entry["centre"], *entry["size"])
            ]
            values += [round(math.degrees(entry["heading"]), 1) + 0.0, entry["points"]]
            values += [entry.get("track"), file.name]
            self.rows.append(dict(zip(INVENTORY_COLUMNS, values, strict=True)))

    def counts(self) -> list[tuple[str | None, int]]:
        """Count the objects by name, the commonest first. A tracked one counts once."""
        tracked = {row["track"]: row["name"] for row in self.rows if row["track"] is not None}
        others = [row["name"] for row in self.rows if row["track"] is None]
        return Counter([*tracked.values(), *others]).most_common()

    def cells(self) -> Iterator[list]:
        """Yield the rows as the file has them."""
        for row in self.rows:
            yield [as_text(v) if isinstance(v, str) else v for v in row.values()]

    def save(self, path: Path) -> None:
        save_cells(path, self.cells())


def save_cells(path: Path, rows: Iterable[list]) -> None:
    # Without the byte order mark, Excel would not take the file for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([INVENTORY_COLUMNS, *rows])


def as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would compute, or turn into a value."""
    text = _FORMULA.sub("'", printable(text))
    words = re.findall(r"[^\W\d]+", text.lower())
    is_value = re.search(r"\d", text) and _VALUE_WORDS.issuperset(words)
    needs_mark = is_value or words in (["true"], ["false"])
    return f"'{text}" if needs_mark and not text.startswith("'") else text
