"""Who wrote a file, and so who may replace it.

A run replaces only files that the same owner wrote and that nobody has changed since. An owner is
a command with its input. Files are told by a hash of their content, so a copy of a folder works
like the original.
"""

import errno
import hashlib
import json
import os
import shutil
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from msta3d.fileio.atomic import atomic_path, remove_partial_files
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1
RECORDS = ".msta3d/written"
_FOLDER, _CHANGED = "folder", "changed"  # In place of a hash.


class InTheWayError(InputError):
    """A file that is not the run's to replace stands where an output belongs."""


def owner_of(*parts: str | bytes | Path) -> str:
    """Return a name for a command and its input, which gives away none of their paths."""
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part.resolve() if isinstance(part, Path) else part)
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()


def fold(name: str) -> str:
    """Return a name as the least discerning file system sees it."""
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class Slot:
    """Files below a folder that are written together, such as those of one scan's result.

    Attributes:
        folder: Their names count from it, with / between folders.
        name: Tells the slot from the folder's others, whatever its letter case.
    """

    folder: Path
    name: str

    def write(
        self,
        owner: str,
        names: Iterable[str],
        fill: Callable[[Path], object],
        keep: Collection[str] = (),
        stamp: str = "",
    ) -> None:
        """Put new files in place of all that the slot holds, or else change nothing.

        Runs at the same time take turns. A run that is killed leaves some of the old files or some
        of the new ones, never of both, and the next one replaces them.

        Args:
            owner: Who writes.
            names: The files that are known to come, so that a refusal comes before the work. A
                folder among them belongs to the slot, though others may keep files in it.
            fill: Writes the files into the empty folder that it is given.
            keep: Files that stay as they are, whoever wrote or changed them.
            stamp: A hash of all that the files depend on, by which `holds` knows them.

        Raises:
            InTheWayError: One of those files, or one that the slot holds, is not `owner`'s as it
                was written.
        """
        names, scratch = list(names), self._home / "partial"
        self._home.mkdir(parents=True, exist_ok=True)
        with FileLock(self._home / "lock"), ExitStack() as stack:
            shutil.rmtree(scratch, ignore_errors=True)
            remove_partial_files(self._home, (".json",))
            self._check(owner, names, keep)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            (new := scratch / "new").mkdir(parents=True)
            fill(new)
            made = ((path.relative_to(new).as_posix(), path) for path in sorted(new.rglob("*")))
            files = {
                name: content_digest(path) for name, path in made if path.is_file() or name in names
            }
            with FileLock(self.folder / RECORDS / ".lock"):  # Two slots may want one name.
                old, (writer, hashes) = self._check(owner, files, keep), self._record()
                kept = [(name, h) for name in keep if writer == owner for h in hashes.get(name, ())]
                self._note(owner, [*kept, *old.items(), *files.items()])
                self._swap(scratch, old, files)
                self._note(owner, [*kept, *files.items()], stamp)

    def clear(self, owner: str) -> bool:
        """Remove all that the slot holds, unless `write` would refuse. Returns whether it did."""
        try:
            self.write(owner, [], lambda _: None)
        except InTheWayError:
            return False
        return True

    def own(self, owner: str) -> dict[str, str]:
        """Return the hashes, by name, of the files that are as `owner` wrote them."""
        writer, hashes = self._record()
        found = {name: content_digest(self.folder / name) for name in hashes if writer == owner}
        return {name: digest for name, digest in found.items() if digest in hashes[name]}

    def holds(self, owner: str, stamp: str) -> bool:
        """Tell whether all the files are as `owner` wrote them under this `stamp`."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            same = json.loads((self._home / "record.json").read_bytes())["stamp"] == stamp
            return same and len(self.own(owner)) == len(self.names()) > 0
        return False

    def names(self) -> list[str]:
        """Return the files that were last written, whatever has become of them."""
        return list(self._record()[1])

    @property
    def owner(self) -> str | None:
        """Who wrote last."""
        return self._record()[0]

    def is_unchanged(self, name: str) -> bool:
        """Tell whether a file is as the slot's `owner` wrote it."""
        return content_digest(self.folder / name) in self._record()[1].get(name, ())

    def hand_to(self, owner: str, names: Iterable[str] = ()) -> None:
        """Let another owner replace the unchanged files, and those of `names` as they are now."""
        self._home.mkdir(parents=True, exist_ok=True)
        with FileLock(self._home / "lock"):
            hashes = self._record()[1] | {
                name: [content_digest(self.folder / name)] for name in names
            }
            self._note(owner, [(name, digest) for name in hashes for digest in hashes[name]])

    def adopt(self, owner: str, names: Iterable[str], changed: Collection[str] = ()) -> None:
        """Record files, as they are now, as `owner`'s. This migrates an earlier kind of record.

        Those that are also among `changed` count as changed since `owner` wrote them.
        """
        self._note(
            owner,
            [(n, _CHANGED if n in changed else content_digest(self.folder / n)) for n in names],
        )

    @property
    def _home(self) -> Path:
        return self.folder / RECORDS / fold(self.name)

    def _check(self, owner: str, names: Iterable[str], keep: Collection[str]) -> dict[str, str]:
        own = {name: digest for name, digest in self.own(owner).items() if name not in keep}
        for name in (*names, *self.names()):
            if name not in own and name not in keep and os.path.lexists(self.folder / name):
                raise InTheWayError(
                    f"{self.folder / name} is in the way: it was changed, or not written by this "
                    "command for this input; remove it or choose another output"
                )
        return own

    def _swap(self, scratch: Path, old: dict[str, str], new: dict[str, str]) -> None:
        with ExitStack() as undo:

            def move(origin: Path, target: Path) -> None:
                target.parent.mkdir(parents=True, exist_ok=True)
                _move(origin, target)
                undo.callback(_move, target, origin)

            for name in (name for name in old if old[name] != _FOLDER):
                move(self.folder / name, scratch / "old" / name)
            for name, digest in new.items():
                if digest == _FOLDER:
                    (self.folder / name).mkdir(parents=True, exist_ok=True)
                else:
                    move(scratch / "new" / name, self.folder / name)
            undo.pop_all()
        for name in old.keys() - new.keys():
            with suppress(OSError):  # It was a file, or it holds some of the user's.
                (self.folder / name).rmdir()

    def _record(self) -> tuple[str | None, dict[str, list[str]]]:
        """Return the owner, and each file's hashes. Without a readable record, nothing is ours."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads((self._home / "record.json").read_bytes())
            files = {name: list(hashes) for name, hashes in dict(record["files"]).items()}
            outside = any(Path(name).anchor or ".." in Path(name).parts for name in files)
            if record["format_version"] == FORMAT_VERSION and not outside:
                return record["owner"], files
        return None, {}

    def _note(self, owner: str, hashes: Iterable[tuple[str, str]], stamp: str = "") -> None:
        files: dict[str, list[str]] = {}
        for name, digest in hashes:
            files.setdefault(name, []).extend(filter(None, [digest]))
        record = dict(format_version=FORMAT_VERSION, owner=owner, files=files, stamp=stamp)
        with atomic_path(self._home / "record.json") as partial:
            partial.write_text(json.dumps(record))


def write_file(path: str | os.PathLike, owner: str, write: Callable[[Path], object]) -> None:
    """Write one file whose name the user chose, as `Slot.write` does."""
    file = Path(path)
    Slot(file.parent, file.name).write(owner, [file.name], lambda new: write(new / file.name))


def _move(origin: Path, target: Path) -> None:
    try:
        os.replace(origin, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic_path(target) as partial:  # One of the folders is a link to another disk.
            shutil.copyfile(origin, partial)
        origin.unlink()


def content_digest(path: Path) -> str:
    """Return a hash of a file's content; empty if there is none to read."""
    if not path.is_file():
        return _FOLDER if path.is_dir() else ""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
