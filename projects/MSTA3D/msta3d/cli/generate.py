from typing import Any

import click

from msta3d.cli.prepare import out_argument, workers_option

_SHARE = "[default: a fifth of --rooms, rounded up]"


@click.command()
@out_argument
@click.option("--rooms", type=int, default=40, show_default=True, help="Training rooms.")
@click.option("--val-rooms", type=int, help=f"Validation rooms.  {_SHARE}")
@click.option("--test-rooms", type=int, help=f"Test rooms.  {_SHARE}")
@click.option("--seed", type=int, default=0, show_default=True, help="Decides every room.")
@click.option("--varied", is_flag=True, help="Many kinds of room and scanner, like real scans.")
@workers_option
def command(**options: Any) -> None:
    """Generate labelled rooms in OUT, in ScanNet's layout and with a config."""
    from msta3d.apis.prepare import generate

    generate(**options)
