"""Tables in Markdown, as docs/ has them."""

import math
from numbers import Integral, Real

from rich import box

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
