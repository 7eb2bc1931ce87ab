import json
from typing import Any

import click

from msta3d.cli import options as shared


@click.command()
@click.argument("scan", type=click.Path())
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@shared.columns
def command(scan: str, as_json: bool, columns: str | None) -> None:
    """Read SCAN and print its point count, extent, colour and fields."""
    from msta3d.apis.inspect import inspect_scan

    report = inspect_scan(scan, columns=columns)
    if as_json:
        click.echo(json.dumps(report))
        return
    fields = report.pop("fields")
    rows = [(key.replace("_", " "), _show(value)) for key, value in report.items()]
    for name, field in fields.items():
        span = "" if field["min"] is None else f", {_show(field['min'])} to {_show(field['max'])}"
        rows.append(("field", f"{name} ({field['type']}{span})"))
    for label, text in rows:
        click.echo(f"{label:<15}{text}")


def _show(value: Any) -> str:
    if isinstance(value, list):
        return "  ".join(map(_show, value))
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return str(round(value, 4) if isinstance(value, float) else value)
