import json
from typing import Any

import click

from msta3d.compat import QuickImports


@click.command()
@click.argument("result")
@click.argument("text", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, help="How many.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--encoder", metavar="NAME|DIR", help="The result's model, if it has moved.")
def command(text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List the objects that fit TEXT best, in RESULT, an .npz file from `msta3d name`."""
    with QuickImports():
        from msta3d.apis.object_table import print_hits
        from msta3d.apis.search import search_result

    hits = search_result(text=" ".join(text), **options)
    if as_json:
        click.echo(json.dumps(hits, indent=2))
    else:
        print_hits(hits)
