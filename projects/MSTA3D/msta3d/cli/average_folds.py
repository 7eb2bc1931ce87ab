import click


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=click.Path())
def command(paths: tuple[str, ...]) -> None:
    """Average the `mim test` results of S3DIS's six folds.

    Each DIR is one fold's work dir, or the JSON file that `mim test` wrote in it.
    """
    from msta3d.apis.folds import average_folds

    click.echo(str(average_folds(paths)))
