"""Named objects and search hits on the terminal."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from msta3d.apis.load_model import printable
from msta3d.apis.segment import MOST_ROWS
from msta3d.fileio.results import describe_objects
from msta3d.structures.segmentation import Segmentation


def print_named(source: Path, named: Segmentation, page: Path) -> None:
    """Print a line on a named scan, and its first objects."""
    objects, count = describe_objects(named), (named.label >= 0).sum()
    rows = (
        (
            entry["id"],
            entry["class"] or ("(no name fits)" if entry["seen"] else "(not seen)"),
            f"{entry['score']:.2f}",
            ", ".join(name["class"] for name in entry["runners_up"][:2]),
            _centre(entry["box"]),
        )
        for entry in objects[:MOST_ROWS]
    )
    more = f"; the JSON file lists all, and here are {MOST_ROWS}" * (len(objects) > MOST_ROWS)
    title = f"{source}: named {count} of {len(objects)} objects; open {page}{more}"
    _print(title, ("id", "name", "score", "runners-up", "centre"), rows)


def print_hits(hits: list[dict]) -> None:
    """Print what `search_result` returns."""
    rows = ((h["id"], h["class"] or "", f"{h['similarity']:.3f}", _centre(h["box"])) for h in hits)
    title = "The best fit is first." if hits else "No view saw any object."
    _print(title, ("id", "name", "similarity", "centre"), rows)


def print_shares(source: Path, labels: np.ndarray, names: Sequence[str], picture: Path) -> None:
    """Print how much of a photo each name covers."""
    shares = np.bincount(labels.ravel()) / labels.size
    rows = ((names[k], f"{shares[k]:.1%}") for k in np.argsort(-shares)[:MOST_ROWS] if shares[k])
    _print(f"{source}: open {picture}", ("name", "pixels"), rows)


def _centre(box: list[float]) -> str:
    return " ".join(f"{(box[axis] + box[axis + 3]) / 2:.2f}" for axis in range(3))


def _print(title: str, header: Sequence[str], rows: Iterable[Sequence]) -> None:
    console, table = Console(markup=False, highlight=False, emoji=False), Table(box=None)
    console.print(printable(title), soft_wrap=True)
    for text in header:
        table.add_column(text, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    if table.rows:
        console.print(table)
