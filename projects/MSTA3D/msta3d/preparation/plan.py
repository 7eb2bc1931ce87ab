"""What a source hands to the writer: a plan of jobs, each of which loads one scene."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.console import RenderableType

from msta3d.fileio.readers.pointcept import files_of
from msta3d.structures.label_sets import LabelSet
from msta3d.structures.scan import Scan

Records = dict[str, dict[str, dict]]


@dataclass
class Scene:
    """One scene, ready to write.

    Attributes:
        scan: Finite positions in metres with z up; colours and faces if there are any.
        semantic: Raw class ids, (N,), or None without labels.
        instance: Instance ids from 1, (N,), or None without labels.
        extra: Further keys of its info entry, as plain data.
        ready: Files that exist already, as arrays by folder name, to be written as they are.
        superpoints: The fine and coarse ones, (N, 2). None leaves them to the writer.
        facts: Plain data that is kept in its record, for the plan's `report`.
    """

    scan: Scan
    semantic: np.ndarray | None = None
    instance: np.ndarray | None = None
    extra: dict = field(default_factory=dict)
    ready: dict[str, np.ndarray] = field(default_factory=dict)
    superpoints: np.ndarray | None = None
    facts: dict = field(default_factory=dict)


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


@dataclass(frozen=True)
class Run:
    """What every `msta3d prepare` is given: two absolute folders, the processes, any --base."""

    source: Path
    out: Path
    workers: int | None
    base: str | None = None


@dataclass
class Plan:
    """A dataset to write, with all that sets it apart from the others.

    Attributes:
        kind: Its name. A folder holds one kind.
        labels: Its classes.
        base: The shipped config that the folder's config inherits from.
        prefix: The start of its info files' names; by default `kind`.
        val_split: The split to validate on. The others, but for "test", are trained on.
        uploads: Whether "test" has no labels, and goes to a server by the config `base` + "-test".
        states_labels: Whether the config and the info files state `labels`, which `base` lacks.
        boxes: The classes of the boxes in the info files, as names by raw id; by default all.
        seg_info: For mmdet3d's semantic segmentation: its raw ids, and the points of one sample.
        largest_id: The largest raw id, if that and the scenes' names tell this dataset from others
            in a folder that has no info files.
        disposable: Whether the scenes of earlier runs are removed, since they can be made again.
        report: Returns the head of the summary, given the scenes' records by split and name, and
            `notes` to add to.
        taught: The labels that the config adds to an `ObjectPostProcessor`'s.
        jobs: By scene name.
        splits: Scene names by split, which names an info file: "train", "Area_1" and so on.
        notes: What the user should know, a line each.
        failed: Why a scene has no job, by its name.
    """

    kind: str
    labels: LabelSet
    base: str
    prefix: str = ""
    val_split: str = "val"
    uploads: bool = False
    states_labels: bool = False
    boxes: dict[int, str] = field(default_factory=dict)
    seg_info: tuple[Sequence[int], int] | None = None
    largest_id: int | None = None
    disposable: bool = False
    report: Callable[[Records, list[str]], RenderableType] | None = None
    taught: list[int] = field(default_factory=list)
    jobs: dict[str, Job] = field(default_factory=dict)
    splits: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.prefix = self.prefix or self.kind
        self.boxes = self.boxes or dict(
            zip(self.labels.class_ids, self.labels.classes, strict=True)
        )

    def add(self, name: str, job: Job, splits: Iterable[str]) -> None:
        self.jobs[name] = job
        for split in splits:
            self.splits.setdefault(split, []).append(name)


def stamp(files: Iterable[Path], *settings: object) -> str:
    """Digest the places, sizes and times of those `files` that exist, and the settings' reprs."""
    files = [file for scan in files for file in files_of(scan)]
    stats = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists()]
    return hashlib.sha256(ascii((stats, settings)).encode()).hexdigest()
