from typing import Any

import click

from msta3d.cli.options import option, out_argument, workers


@click.command()
@out_argument
@option("--shapes", type=int, default=200, help="Training shapes a class.")
@option("--seed", type=int, default=0, help="Decides every shape.")
@workers
def command(**options: Any) -> None:
    """Generate single objects in OUT, to classify and to segment into parts."""
    from msta3d.preparation.sources.generated_shapes import generate_shapes

    generate_shapes(**options)
    click.echo(f"Wrote {options['out'] / 'classes'} and {options['out'] / 'parts'}")
