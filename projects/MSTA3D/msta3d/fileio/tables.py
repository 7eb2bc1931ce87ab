from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def table_text(rows: Sequence[Sequence[str]], style: box.Box = box.ASCII2) -> str:
    """Lay out cells as plain text of any width. The first row heads the columns."""
    table = Table(*rows[0], box=style)
    for row in rows[1:]:
        table.add_row(*row)
    console = Console(width=10_000, color_system=None, markup=False, emoji=False)
    with console.capture() as capture:
        console.print(table)
    return capture.get().strip()
