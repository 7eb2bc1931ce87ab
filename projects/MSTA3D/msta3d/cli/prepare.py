from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from msta3d.cli import options as shared
from msta3d.cli.options import option


def _items(name: str, metavar: str, text: str) -> Callable:
    """Return an option that takes a list with commas, and may be repeated."""
    return click.option(
        name, metavar=metavar, help=text, multiple=True, callback=lambda _, __, v: ",".join(v)
    )


_SCANNET = (
    option("--splits", metavar="DIR", help="Holds scannetv2_train.txt and so on. Default: SOURCE."),
    option(
        "--label-table", metavar="FILE", help="scannetv2-labels.combined.tsv. Default: in SOURCE."
    ),
)
_CUSTOM = (
    option("--semantic-field", metavar="NAME", help="Holds classes. Default: a usual name."),
    option("--instance-field", metavar="NAME", help="Holds instances. Default: a usual name."),
    _items("--columns", "NAMES", "For files without names, such as x,y,z,r,g,b,label,instance."),
    click.option("--per-object", is_flag=True, help="Each folder is a room, each file an object."),
    _items("--classes", "NAMES", "chair,table or 5=chair,7=table. Default: every label."),
    _items("--ignore", "LABELS", "Void labels, beside the negative ones."),
    _items("--no-instance", "IDS", "Instance ids that mean none, beside the negative ones."),
    _items("--non-objects", "NAMES", "Left out of class-agnostic AP. Default: wall,floor,ceiling."),
    shared.unit("--scale"),
    shared.up,
    click.option("--with-results", is_flag=True, help="Take unedited results as labels too."),
    _items("--val", "PATTERNS", "Names or glob patterns of the validation scenes."),
    option("--val-fraction", type=float, help="Share of rooms to validate on. Default: 0.2."),
    option("--group", metavar="REGEX", help="Finds the room in a scene's path."),
    option("--base", metavar="CONFIG", help="The config to inherit. Default: a small MSTA3D+."),
)

# Each dataset's help and options. These go to `plan` in preparation/sources/NAME.py.
DATASETS: dict[str, tuple[str, tuple[Callable, ...]]] = {
    "scannet": ("ScanNetV2, from its release, Pointcept's folder or a prepared one.", _SCANNET),
    "scannet200": ("ScanNet200, from its release, Pointcept's folder or a prepared one.", _SCANNET),
    "scannetpp": ("ScanNet++, from the folder that holds data/, metadata/ and splits/.", ()),
    "s3dis": ("S3DIS, from its release, Pointcept's folder or a prepared one.", ()),
    "custom": (
        "Your corrected results, labelled clouds, or rooms with a file per object.",
        _CUSTOM,
    ),
}


def _subcommand(name: str, text: str, options: tuple[Callable, ...]) -> click.Command:
    @click.command(name, help=text)
    @click.argument("source", type=click.Path(path_type=Path))
    @shared.group(shared.out_argument, *options, shared.workers)
    def subcommand(**given: Any) -> None:
        from msta3d.apis.prepare import prepare

        prepare(name, **given)

    return subcommand


@click.group(commands=[_subcommand(name, *row) for name, row in DATASETS.items()])
def command() -> None:
    """Turn a dataset into mmdet3d's layout, with superpoints and a config.

    SOURCE is only read. Run the same command again to resume, or after SOURCE has changed.
    """
