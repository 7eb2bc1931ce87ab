import click


@click.command()
@click.argument("scan", type=click.Path())
@click.option("--out", required=True, metavar="FILE.npz", help="Where to write them.")
@click.option(
    "--columns",
    metavar="NAMES",
    help="Names for the columns of a text, .npy or .bin file, such as x,y,z,r,g,b.",
)
def command(scan: str, out: str, columns: str | None) -> None:
    """Save a fine and a coarse superpoint id for each point of SCAN, which is in metres."""
    from msta3d.apis.superpoints import write_superpoints

    superpoints = write_superpoints(scan, out, columns=columns)
    fine, coarse = superpoints.max(0, initial=-1) + 1
    click.echo(
        f"{out}: {len(superpoints):,} points, {fine:,} fine and {coarse:,} coarse superpoints"
    )
