from typing import Any

import click

from msta3d.cli import options as shared


@click.command()
@click.argument("scan", type=click.Path())
@shared.option("--out", required=True, metavar="FILE.npz", help="Where to write them.")
@shared.reading
def command(scan: str, out: str, **reading: Any) -> None:
    """Save the fine and the coarse superpoint that the model sees at each point of SCAN."""
    from msta3d.apis.superpoints import write_superpoints

    superpoints = write_superpoints(scan, out, **reading)
    fine, coarse = superpoints.max(0, initial=-1) + 1
    click.echo(
        f"{out}: {len(superpoints):,} points, {fine:,} fine and {coarse:,} coarse superpoints"
    )
