"""What a source hands to the writer: a plan of jobs, each of which loads one scene."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from msta3d.structures.label_sets import LabelSet
from msta3d.structures.scan import Scan


@dataclass
class Scene:
    """One scene, ready to write.

    Attributes:
        scan: Finite positions in metres with z up; colours and faces if there are any.
        semantic: Raw class ids, (N,), or None without labels.
        instance: Instance ids from 1, (N,), or None without labels.
        extra: Further keys of its info entry, as plain data.
        ready: Files that exist already, as arrays by folder name, to be written as they are.
    """

    scan: Scan
    semantic: np.ndarray | None = None
    instance: np.ndarray | None = None
    extra: dict = field(default_factory=dict)
    ready: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """How to get a scene.

    Attributes:
        load: Runs in a worker process, so it can be pickled.
        stamp: Changes whenever the result of `load` may.
        in_place: Whether `load` reads the output folder's own points and labels.
    """

    load: Callable[[], Scene]
    stamp: str
    in_place: bool = False


@dataclass
class Plan:
    """A dataset to write.

    Attributes:
        kind: "scannet", "scannet200", "s3dis", "custom" or "synthetic".
        labels: Its classes.
        jobs: By scene name.
        splits: Scene names by split, which names an info file: "train", "Area_1" and so on.
        notes: What the user should know, a line each.
        failed: Why a scene has no job, by its name.
    """

    kind: str
    labels: LabelSet
    jobs: dict[str, Job] = field(default_factory=dict)
    splits: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def prefix(self) -> str:
        """The start of its info files' names."""
        return "scannet" if self.kind == "synthetic" else self.kind

    def add(self, name: str, job: Job, splits: Iterable[str]) -> None:
        self.jobs[name] = job
        for split in splits:
            self.splits.setdefault(split, []).append(name)


def stamp(files: Iterable[Path], *settings: object) -> str:
    """Digest the places, sizes and times of those `files` that exist, and the settings' reprs."""
    stats = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists()]
    return hashlib.sha256(ascii((stats, settings)).encode()).hexdigest()
