from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

out_argument = click.argument("out", type=click.Path(file_okay=False, path_type=Path))
workers_option = click.option(
    "--workers", type=click.IntRange(1), help="Processes.  [default: one a core, up to 8]"
)


def _folders(function: Callable) -> Callable:
    source = click.argument("source", type=click.Path(path_type=Path))
    return source(out_argument(workers_option(function)))


def _scannet_options(function: Callable) -> Callable:
    splits = click.option(
        "--splits", metavar="DIR", help="Holds scannetv2_train.txt and so on.  [default: SOURCE]"
    )
    table = click.option(
        "--label-table", metavar="FILE", help="scannetv2-labels.combined.tsv.  [default: in SOURCE]"
    )
    return _folders(splits(table(function)))


def _items(name: str, metavar: str, text: str) -> Callable:
    """Return an option that takes a list with commas, and may be repeated."""
    return click.option(
        name, metavar=metavar, help=text, multiple=True, callback=lambda _, __, v: ",".join(v)
    )


@click.group()
def command() -> None:
    """Turn a dataset into mmdet3d's layout, with superpoints and a config.

    SOURCE is only read. Run the same command again to resume, or after SOURCE has changed.
    """


@command.command()
@_scannet_options
def scannet(**options: Any) -> None:
    """ScanNetV2, from the folder that holds scans/, or from a prepared one."""
    from msta3d.apis.prepare import prepare_scannet

    prepare_scannet(**options)


@command.command()
@_scannet_options
def scannet200(**options: Any) -> None:
    """ScanNet200, from the folder that holds scans/, or from a prepared one."""
    from msta3d.apis.prepare import prepare_scannet

    prepare_scannet(scannet200=True, **options)


@command.command()
@_folders
def s3dis(**options: Any) -> None:
    """S3DIS, from the folder that holds Area_*, or from a prepared one."""
    from msta3d.apis.prepare import prepare_s3dis

    prepare_s3dis(**options)


@command.command()
@click.option("--semantic-field", metavar="NAME", help="Holds classes.  [default: a usual name]")
@click.option("--instance-field", metavar="NAME", help="Holds instances.  [default: a usual name]")
@_items("--columns", "NAMES", "For files without names, such as x,y,z,r,g,b,label,instance.")
@click.option("--per-object", is_flag=True, help="Each folder is a room, each file an object.")
@_items("--classes", "NAMES", "chair,table or 5=chair,7=table.  [default: every label]")
@_items("--ignore", "LABELS", "Void labels, beside the negative ones.")
@_items("--no-instance", "IDS", "Instance ids that mean none, beside the negative ones.")
@_items("--non-objects", "NAMES", "Left out of class-agnostic AP.  [default: wall,floor,ceiling]")
@click.option(
    "--scale", type=float, help="Metres in one unit of the files.  [default: theirs, or 1]"
)
@_items("--val", "PATTERNS", "Names or glob patterns of the validation scenes.")
@click.option("--val-fraction", type=float, help="Share of rooms to validate on.  [default: 0.2]")
@click.option("--group", metavar="REGEX", help="Finds the room in a scene's path.")
@click.option("--base", metavar="CONFIG", help="The config to inherit.  [default: a small MSTA3D+]")
@_folders
def custom(**options: Any) -> None:
    """Your own labelled clouds, or rooms with a file for each object."""
    from msta3d.apis.prepare import prepare_custom

    prepare_custom(**options)
