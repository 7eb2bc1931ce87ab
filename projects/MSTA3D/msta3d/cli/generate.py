from typing import Any

import click

from msta3d.cli.options import option, out_argument, workers

_SHARE = "Default: a fifth of --rooms, rounded up."


@click.command()
@out_argument
@option("--rooms", type=int, default=40, help="Training rooms.")
@option("--val-rooms", type=int, help=f"Validation rooms. {_SHARE}")
@option("--test-rooms", type=int, help=f"Test rooms. {_SHARE}")
@option("--seed", type=int, default=0, help="Decides every room.")
@click.option("--varied", is_flag=True, help="Many kinds of room and scanner, like real scans.")
@workers
def command(**options: Any) -> None:
    """Generate labelled rooms in OUT, in ScanNet's layout and with a config."""
    from msta3d.apis.prepare import generate

    generate(**options)
