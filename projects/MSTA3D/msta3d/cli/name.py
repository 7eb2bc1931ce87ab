import os
from pathlib import Path
from typing import Any

import click

from msta3d.cli import options as shared
from msta3d.cli.options import option
from msta3d.export.formats import OPTIONAL
from msta3d.fileio.names import read_names
from msta3d.structures.errors import InputError

_RENAMED = dict(objects="object_files")  # Here, --objects is an input.
_FOR_PHOTOS = {"encoder", "catseg", "device"}
_FOR_RESULTS = {"encoder", "device", "columns"}
_FOR_SEGMENTING = {"checkpoint", "config", "score_thr", "masks"}


@click.command()
@click.argument("source", metavar="SCAN|PHOTO|RESULT")
@option(
    "--names",
    required=True,
    metavar="NAMES|FILE",
    parse=read_names,
    help='Such as "chair,radiator,bin", a file with a name on each line, or scannet200.',
)
@option("--out", metavar="DIR", help="Where to write. Default: this folder.")
@option("--objects", metavar="FILE", help="An .npz file whose `instance` array is named.")
@option("--photos", metavar="DIR|FILE", help="Posed photos. Default: render the scan.")
@option("--views", type=int, help="Pictures of an object; 0 for none. Default: 1, or 3 if dense.")
@option("--namer", type=click.Choice(["crops", "dense"]), help="Default: crops.")
@option("--catseg", metavar="FILE", help="A trained CATSeg, for photos and the dense namer.")
@option("--encoder", metavar="NAME|DIR", help="A SigLIP or CLIP model. Default: SigLIP base.")
@shared.reading
@shared.model("the starter", "0.3")
@shared.outputs(**_RENAMED)
def command(source: str, names: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Name the objects in a scan, or the pixels of a photo, with your own words.

    Given the .npz file of an earlier run, it gives new names without looking again.
    """
    import numpy as np

    from msta3d.apis.name import name_photo, name_scan, rename_result
    from msta3d.cli.tables import (
        MOST_ROWS,
        print_inventory,
        print_objects,
        print_table,
        say,
        summary,
    )
    from msta3d.export.result_folder import ResultFolder
    from msta3d.fileio.images import PHOTO_SUFFIXES
    from msta3d.fileio.results import result_arrays

    path = Path(os.path.expanduser(source))
    folder = ResultFolder(out or ".", [path], "named")
    given = {k: value for k, value in options.items() if value is not None and value is not False}
    if path.suffix.lower() in PHOTO_SUFFIXES:
        _refuse(given.keys() - _FOR_PHOTOS, "a photo")
        labels = name_photo(path, names, folder, **given)
        shares = np.bincount(labels.ravel()) / labels.size
        say(f"{path}: open {folder.last[0]}")
        order = np.argsort(-shares)[:MOST_ROWS]
        print_table(dict(name=names[k], pixels=f"{shares[k]:.1%}") for k in order if shares[k])
        return
    outputs = {name: given.pop(_RENAMED.get(name, name), False) for name in OPTIONAL}
    if result_arrays(path):
        _refuse(given.keys() - _FOR_RESULTS, "a result, which is named by its stored vectors")
        named = rename_result(path, names, folder, outputs, **given)
    else:
        _refuse(given.keys() & _FOR_SEGMENTING if "objects" in given else set(), "--objects")
        named = name_scan(path, names, folder, outputs, **given)
    say(summary(path, named, folder.last, f", {(named.label >= 0).sum()} named"))
    print_objects(named)
    print_inventory(folder.inventory)


def _refuse(options: set[str], what: str) -> None:
    if options:
        raise InputError(f"--{min(options).replace('_', '-')} does not go with {what}")
