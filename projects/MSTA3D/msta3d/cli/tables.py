"""What the commands print. Names from files and from users stay plain text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from msta3d.fileio.results import describe_objects
from msta3d.structures.errors import printable
from msta3d.structures.segmentation import Segmentation

MOST_ROWS = 50


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(line: str, stderr: bool = False) -> None:
    console(stderr).print(printable(line), soft_wrap=True)


def summary(source: object, result: Segmentation, files: list[Path], remark: str = "") -> str:
    """Return a line on a scan's result, and on where to look at it."""
    page = next((file for file in files if file.suffix == ".html"), files[0])
    return f"{source}: {len(result)} object{'s' * (len(result) != 1)}{remark}; open {page}"


def print_objects(result: Segmentation) -> None:
    """Print a table of the first objects."""
    header, rows = ["id", "class", "score", "points", "centre", "size"], []
    for entry in describe_objects(result)[:MOST_ROWS]:
        low, high = np.reshape(entry["box"], (2, 3))
        name = entry["class"] or ("(no name fits)" if entry["seen"] else "(not seen)")
        row = [entry["id"], name, f"{entry['score']:.2f}", f"{entry['points']:,}"]
        rows.append([*row, numbers((low + high) / 2), numbers(high - low)])
        if result.naming:
            header[-1] = "runners-up"
            rows[-1][-1] = ", ".join(name["class"] for name in entry["runners_up"][:2])
    print_table(header, rows)
    if len(result) > MOST_ROWS:
        say(f"The JSON file also lists the other {len(result) - MOST_ROWS:,}.")


def print_table(header: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Print a table, unless it has no rows."""
    table = Table(box=None)
    for title in header:
        words = title in ("class", "name", "runners-up")
        table.add_column(title, overflow="fold", justify="left" if words else "right")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    if table.rows:
        console().print(table)


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)
