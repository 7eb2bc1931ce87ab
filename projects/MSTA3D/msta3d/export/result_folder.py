"""Finding a name for a result under which it replaces nothing but its own earlier files."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from pkgutil import resolve_name

from filelock import FileLock, Timeout

from msta3d.export.export import Export
from msta3d.export.formats import FORMATS, file_names
from msta3d.export.inventory import Inventory
from msta3d.fileio.ownership import RECORDS, InTheWayError, Slot, fold, owner_of
from msta3d.structures.errors import InputError, one_line

_STEM_BYTES = 200
_LOOKED_AT = 8  # The names under which an earlier result is looked for.


class ResultFolder:
    """Where one run writes.

    Args:
        folder: It is made when the first file is.
        inputs: The files that the run reads. No output takes the place of one.
        tag: Tells this command's results from those of others, and goes into the name of a result
            whose plain name is taken.

    Attributes:
        last: The files that were written last, the inventory aside.
        inventory: That of the current `run`, or else of the last one.
        stamps: For some sources, what their results are recorded under, for `done`.
    """

    def __init__(
        self, folder: str | os.PathLike, inputs: Iterable[Path] = (), tag: str = ""
    ) -> None:
        self.folder, self.tag = Path(os.path.expanduser(folder)), tag
        self.last: list[Path] = []
        self.inventory, self._running = Inventory(), False
        self._inputs: set[str] = set()
        self._reserved: dict[str, str] = {}
        self.stamps: dict[Path | None, str] = {}
        self.spare(inputs)
        nearest = next(p for p in (self.folder, *self.folder.absolute().parents) if p.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{self.folder}: {nearest} is not a folder that can be written to")

    def spare(self, inputs: Iterable[Path]) -> None:
        """Add to the run's inputs."""
        self._inputs.update(fold(os.path.realpath(path)) for path in inputs)

    def owner(self, source: Path) -> str:
        """Return who owns the result of a file."""
        return owner_of(self.tag, source)

    def reserve(self, sources: Iterable[Path]) -> None:
        """Share out the names among files, so that it does not matter which is written first."""
        for source in sources:
            owner = self.owner(source)
            slots = (Slot(self.folder, stem) for stem in self.stems(source, owner))
            self._reserved[fold(next(s.name for s in slots if s.owner in (None, owner)))] = owner

    @contextmanager
    def claim(self, source: Path, wait: bool) -> Iterator[bool]:
        """Keep other processes from a file. Without `wait`, yield False if one of them has it."""
        (locks := self.folder / RECORDS / ".claims").mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(locks / self.owner(source)).acquire(-1 if wait else 0)
        except Timeout:
            held = None
        with held or nullcontext():
            yield bool(held)

    def done(self, source: Path, stamp: str) -> list[Path]:
        """Return the files of a source's result, if they are all as written under `stamp`."""
        owner = self.owner(source)
        for stem in islice(self.stems(source, owner), _LOOKED_AT):
            if (slot := Slot(self.folder, stem)).holds(owner, stamp):
                names = file_names(stem, source, {}).values()  # The viewer may have failed.
                return [self.folder / name for name in names] * ({*names} <= {*slot.names()})
        return []

    @contextmanager
    def run(self, *inputs: Path | bytes) -> Iterator[Inventory]:
        """List the results that are written meanwhile, and write their inventory at the end.

        A run within another is a part of that one.

        Args:
            *inputs: The files and folders as they were given, or the fingerprints of scans. Only a
                run on the same ones replaces this inventory. By default, its results tell.
        """
        if self._running:
            yield self.inventory
            return
        self.inventory, self._running = Inventory(), True
        try:
            yield self.inventory
        except (Exception, KeyboardInterrupt):
            self.inventory.whole = False
            raise
        finally:
            self._running = False
            if self.inventory.results:
                self._write_inventory(inputs)

    def write(
        self, export: Export, stem: str | None = None, made_from: Iterable[str | bytes | Path] = ()
    ) -> list[Path]:
        """Write a scan's files, as `FORMATS` lists them, and return their paths.

        Args:
            export: The scan and its result.
            stem: The start of the names. By default the first free one like that of the source.
            made_from: What the result depends on, if that is more than the scan.
        """
        scan, source, options = export.scan, export.source, export.options
        for name in (name for name in options if options[name] and source):
            if name not in file_names("", source, options):
                kinds = " and ".join(FORMATS[name].copies)
                warnings.warn(f"{source}: --{name} copies only {kinds} files", stacklevel=1)

        def fill(stem: str, folder: Path) -> None:
            for name, file in file_names(stem, source, options).items():
                write_format(name, folder / file, export)

        def names(stem: str) -> Collection[str]:
            return file_names(stem, source, options).values()

        owner = owner_of(self.tag, *made_from, source or scan.fingerprint())
        stems = [stem] if stem else self.stems(source or Path("scan"), owner)
        files = self.put(stems, owner, names, fill, self.stamps.pop(source, ""))
        if self._running:
            self.inventory.add(export.result, source, files[0], owner)
        return files

    def stems(self, source: Path, owner: str, mark: str = "") -> Iterator[str]:
        """Return names for the results of a file, the plainest first. The second has the `mark`."""
        plain = _short(source.stem).lstrip(".") or "scan"
        mark = mark or self.tag or source.suffix[1:]
        marked = _short(f"{plain}_{mark}" if mark else plain)
        numbered = (f"{marked}_{owner[:6]}_{number}" for number in count(2))
        stems = chain([plain, marked, f"{marked}_{owner[:6]}"], numbered)
        return (stem for stem in stems if self._reserved.get(fold(stem), owner) == owner)

    def put(
        self,
        stems: Iterable[str],
        owner: str,
        names: Callable[[str], Collection[str]],
        fill: Callable[[str, Path], object],
        stamp: str = "",
    ) -> list[Path]:
        """Write under the first of `stems` that `Slot.write` allows, and return the paths.

        Args:
            stems: The starts of the names to try.
            owner: As `owner_of` names the command and its input.
            names: Returns the files' names for a stem.
            fill: Writes the files of a stem into a folder.
            stamp: As for `Slot.write`.
        """
        try:
            for stem in stems:
                slot = Slot(self.folder, stem)
                try:
                    self._check(names(stem), slot.names())
                    slot.write(owner, names(stem), partial(fill, stem), stamp=stamp)
                except InTheWayError as error:
                    refusal = error
                else:
                    self.last = [p for name in names(stem) if (p := self.folder / name).exists()]
                    return self.last
        except OSError as error:
            cause = error.strerror or error
            raise InputError(f"{self.folder}: cannot write the outputs: {cause}") from error
        raise refusal

    def _write_inventory(self, inputs: tuple[Path | bytes, ...]) -> None:
        """One that lacks a scan says so in its name, and lasts until a whole one is written."""
        inventory, last = self.inventory, self.last
        owner = owner_of("inventory", self.tag, *(inputs or inventory.results.values()))
        first = next((given for given in inputs if isinstance(given, Path)), None)
        mark = (first.resolve() if first else Path(next(iter(inventory.results)))).stem

        def names(whole: bool) -> Iterator[str]:
            plain = Path("inventory" if whole else "inventory_incomplete")
            return (f"{stem}.csv" for stem in self.stems(plain, owner, mark))

        (inventory.path,) = self.put(
            names(inventory.whole),
            owner,
            lambda name: [name],
            lambda name, new: inventory.save(new / name),
        )
        for name in islice(names(False), 3) if inventory.whole else ():
            if (self.folder / name).exists():
                Slot(self.folder, name).clear(owner)
        self.last = last

    def _check(self, names: Collection[str], held: list[str]) -> None:
        """Refuse to replace an input, or to differ from another file in letter case alone."""
        for name in (*names, *held):
            if fold(os.path.realpath(self.folder / name)) in self._inputs:
                raise InTheWayError(f"{self.folder / name}: an output would replace this input")
        wanted = set(map(fold, names))
        for name in os.listdir(self.folder) if self.folder.exists() else ():
            if fold(name) in wanted and name not in names:
                raise InTheWayError(f"{self.folder / name} is in the way; choose another name")


def run_in(folder: ResultFolder | None, *inputs: Path | bytes) -> AbstractContextManager[Inventory]:
    """Return the `run` of a folder, or one that writes nothing."""
    return folder.run(*inputs) if folder else nullcontext(Inventory())


def write_format(name: str, path: Path, export: Export) -> None:
    """Write the file of one row of `FORMATS`."""
    try:
        resolve_name(f"msta3d.export.{FORMATS[name].writer}")(path, export)
    except Exception as error:
        if isinstance(error, OSError) or not FORMATS[name].dispensable:
            raise
        path.unlink(missing_ok=True)
        warnings.warn(f"{path.name} is left out: {one_line(error)}", stacklevel=1)


def _short(stem: str) -> str:
    return os.fsencode(stem)[:_STEM_BYTES].decode(errors="ignore")
