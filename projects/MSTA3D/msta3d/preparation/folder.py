import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.structures.errors import InputError

POINTS, SEMANTIC, INSTANCE = "points", "semantic_mask", "instance_mask"
SUPERPOINTS = ("super_points", "super_points_coarse")
PARTS = (POINTS, SEMANTIC, INSTANCE, *SUPERPOINTS)


def digest(data: bytes | np.ndarray) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else data.tobytes()).hexdigest()


@dataclass(frozen=True)
class Folder:
    """A folder in mmdet3d's layout. Its `.msta3d` says which files we wrote, and from what.

    Only those are ever replaced or removed.
    """

    root: Path

    @property
    def state(self) -> Path:
        return self.root / ".msta3d"

    def file(self, part: str, name: str) -> Path:
        return self.root / part / f"{name}.bin"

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

    def kinds(self) -> set[str]:
        """Return the datasets that it holds, by our mark or else by its info files' names."""
        if (self.state / "kind").exists():
            return {(self.state / "kind").read_text()}
        return {path.name.split("_")[0] for path in self.root.glob("[!.]*_infos_*.pkl")}

    def claim(self, kind: str, recognisable: bool) -> None:
        """Reserve it for one dataset, and clear what a killed run left half written."""
        kinds = self.kinds()
        if not kinds and not recognisable and any(self.root.glob("points/*.bin")):
            kinds = {"unknown"}
        if others := kinds - {kind}:
            raise InputError(
                f"{self.root} holds {min(others)} data, which must not mix with {kind}; "
                "choose another output folder"
            )
        with atomic_path(self.state / "kind") as partial:
            partial.write_text(kind)
        for pattern in (".partial-*", "*/.partial-*"):
            for path in self.root.glob(pattern):
                path.unlink()

    def record(self, name: str) -> dict:
        """Return what was noted when a scene was written. "owned" lists the parts we wrote."""
        path = self.state / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else {"owned": []}

    def note(self, name: str, record: dict) -> None:
        with atomic_path(self.state / f"{name}.json") as partial:
            partial.write_text(json.dumps(record))

    def recorded(self) -> set[str]:
        return {path.stem for path in self.state.glob("*.json")}

    def remove(self, name: str) -> None:
        """Remove our files of a scene."""
        for part in self.record(name)["owned"]:
            self.file(part, name).unlink(missing_ok=True)
        (self.state / f"{name}.json").unlink()

    def put(self, name: str, write: Callable[[Path], object]) -> bool:
        """Write a small file, unless one is there that we did not write or that was edited.

        Returns:
            Whether it was written.
        """
        path = self.root / name
        if path.exists() and not self._mark(path).exists():
            return False
        with atomic_path(path) as partial:
            write(partial)
            self._mark(partial).touch()
        return True

    def withdraw(self, pattern: str) -> None:
        """Remove the unedited files from `put` that match a pattern."""
        for path in self.root.glob(pattern):
            if self._mark(path).exists():
                path.unlink()

    def _mark(self, path: Path) -> Path:
        return self.state / f"{digest(path.read_bytes())}.written"
