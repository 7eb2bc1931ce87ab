import click


@click.command()
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Print the path of a shipped config, or without NAME, all names."""
    from msta3d.apis.configs import config_path, shipped_configs

    click.echo(config_path(name) if name else "\n".join(shipped_configs()))
