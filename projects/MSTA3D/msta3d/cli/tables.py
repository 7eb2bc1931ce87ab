"""What the commands print. Names from files and from users stay plain text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from msta3d.export.inventory import Inventory
from msta3d.fileio.results import describe_objects, describe_storeys, storey_text
from msta3d.structures.errors import printable
from msta3d.structures.segmentation import Segmentation

MOST_ROWS = 50


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(line: str, stderr: bool = False) -> None:
    console(stderr).print(printable(line), soft_wrap=True)


def summary(source: object, result: Segmentation, files: Sequence[Path], remark: str = "") -> str:
    """Return a line on a scan's result, and on where to look at it."""
    page = next((file for file in files if file.suffix == ".html"), files[0])
    return f"{source}: {len(result)} object{'s' * (len(result) != 1)}{remark}; open {page}"


def print_objects(result: Segmentation) -> None:
    """Print a table of the first objects, and a line for each storey."""
    rows = []
    for entry in describe_objects(result)[:MOST_ROWS]:
        name = entry["class"] or ("(no name fits)" if entry.get("seen", True) else "(not seen)")
        row = {"id": entry["id"], "class": name, "score": f"{entry['score']:.2f}"}
        if result.naming:
            others = ", ".join(other["class"] for other in entry["runners_up"][:2])
            rows.append(row | measure_cells(entry) | {"runners-up": others})
        else:
            rows.append(row | {"points": f"{entry['points']:,}"} | measure_cells(entry))
    print_table(rows)
    if len(result) > MOST_ROWS:
        say(f"The JSON file also lists the other {len(result) - MOST_ROWS:,}.")
    for entry in describe_storeys(result) or ():
        say(storey_text(entry))


def measure_cells(entry: dict) -> dict:
    """Return an object's place and size by their titles. An older result has only the first."""
    if "size" not in entry:
        return {"centre": numbers(np.reshape(entry["box"], (2, 3)).mean(0))}
    sides = zip(("length", "width", "height"), entry["size"], strict=True)
    return {
        "storey": entry["storey"],
        "centre": numbers(entry["centre"]),
        **{f"{side}\n(m)": f"{metres:.2f}" for side, metres in sides},
        "heading\n(deg)": round(np.degrees(entry["heading"])),
    }


def print_inventory(inventory: Inventory) -> None:
    """Print a run's counts by name, and where its inventory is."""
    if not inventory.path:
        return
    counts, scans = inventory.counts(), len(inventory.results)
    listed = ", ".join(f"{name or '(no name)'} {count:,}" for name, count in counts)
    say(f"In {scans:,} scan{'s' * (scans != 1)}: {listed or 'no object'}")
    remark = "" if inventory.whole else ", without the scans that failed,"
    say(f"The inventory{remark} is {inventory.path}")


def print_table(rows: Iterable[dict]) -> None:
    """Print rows that each have the same titles as keys, if there are any."""
    if not (rows := list(rows)):
        return
    table = Table(box=None, collapse_padding=True, pad_edge=False)
    for title in rows[0]:
        words = title in ("class", "name", "runners-up")
        table.add_column(title, overflow="fold", justify="left" if words else "right")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row.values()))
    console().print(table)


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.2f}" for value in values)
