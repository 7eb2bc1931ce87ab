"""A result's edits on disk: the result as it was, a file for each step, and a list of those."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from msta3d.editor.draft import Edit, Facts
from msta3d.fileio.atomic import atomic_path, remove_partial_files
from msta3d.fileio.results import journal_of, read_segmentation, write_result
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Contents:
    """What `journal.json` holds.

    Attributes:
        scan: The name of the scan's file.
        changes: What the viewer of a tracked result lists.
        steps: The numbers of the steps' files, in order.
        done: How many of them count. The others were undone.
        saved: Whether the result's files hold just those.
    """

    scan: str
    changes: dict | None = None
    steps: list[int] = field(default_factory=list)
    done: int = 0
    saved: bool = True


class Journal:
    """The journal of the result whose .npz file is at `result`. Each write is whole and durable."""

    def __init__(self, result: Path) -> None:
        self._list = journal_of(result)
        self.folder, self._start = self._list.parent, self._list.with_name("start.npz")

    def exists(self) -> bool:
        return self._list.is_file()

    def begin(self, start: Segmentation, contents: Contents) -> None:
        """Make a new journal. One of an earlier result of that name is moved aside."""
        if self.folder.exists():
            self.folder.rename(self.folder.with_suffix(f".{uuid4().hex[:8]}"))
        with atomic_path(self._start, durable=True) as partial:
            write_result(partial, start)
        self.note(contents)

    def note(self, contents: Contents) -> None:
        """Replace the list, and then remove the steps that it no longer has."""
        with atomic_path(self._list, durable=True) as partial:
            partial.write_text(json.dumps(dict(asdict(contents), format_version=FORMAT_VERSION)))
        for file in set(self.folder.glob("step-*.npz")).difference(map(self._file, contents.steps)):
            file.unlink()

    def write_step(self, number: int, edit: Edit) -> None:
        """Write a step's file, which counts only once the list has it."""
        told = json.dumps(dict(text=edit.text, facts=edit.facts, click=edit.click))
        gaps = np.diff(edit.rows, prepend=0).astype(np.uint32)  # They pack far better than rows.
        with atomic_path(self._file(number), durable=True) as partial:
            np.savez_compressed(partial, told=told, gaps=gaps, owner=edit.owner, sure=edit.sure)

    def read(self) -> tuple[Segmentation, Contents, list[Edit]]:
        """Return the result as it was, the list, and all its steps."""
        remove_partial_files(self.folder, (".npz", ".json"))
        try:
            stored = dict(json.loads(self._list.read_bytes()))
            if (version := stored.pop("format_version")) == FORMAT_VERSION:
                contents = Contents(**stored)
                return read_segmentation(self._start), contents, [*map(self._step, contents.steps)]
        except (OSError, BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
            raise self.damaged(error) from error
        raise InputError(
            f"{self._list}: format version {version!r}, but this msta3d reads {FORMAT_VERSION}"
        )

    def damaged(self, cause: Exception) -> InputError:
        return InputError(
            f"{self.folder}: this journal is damaged ({cause}); remove it to go on from the result "
            "as it was last saved"
        )

    def _step(self, number: int) -> Edit:
        with np.load(self._file(number)) as arrays:
            told, rows = json.loads(str(arrays["told"])), arrays["gaps"].cumsum(dtype=np.int64)
            facts = {int(code): Facts(*values) for code, values in told["facts"].items()}
            click = told["click"] and tuple(told["click"])
            return Edit(told["text"], rows, arrays["owner"], arrays["sure"], facts, click)

    def _file(self, number: int) -> Path:
        return self.folder / f"step-{number:d}.npz"
