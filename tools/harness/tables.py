"""Tables in Markdown, as docs/ has them."""

from numbers import Integral, Real

from rich import box
from rich.console import Console
from rich.table import Table


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:.3f}" if isinstance(value, Real) else str(value)


def markdown(rows: list[dict]) -> str:
    """Lay out rows with a column for each key. Floats get three decimals; no line is wrapped."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(_cell(row.get(column, "")) for column in columns))
    console = Console(width=10_000, color_system=None, markup=False, emoji=False)
    with console.capture() as captured:
        console.print(table)
    return captured.get().strip() + "\n"
