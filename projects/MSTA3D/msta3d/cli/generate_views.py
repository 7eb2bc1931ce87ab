from typing import Any

import click

from msta3d.cli.options import option, out_argument, workers


@click.command()
@out_argument
@option("--views", type=int, default=240, help="Training views.")
@option("--val-views", type=int, default=30, help="Validation views.")
@option("--test-views", type=int, default=60, help="Test views.")
@option("--seed", type=int, default=0, help="Decides every view.")
@workers
def command(**options: Any) -> None:
    """Render generated rooms to images with label maps in OUT, for training CAT-Seg."""
    from msta3d.preparation.sources.generated_views import generate_views

    generate_views(**options)
