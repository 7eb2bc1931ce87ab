"""Tables in Markdown, as docs/ has them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from pathlib import Path

import numpy as np
from rich import box

from harness.scans import split_rooms
from msta3d.fileio.tables import table_text


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return "" if math.isnan(value) else f"{value:.3f}"
    return str(value)


def markdown(rows: list[dict]) -> str:
    """Lay out rows with a column for each key. Floats get three decimals, and NaN an empty cell."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[_cell(row.get(column, "")) for column in columns] for row in rows]
    return table_text([columns, *cells], box.MARKDOWN) + "\n"


def print_by_split(paths: list[Path], score: Callable[[list[Path]], Iterable[tuple]]) -> None:
    """Print the mean of each measure that `score` yields for the scans of each split."""
    rows: dict[str, dict] = {}
    for split, own in split_rooms(paths).items():
        scores = defaultdict(list)
        for name, value in score(own):
            scores[name].append(value)
        for name, values in scores.items():
            row = rows.setdefault(name, dict(Measure=name))
            row[split.capitalize()] = f"{np.mean(values):.3f} ({sum(values):.4g}/{len(values)})"
    print(markdown(list(rows.values())))
