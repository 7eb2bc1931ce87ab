from pathlib import Path

import click

out_argument = click.argument("out", type=click.Path(file_okay=False, path_type=Path))
workers_option = click.option(
    "--workers", type=click.IntRange(1), help="Processes.  [default: one a core, up to 8]"
)


@click.group()
def command() -> None:
    """Turn a dataset into mmdet3d's layout, with superpoints and a config."""
