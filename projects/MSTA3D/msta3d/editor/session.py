"""One result, open for any number of tabs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from filelock import FileLock, Timeout

from msta3d.editor.actions import NAMES, Actions
from msta3d.editor.clicks import Clicks
from msta3d.editor.draft import Draft
from msta3d.editor.history import History, has_history
from msta3d.editor.journal import Contents, Journal
from msta3d.editor.view import View
from msta3d.export.export import Export
from msta3d.export.rewriting import rewrite
from msta3d.fileio.result_scans import remember_scan, scan_of
from msta3d.fileio.results import read_segmentation
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import FIRST_OBJECT
from msta3d.visualization.viewer import read_changes


@contextmanager
def open_session(
    result: Path, inferencer: Any, scan: Path | None = None, columns: Sequence[str] | None = None
) -> Iterator["Session"]:
    """Open a result with all its steps so far, for this process alone.

    Args:
        result: Its .npz file.
        inferencer: The `PromptedInferencer` that answers clicks.
        scan: Its scan's file, if that is not found by name.
        columns: As for `read_scan`.
    """
    journal = Journal(result)
    if not has_history(result):
        read_segmentation(result)  # What is no result gets no lock.
    journal.folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{journal.folder}.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{result}: another `msta3d edit` has it open") from None
    with lock:
        known = has_history(result)
        start, contents, steps = journal.read() if known else (read_segmentation(result), None, [])
        name = contents.scan if contents else ""
        source, points = scan_of(result, start, columns, "name it with --scan", (), scan, name)
        remember_scan(result, source)
        contents = contents or Contents(source.name, read_changes(result.with_suffix(".html")))
        history = History(result, Draft(start, points), contents, steps)
        yield Session(result, source, points, history, inferencer)


class Session:
    """Takes the requests of all tabs in turn. `open_session` makes it."""

    def __init__(
        self, result: Path, source: Path, scan: Scan, history: History, inferencer: Any
    ) -> None:
        self.result, self.history = result, history
        self._source, self._scan = source, scan
        frame = history.draft.start.frame or Frame.stated(scan)
        self.view = View(result.stem, history.draft, scan, frame)
        self._clicks = Clicks(inferencer, scan, frame)
        self._turn, self._saving = Lock(), Lock()

    def page(self) -> Iterator[bytes]:
        with self._turn:
            editing = self._state(self.view.version)
            return self.view.page(dict(editing=editing, tracking=self.history.contents.changes))

    def state(self, version: int) -> dict:
        """Return what a tab needs that is at this version."""
        with self._turn:
            return self._state(version)

    def act(self, action: str, version: int, chosen: Sequence[int] = (), **values: Any) -> dict:
        """Make a step: "undo", "redo" or one of `Actions`. Returns `state`, and what to choose."""
        with self._turn:
            history, view, draft = self.history, self.view, self.history.draft
            if version != view.version:
                raise InputError("Another tab has changed the result meanwhile; try again")
            if action in ("undo", "redo"):
                view.note(inverse := getattr(history, action)())
                return dict(self._state(version), told=f"{action.capitalize()}: {inverse.text}")
            if action not in NAMES:
                raise InputError(f"There is no action '{action}'")
            edit = getattr(Actions(history, view, self._clicks, [*chosen]), action)(**values)
            if not draft.changes(edit):
                raise InputError("That changes nothing. Confirmed objects keep their points")
            view.note(history.make(edit))
            answer = dict(self._state(version), told=edit.text.capitalize())
            if isinstance(edit.owner, int) and edit.owner >= FIRST_OBJECT:
                answer["chosen"] = [edit.owner]
            return answer

    def save(self) -> str:
        """Write the result's files anew if they lack a step, and say so. Steps go on meanwhile."""
        with self._saving:
            with self._turn:
                if self.history.contents.saved and self.result.exists():
                    return ""
                version, result = self.view.version, self.history.draft.result(self._scan)
            export = Export(self._scan, result, self._source, changes=self.history.contents.changes)
            inventories, kept = rewrite(self.result, export)
            with self._turn:
                if version == self.view.version:
                    self.history.mark_saved()
        told = f"Saved {self.result} and its other files, and {', '.join(map(str, inventories))}"
        if kept:
            told += f". Not replaced, since msta3d did not leave them so: {', '.join(kept)}"
        return told

    def _state(self, version: int) -> dict:
        history, view = self.history, self.view
        return dict(
            view.since(version) if version != view.version else {},
            version=view.version,
            saved=history.contents.saved,
            undo=history.done[-1].text if history.done else None,
            redo=history.undone[0].text if history.undone else None,
            names=history.draft.start.classes,
        )
