import math
from typing import Any

import click

from msta3d.cli.find import prompted_options, start


@click.command("track")
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True)
@prompted_options
def command(scans: tuple[str, ...], **options: Any) -> None:
    """Follow objects through the SCANs of one room, oldest first, and report what changed.

    Without a prompt, all objects are followed. A sentence, click, box or example picks one object
    in the first scan.
    """
    inferencer, folder = start(options, "tracked")
    from msta3d.cli.tables import numbers, print_inventory, say, summary

    for index, (result, entry) in enumerate(inferencer.track(scans, folder, **options)):
        changes = entry["changes"]
        state = ", not aligned" if changes is None else ", no change" * (index > 0 and not changes)
        say(summary(entry["source"], result, folder.last, state))
        for change in changes or ():
            before, after = (numbers(change.get(key, ())) for key in ("before", "after"))
            where = f"at {before or after}"
            if "metres" in change:
                where = f"{change['metres']:.2f} m, from {before} to {after}"
            if "turn" in change:
                where += f", turned by {math.degrees(change['turn']):.0f} degrees"
            track = "" if change["track"] is None else f", track {change['track']}"
            size = " x ".join(f"{side:.2f}" for side in change["size"])
            about = f"({size} m, confidence {change['confidence']:.2f})"
            say(f"  {change['class']}{track}: {change['change']} {where} {about}")
    print_inventory(folder.inventory)
    say(f"The report is {folder.last[0]}")
