from typing import Any

import click

from msta3d.compat import QuickImports
from msta3d.structures.units import parse_unit, parse_up


@click.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True)
@click.option("--checkpoint", metavar="FILE", help="A trained model. Default: the starter.")
@click.option("--out", required=True, metavar="DIR", help="Where to write the results.")
@click.option(
    "--unit",
    metavar="UNIT",
    help="m, dm, cm, mm, ft, in, or metres per unit. Default: the file's, or else m.",
)
@click.option(
    "--up",
    metavar="AXIS",
    help="x, y, z, -x, -y, -z, a vector such as 0,0.6,0.8, or auto. Default: the format's, or z.",
)
@click.option(
    "--columns",
    metavar="NAMES",
    help="Names for the columns of a text, .npy or .bin file, such as x,y,z,r,g,b.",
)
@click.option(
    "--score-thr",
    type=click.FloatRange(0, 1),
    help="Leave out objects that score less. Default: 0.3.",
)
@click.option("--masks", is_flag=True, help="Also save the overlapping masks.")
@click.option("--objects", is_flag=True, help="Also write a PLY file for each object.")
@click.option("--png", is_flag=True, help="Also draw a picture.")
@click.option("--las", is_flag=True, help="Also copy a LAS or LAZ scan, with the ids added.")
@click.option("--config", metavar="NAME|FILE", help="A config in place of the checkpoint's.")
@click.option("--device", help="Such as cpu or cuda:1. Default: cuda if there is one.")
def command(unit: str | None, up: str | None, **options: Any) -> None:
    """Find the objects in each SCAN, a file or a folder, and write them with a viewer."""
    # A mistyped option is refused before the model loads.
    metres = None if unit is None else parse_unit(unit)
    direction = up if up is None or up.lower() == "auto" else parse_up(up)
    with QuickImports():
        from msta3d.apis.segment import segment_files

    if segment_files(unit=metres, up=direction, **options):
        raise SystemExit(1)
