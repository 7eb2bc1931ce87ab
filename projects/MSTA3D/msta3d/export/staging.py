import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msta3d.structures.errors import InputError


@contextmanager
def staged(folder: Path, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """Like `atomic_path` for many files: yield a hidden folder whose content moves into `folder`.

    The files of the same names, and those in `stale`, go. If the block or any move fails,
    `folder` keeps what it had.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as hidden, ExitStack() as undo:
        new = Path(hidden, "new")
        new.mkdir()
        yield new

        def move(origin: Path, target: Path) -> None:
            os.replace(origin, target)
            undo.callback(os.replace, target, origin)

        targets = {folder / path.relative_to(new): path for path in sorted(new.rglob("*"))}
        for index, target in enumerate(dict.fromkeys([*stale, *targets])):
            origin = targets.get(target)
            if origin and origin.is_dir():
                if not target.is_dir():
                    target.mkdir()
                    undo.callback(target.rmdir)
                continue
            if target.is_dir():
                raise InputError(f"{target}: a folder stands where this output belongs")
            with suppress(FileNotFoundError):
                move(target, Path(hidden, str(index)))
            if origin:
                move(origin, target)
        undo.pop_all()
