from typing import Any

import click

from msta3d.cli.prepare import out_argument, workers_option


@click.command()
@out_argument
@click.option("--views", type=int, default=240, show_default=True, help="Training views.")
@click.option("--val-views", type=int, default=30, show_default=True, help="Validation views.")
@click.option("--test-views", type=int, default=60, show_default=True, help="Test views.")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides every view.")
@workers_option
def command(**options: Any) -> None:
    """Render generated rooms to images with label maps in OUT, for training CAT-Seg."""
    from msta3d.apis.generate_views import generate_views

    generate_views(**options)
