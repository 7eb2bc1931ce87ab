"""Undo and redo. A step is on disk before it is made."""

from dataclasses import replace
from pathlib import Path

from msta3d.editor.draft import Draft, Edit
from msta3d.editor.journal import Contents, Journal
from msta3d.export.rewriting import is_taken, take
from msta3d.structures.errors import InputError


def has_history(result: Path) -> bool:
    """Tell whether a result has a journal, and has not been replaced since."""
    return Journal(result).exists() and is_taken(result)


class History:
    """Makes, undoes and redoes the steps of a draft.

    Args:
        result: The result's .npz file. Nothing is written until the first step.
        draft: As it was before any step. Those that `contents` counts are made here.
        contents: The journal's list.
        steps: All that it lists.
    """

    def __init__(self, result: Path, draft: Draft, contents: Contents, steps: list[Edit]) -> None:
        self.draft, self.contents, self.steps = draft, contents, steps
        self._result, self._journal = result, Journal(result)
        try:
            self._inverses = [draft.apply(step) for step in self.done]
        except (LookupError, TypeError, ValueError) as error:
            raise self._journal.damaged(error) from error

    @property
    def done(self) -> list[Edit]:
        return self.steps[: self.contents.done]

    @property
    def undone(self) -> list[Edit]:
        return self.steps[self.contents.done :]

    def make(self, edit: Edit) -> Edit:
        """Make a step in place of any that were undone. Like the next two, returns its inverse."""
        if not self.steps:
            self._journal.begin(self.draft.start, self.contents)
            take(self._result)
        number, done = max(self.contents.steps, default=0) + 1, self.done
        self._journal.write_step(number, edit)
        self._note(steps=[*self.contents.steps[: len(done)], number], done=len(done) + 1)
        self.steps = [*done, edit]
        self._inverses.append(self.draft.apply(edit))
        return self._inverses[-1]

    def undo(self) -> Edit:
        if not self.done:
            raise InputError("There is nothing to undo")
        self._note(done=self.contents.done - 1)
        return self.draft.apply(self._inverses.pop())

    def redo(self) -> Edit:
        if not self.undone:
            raise InputError("There is nothing to redo")
        self._note(done=self.contents.done + 1)
        self._inverses.append(self.draft.apply(self.done[-1]))
        return self._inverses[-1]

    def mark_saved(self) -> None:
        self._note(saved=True)

    def _note(self, saved: bool = False, **changes: object) -> None:
        contents = replace(self.contents, saved=saved, **changes)  # type: ignore[arg-type]
        self._journal.note(contents)
        self.contents = contents
