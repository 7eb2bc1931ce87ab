import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from msta3d.fileio.atomic import atomic_path
from msta3d.fileio.ownership import RECORDS, InTheWayError, Slot, fold, owner_of
from msta3d.fileio.text import read_text
from msta3d.structures.errors import InputError

POINTS, SEMANTIC, INSTANCE = "points", "semantic_mask", "instance_mask"
SUPERPOINTS = ("super_points", "super_points_coarse")
RECORD = ".msta3d"
# The files that speak of all scenes at once.
INDEX = ("*_infos_*.pkl", "seg_info/*.npy", "config.py", "config_test.py")


def file_name(part: str, name: str) -> str:
    """Return the path, within a folder, of a scene's part or of its `RECORD`."""
    return f"{part}/{name}.{'json' if part == RECORD else 'bin'}"


def digest(data: bytes | np.ndarray) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.tobytes()).hexdigest()


@dataclass(frozen=True)
class Folder:
    """A folder in mmdet3d's layout. Its `.msta3d` says which files we wrote, and from what."""

    root: Path

    @property
    def state(self) -> Path:
        return self.root / RECORD

    def file(self, part: str, name: str) -> Path:
        return self.root / file_name(part, name)

    def read(self, part: str, name: str, count: int | None = None) -> np.ndarray:
        """Return a scene's points, (N, 6) float32, or another part, (`count`,) int64."""
        path = self.file(part, name)
        size = path.stat().st_size
        if part == POINTS:
            if not size or size % 24:
                raise InputError(f"{path}: {size} bytes are not rows of six float32")
            return np.fromfile(path, "<f4").reshape(-1, 6)
        if size / 8 != count:
            raise InputError(f"{path}: {size} bytes are not one int64 for each of {count} points")
        return np.fromfile(path, "<i8")

    @property
    def is_marked(self) -> bool:
        """Whether we prepared it. A folder of results has a `.msta3d` too."""
        return (self.state / "kind").exists()

    def kinds(self) -> set[str]:
        """Return the datasets that it holds, by our mark or else by its info files' names."""
        if self.is_marked:
            return {read_text(self.state / "kind")}
        return {path.name.split("_")[0] for path in self.root.glob("[!.]*_infos_*.pkl")}

    @contextmanager
    def claim(self, kind: str, recognisable: bool) -> Iterator[None]:
        """Reserve it for one dataset, and for one run at a time.

        Points without a mark or info files count as another dataset's, unless this one is
        `recognisable`.
        """
        self._refuse_others(kind, recognisable)
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"Waiting for another run that writes to {self.root}", file=sys.stderr)
            lock.acquire()
        try:
            self._refuse_others(kind, recognisable)
            with atomic_path(self.state / "kind") as partial:
                partial.write_text(kind)
            yield
        finally:
            lock.release()

    def _refuse_others(self, kind: str, recognisable: bool) -> None:
        kinds = self.kinds()
        if not kinds and not recognisable and any(self.root.glob("points/*.bin")):
            kinds = {"unknown"}
        if others := kinds - {kind}:
            raise InputError(
                f"{self.root} holds {min(others)} data, which must not mix with {kind}; "
                "choose another output folder"
            )

    @property
    def owner(self) -> str:
        """Who writes here: the dataset, so that the folder can be moved."""
        return owner_of("prepare", *self.kinds())

    def scene(self, name: str) -> Slot:
        """Return the slot of a scene's parts and record."""
        return Slot(self.root, f"{name}.bin")

    def single(self, name: str) -> Slot:
        """Return the slot of any other file, given its path in the folder."""
        return Slot(self.root, Path(name).name)

    def record(self, name: str) -> dict:
        """Return what was noted when a scene was written, if anything."""
        path = self.file(RECORD, name)
        return json.loads(path.read_bytes()) if path.exists() else {}

    def whole(self, name: str, record: dict) -> set[str]:
        """Return the parts of a scene that have the size which its record gives."""
        files = ((part, self.file(part, name), size) for part, size in record["sizes"].items())
        return {part for part, path, size in files if path.exists() and path.stat().st_size == size}

    def recorded(self) -> set[str]:
        """Return the scenes that we wrote, also those whose record a killed run took away."""
        names = {path.stem for path in self.state.glob("*.json")}
        slots = {path.stem for path in (self.root / RECORDS).glob("*.bin")} - {*map(fold, names)}
        return names | {Path(file).stem for slot in slots for file in self.scene(slot).names()}

    def offer(self, name: str, write: Callable[[Path], object]) -> bool:
        """Write a single file unless another's or an edited one is there, and tell if it did."""

        def fill(new: Path) -> None:
            (new / name).parent.mkdir(exist_ok=True)
            write(new / name)

        try:
            self.single(name).write(self.owner, [name], fill)
        except InTheWayError:
            return False
        return True
