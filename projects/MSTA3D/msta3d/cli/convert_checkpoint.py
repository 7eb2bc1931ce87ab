import click

from msta3d.cli.options import option


@click.command()
@click.argument("source", type=click.Path(exists=True, dir_okay=False))
@click.argument("out", type=click.Path(dir_okay=False))
@option("--config", help="The config to store with the weights: a shipped name or a path.")
@click.option("--backbone-only", is_flag=True, help="Leave out the decoder of an MSTA3D file.")
def command(source: str, out: str, config: str | None, backbone_only: bool) -> None:
    """Convert a checkpoint of the authors' MSTA3D, or the backbone of SSTNet's or SPFormer's."""
    from msta3d.apis.convert_checkpoint import convert_checkpoint

    click.echo(convert_checkpoint(source, out, config, backbone_only))
