from typing import Any

import click

from msta3d.cli.options import option, out_argument, workers


@click.command()
@out_argument
@option("--rooms", type=int, default=300, help="Training rooms.")
@option("--val-rooms", type=int, default=20, help="Validation rooms.")
@option("--test-rooms", type=int, default=30, help="Test rooms.")
@option(
    "--scans",
    type=int,
    default=2,
    help="Scans of a training room. The other rooms get one more.",
)
@option("--seed", type=int, default=0, help="Decides every room.")
@workers
def command(**options: Any) -> None:
    """Generate rooms with rescans and sentences in OUT, to train and test prompts."""
    from msta3d.apis.prepare import generate_rescans

    generate_rescans(**options)
