from typing import Any

import click

from msta3d.cli.segment import command as segment
from msta3d.compat import QuickImports
from msta3d.fileio.names import read_names


@click.command()
@click.argument("source", metavar="SCAN|PHOTO|RESULT")
@click.option(
    "--names",
    required=True,
    metavar="NAMES|FILE",
    help='Such as "chair,radiator,bin", a file with a name on each line, or scannet200.',
)
@click.option("--out", default=".", metavar="DIR", help="Where to write. Default: this folder.")
@click.option("--objects", metavar="FILE", help="An .npz file whose `instance` array is named.")
@click.option("--photos", metavar="DIR|FILE", help="Posed photos. Default: render the scan.")
@click.option("--views", type=int, help="Pictures of each object. Default: 3.")
@click.option("--namer", type=click.Choice(["crops", "dense"]), help="Default: crops.")
@click.option("--catseg", metavar="FILE", help="A trained CATSeg, for photos and the dense namer.")
@click.option("--encoder", metavar="NAME|DIR", help="A SigLIP or CLIP model. Default: SigLIP base.")
@click.option("--checkpoint", metavar="FILE", help="The model that finds the objects.")
@click.option("--object-files", is_flag=True, help="Also write a PLY file for each object.")
def command(names: str, **options: Any) -> None:
    """Name the objects in a scan, or the pixels of a photo, with your own words.

    Given the .npz file of an earlier run, it gives new names without looking again.
    """
    checked = read_names(names)  # Before the models load.
    with QuickImports():
        from msta3d.apis.name import name_file

    name_file(names=checked, **options)


_SHARED = ("unit", "up", "columns", "score_thr", "masks", "png", "las", "config", "device")
command.params += [option for option in segment.params if option.name in _SHARED]
