import os
from pathlib import Path
from typing import Any

import click

from msta3d.cli import options as shared
from msta3d.structures.errors import InputError, one_line, printable
from msta3d.structures.limits import MAX_PASSES


@click.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True)
@shared.out_dir
@shared.reading
@shared.model("the starter", "0.3")
@click.option(
    "--thorough", is_flag=True, help="Also try more scales, and pictures: about a minute a room."
)
@shared.option("--photos", metavar="DIR|FILE", help="Posed photos, for --thorough.")
@shared.option("--segmenter", metavar="NAME|DIR", help="Its SAM 2 model. Default: SAM 2.1 tiny.")
@shared.option(
    "--passes",
    type=click.IntRange(1, MAX_PASSES),
    metavar="N",
    help="Turned copies to merge; 1 is quickest. Default: the model's, 6 for the starter.",
)
@shared.outputs()
def command(
    scans: tuple[str, ...],
    out: str,
    checkpoint: str | None,
    config: str | None,
    device: str | None,
    thorough: bool,
    segmenter: str | None,
    **options: Any,
) -> None:
    """Find the objects in each SCAN, a file or a folder, and write them with a viewer."""
    from rich.text import Text

    from msta3d.apis.inferencer import MSTA3DInferencer, check_photos
    from msta3d.apis.scans import given_paths, list_inputs
    from msta3d.cli.tables import console, print_inventory, print_objects, say, summary
    from msta3d.export.result_folder import ResultFolder

    found, failed = [], False
    for scan in scans:
        try:
            found += list_inputs(scan)
        except InputError as error:
            say(f"Error: {one_line(error)}", stderr=True)
            failed = True
    paths = list({os.path.realpath(path): path for path in found}.values())
    check_photos(options["photos"], thorough, len(paths))
    folder = ResultFolder(out, [*paths, Path(checkpoint)] if checkpoint else paths)
    inferencer = MSTA3DInferencer(
        config, checkpoint, device, thorough=thorough, segmenter=segmenter
    )
    with folder.run(*given_paths(scans)) as inventory:
        for number, path in enumerate(paths, 1):
            try:
                with console(stderr=True).status(Text(printable(f"{number}/{len(paths)} {path}"))):
                    (result,) = inferencer(path, out_dir=folder, **options)["predictions"]
            except BrokenPipeError:
                raise
            except Exception as error:  # Also a lack of memory: the other scans may still fit.
                cause = one_line(error).removeprefix(printable(f"{path}: "))
                say(f"Error: {path}: {cause}", stderr=True)
                failed = True
                continue
            say(summary(path, result, folder.last))
            print_objects(result)
            if not len(result):
                say("Nothing scores enough; --score-thr sets that limit.")
        inventory.whole = not failed
    print_inventory(inventory)
    if failed:
        raise SystemExit(1)
