from typing import Any

import click

from msta3d.cli.find import OPTIONS, checked
from msta3d.compat import QuickImports


@click.command("track", params=list(OPTIONS))
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True)
def command(**options: Any) -> None:
    """Follow objects through the SCANs of one room, oldest first, and report what changed.

    Without a prompt, all objects are followed. A sentence, click, box or example picks one object
    in the first scan.
    """
    options = checked(**options)
    with QuickImports():
        from msta3d.apis.find import track_files

    track_files(**options)
