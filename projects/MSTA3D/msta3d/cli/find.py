from typing import Any

import click

from msta3d.cli import segment
from msta3d.compat import QuickImports
from msta3d.structures.errors import InputError

_SHARED = ("out", "unit", "up", "columns", "masks", "objects", "png", "las", "config", "device")
OPTIONS = [
    click.Option(["--names"], metavar="NAMES", help='Such as "chair,table", or a file of names.'),
    click.Option(["--text"], metavar="SENTENCE", help='Such as "the chair nearest the door".'),
    click.Option(
        ["--click"],
        type=float,
        nargs=3,
        metavar="X Y Z",
        help="A point on the object, in the file's frame and unit.",
    ),
    click.Option(
        ["--box"],
        type=float,
        nargs=6,
        metavar="X Y Z X Y Z",
        help="Two opposite corners of a box around the object, likewise.",
    ),
    click.Option(
        ["--like"],
        type=(str, int),
        metavar="RESULT ID",
        help="An object of another scan: that scan's .npz result, and the object's id in it.",
    ),
    click.Option(["--like-scan"], metavar="FILE", help="That scan, if it is not found by name."),
    click.Option(
        ["--checkpoint"],
        metavar="FILE",
        help="A model with prompt heads. Default: the shipped one.",
    ),
    click.Option(
        ["--score-thr"],
        type=click.FloatRange(0, 1),
        help="Leave out objects that score less. Default: the model's, for the kind of prompt.",
    ),
    *(option for option in segment.command.params if option.name in _SHARED),
]


def checked(like_scan: str | None, **options: Any) -> dict[str, Any]:
    """Return the options as the Python calls take them. Mistakes show before the model loads."""
    given = [
        name for name in ("names", "text", "click", "box", "like") if options[name] is not None
    ]
    if len(given) > 1:
        raise InputError(f"give one prompt, not --{' and --'.join(given)}")
    if like_scan and not options["like"]:
        raise InputError("--like-scan goes with --like")
    if not given and click.get_current_context().command.name == "find":
        raise InputError("give one of --names, --text, --click, --box and --like")
    return options | dict(like=options["like"] and (*options["like"], like_scan))


@click.command("find", params=list(OPTIONS))
@click.argument("scan")
def command(**options: Any) -> None:
    """Find the objects in SCAN that match a prompt, and write them as `segment` does."""
    options = checked(**options)
    with QuickImports():
        from msta3d.apis.find import find_in_file

    find_in_file(**options)
