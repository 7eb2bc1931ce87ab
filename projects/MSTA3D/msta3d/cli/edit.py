import os
import signal
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import click

from msta3d.cli import options as shared
from msta3d.structures.errors import InputError


@click.command("edit")
@click.argument("file", metavar="SCAN_OR_RESULT")
@shared.option("--out", metavar="DIR", help="Where a scan's result is, or goes. Default: results.")
@shared.option("--scan", metavar="FILE", help="A result's scan, if it is not found by name.")
@shared.reading
@shared.option("--checkpoint", metavar="FILE", help="A model with prompt heads. Default: ours.")
@shared.option("--device", help="Such as cpu or cuda:1. Default: cuda if there is one.")
@shared.option("--port", type=click.IntRange(1, 65535), help="Default: a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def command(
    file: str,
    out: str | None,
    scan: str | None,
    checkpoint: str | None,
    device: str | None,
    port: int | None,
    no_browser: bool,
    **reading: Any,
) -> None:
    """Correct a result in the browser. A scan that has none yet is segmented first."""
    from msta3d.apis.inferencer import MSTA3DInferencer
    from msta3d.apis.prompted_inferencer import PromptedInferencer
    from msta3d.apis.scans import list_inputs
    from msta3d.cli.tables import say
    from msta3d.editor.finding import result_at, result_of
    from msta3d.editor.server import Server
    from msta3d.editor.session import open_session

    path, folder = Path(os.path.expanduser(file)), Path(os.path.expanduser(out or "results"))
    source = Path(scan) if scan else None
    if result := result_at(path):
        if out:
            raise InputError(f"{path}: a result is edited where it is, so leave out --out")
    elif scan or not path.exists():
        raise InputError(f"{path}: {'--scan goes with a result' if scan else 'no such file'}")
    else:
        source, result = path, result_of(path, folder, reading["columns"])
    if result and (reading["unit"] or reading["up"]):
        raise InputError(f"{result} keeps its unit and up direction; leave out --unit and --up")
    inferencer = PromptedInferencer(None, checkpoint, device)
    if not result:
        if list_inputs(path) != [path]:
            raise InputError(f"{path}: give one scan or result, not a folder")
        say(f"Segmenting {path}")
        found = MSTA3DInferencer(None, checkpoint, device)(path, out_dir=folder, **reading)
        result = found["visualization"][0][0]

    with open_session(result, inferencer, source, reading["columns"]) as session:
        if told := session.save():  # The last run was killed.
            say(told)
        server = Server(session, port or 0)
        say(f"Editing {result}. Ctrl+C saves and ends.")
        say(server.address)
        if not no_browser:
            Thread(target=webbrowser.open, args=[server.invitation], daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.run()
        if told := session.save():
            say(told)
