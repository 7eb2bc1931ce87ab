import json
from typing import Any

import click

from msta3d.cli.options import option


@click.command()
@click.argument("result")
@click.argument("text", nargs=-1, required=True)
@option("--top", type=click.IntRange(1), default=5, help="How many.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@option("--encoder", metavar="NAME|DIR", help="The result's model, if it has moved.")
def command(text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List the objects that fit TEXT best, in RESULT, an .npz file from `msta3d name`."""
    from msta3d.apis.search import search_result
    from msta3d.cli.tables import measure_cells, print_table, say

    hits = search_result(text=" ".join(text), **options)
    if as_json:
        click.echo(json.dumps(hits, indent=2))
        return
    say("The best fit is first." if hits else "It has no objects.")
    print_table(
        {"id": hit["id"], "name": hit["class"] or "", "similarity": f"{hit['similarity']:.3f}"}
        | measure_cells(hit)
        for hit in hits
    )
