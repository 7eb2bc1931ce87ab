"""How long the editor's server takes for each kind of step, on a floor of generated rooms."""

import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.scenes import resized
from harness.generated import unseen_room
from harness.scans import CEILING, FLOOR, WALL
from harness.tables import markdown
from msta3d.apis.prompted_inferencer import PromptedInferencer
from msta3d.editor.session import open_session
from msta3d.export.outputs import write_outputs
from msta3d.geometry.given_objects import objects_from_ids
from msta3d.structures.frame import Frame


def main(points: int) -> None:
    scan, rows = resized(unseen_room(0), points), []
    structure = np.select(
        [scan.fields["semantic"] == k for k in (WALL, FLOOR, CEILING)], range(3), -1
    )
    instance = np.where(
        (structure < 0) & (scan.fields["instance"] > 0), scan.fields["instance"], -1
    )
    truth = replace(objects_from_ids(scan, instance), structure=structure, frame=Frame())
    inferencer = PromptedInferencer(device="cpu")
    inferencer.find(scan.xyz[:20_000], click=scan.xyz[0], unit="m", up="z")  # Loads the kernels.

    @contextmanager
    def timed(work: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        seconds = dict(Seconds=time.perf_counter() - wall, CPU=time.process_time() - cpu)
        rows.append(dict(Work=work, **seconds))

    with TemporaryDirectory() as folder, ExitStack() as stack:
        np.savez(source := Path(folder, "floor.npz"), xyz=scan.xyz, rgb=scan.rgb)
        result = write_outputs(Path(folder, "results"), "floor", scan, truth, source=source)[0]
        with timed("Open"):
            session = stack.enter_context(open_session(result, inferencer))
        with timed("Make the page"):
            sum(map(len, session.page()))
        draft, shown = session.history.draft, session.view.rows
        first, second = draft.codes[:2].tolist()
        own = np.flatnonzero(draft.owner[shown] == first)
        gaps = np.linalg.norm(scan.xyz[shown] - scan.xyz[shown[own[0]]], axis=1)
        near, half = (
            b64encode(np.packbits(marks, bitorder="little")).decode()
            for marks in (gaps < 0.3, gaps < np.median(gaps))
        )
        steps = {
            "The first step, which starts the journal": dict(action="confirm", chosen=[second]),
            "Rename": dict(action="rename", chosen=[second], name="bench"),
            "The first click in a place": dict(action="trim", chosen=[first], point=own[0]),
            "A further click": dict(action="new", point=own[0]),
            "A brush stroke": dict(action="paint", chosen=[second], points=near, kind="object"),
            "Merge": dict(action="merge", chosen=[second, int(draft.codes[2])]),
            "Undo": dict(action="undo"),
            "A lasso around half the floor": dict(action="paint", points=half, kind="nothing"),
        }
        for version, (work, step) in enumerate(steps.items()):
            with timed(work):
                session.act(version=version, **step)
        with timed("Save"):
            session.save()
    print(f"{len(scan):,} points, {len(shown):,} of them on the page, and {len(truth):,} objects\n")
    print(markdown(rows))
