from typing import Any

import click

from msta3d.cli import options as shared
from msta3d.cli.options import option
from msta3d.structures.errors import InputError

PROMPTS = ("names", "text", "click", "box", "like")


def point(name: str, text: str) -> Any:
    """Return an option that takes a position, any number of times."""
    return click.option(name, type=float, nargs=3, multiple=True, metavar="X Y Z", help=text)


prompted_options = shared.group(
    option("--names", metavar="NAMES", help='Such as "chair,table", or a file of names.'),
    option("--text", metavar="SENTENCE", help='Such as "the chair nearest the door".'),
    point("--click", "A point on the object, in the file's coordinates and unit."),
    point("--add", "A point that the object is to hold too. Repeat it for more."),
    point("--remove", "A point that the object is not to hold. Repeat it for more."),
    option(
        "--box",
        type=float,
        nargs=6,
        metavar="X Y Z X Y Z",
        help="Two opposite corners of a box around the object, likewise.",
    ),
    option(
        "--like",
        type=(str, int),
        metavar="RESULT ID",
        help="An object of another scan: that scan's .npz result, and the object's id in it.",
    ),
    option("--like-scan", metavar="FILE", help="That scan, if it is not found by name."),
    shared.out_dir,
    shared.reading,
    shared.model("the shipped one with prompt heads", "the model's, for the kind of prompt"),
    shared.outputs(),
)


def start(options: dict[str, Any], tag: str) -> tuple[Any, Any]:
    """Return the inferencer and the folder to write to, and leave the call's own in `options`."""
    if len(given := [name for name in PROMPTS if options[name] not in (None, ())]) > 1:
        raise InputError(f"give one prompt, not --{' and --'.join(given)}")
    if (scan := options.pop("like_scan")) and not options["like"]:
        raise InputError("--like-scan goes with --like")
    options["like"] = options["like"] and (*options["like"], scan)
    from msta3d.apis.prompted_inferencer import PromptedInferencer
    from msta3d.export.result_folder import ResultFolder

    folder = ResultFolder(options.pop("out"), tag=tag)
    config, checkpoint, device = map(options.pop, ("config", "checkpoint", "device"))
    return PromptedInferencer(config, checkpoint, device, show_progress=True), folder


@click.command("find")
@click.argument("scan")
@prompted_options
def command(scan: str, **options: Any) -> None:
    """Find the objects in SCAN that match a prompt, and write them as `segment` does.

    Each --click gets an object of its own. --add and --remove correct a single one.
    """
    if all(options[name] in (None, ()) for name in PROMPTS):
        raise InputError("give one of --names, --text, --click, --box and --like")
    inferencer, folder = start(options, "found")
    from msta3d.cli.tables import print_inventory, print_objects, say, summary

    result = inferencer.find(scan, folder, **options)
    if len(result):
        say(summary(scan, result, folder.last))
        print_objects(result)
        print_inventory(folder.inventory)
    else:
        advice = " --score-thr 0 gives the best guess." * (options["score_thr"] != 0)
        say(f"{scan}: nothing matches, so {folder.last[0]} holds no object.{advice}")
