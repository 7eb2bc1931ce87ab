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
@shared.option(
    "--workers", type=click.IntRange(1), help="Processes. Default: one for each core or GPU."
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
    from msta3d.apis.inferencer import check_photos
    from msta3d.apis.many_scans import segment_files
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
    settings: dict = dict(model=config, weights=checkpoint, device=device)
    settings |= dict(thorough=thorough, segmenter=segmenter)
    with folder.run(*given_paths(scans)) as inventory:
        inventory.whole = not failed
        work = segment_files(paths, folder, settings, **options)
        with work as outcomes, console(stderr=True).status(f"0/{len(paths)}") as status:
            for number, (path, files, fresh, cause, result) in enumerate(outcomes, 1):
                status.stop()
                if result is None:
                    say(f"Error: {path}: {cause.removeprefix(printable(f'{path}: '))}", stderr=True)
                else:
                    say(summary(path, result, files, ", already done" * (not fresh)))
                    if not len(result):
                        say("Nothing scores enough; --score-thr sets that limit.")
                    elif fresh or len(paths) == 1:
                        print_objects(result)
                status.update(f"{number}/{len(paths)}")
                status.start()
    print_inventory(inventory)
    if not inventory.whole:
        raise SystemExit(1)
