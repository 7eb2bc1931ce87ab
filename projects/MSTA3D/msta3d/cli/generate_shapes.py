from typing import Any

import click

from msta3d.cli.prepare import out_argument, workers_option


@click.command()
@out_argument
@click.option("--shapes", type=int, default=200, show_default=True, help="Training shapes a class.")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides every shape.")
@workers_option
def command(**options: Any) -> None:
    """Generate single objects in OUT, to classify and to segment into parts."""
    from msta3d.apis.generate_shapes import generate_shapes

    generate_shapes(**options)
    click.echo(f"Wrote {options['out'] / 'classes'} and {options['out'] / 'parts'}")
