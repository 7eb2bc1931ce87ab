from typing import Any

import click

from msta3d.cli.prepare import out_argument, workers_option


@click.command()
@out_argument
@click.option("--rooms", type=int, default=300, show_default=True, help="Training rooms.")
@click.option("--val-rooms", type=int, default=20, show_default=True, help="Validation rooms.")
@click.option("--test-rooms", type=int, default=30, show_default=True, help="Test rooms.")
@click.option(
    "--scans",
    type=int,
    default=2,
    show_default=True,
    help="Scans of a training room. The other rooms get one more.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Decides every room.")
@workers_option
def command(**options: Any) -> None:
    """Generate rooms with rescans and sentences in OUT, to train and test prompts."""
    from msta3d.apis.generate_rescans import generate_rescans

    generate_rescans(**options)
