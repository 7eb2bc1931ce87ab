import click


@click.command()
def command() -> None:
    """Print versions, and the back ends in use."""
    from msta3d.apis.info import environment

    for name, value in environment().items():
        click.echo(f"{name:<18}{value}")
