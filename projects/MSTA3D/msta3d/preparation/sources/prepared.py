"""Folders prepared for mmdet3d or OneFormer3D as a source."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.fileio.folders import visible
from msta3d.fileio.infos import VERSION_KEY, read_infos
from msta3d.fileio.scans import read_scan
from msta3d.preparation.folder import INSTANCE, POINTS, SEMANTIC, SUPERPOINTS, Folder
from msta3d.preparation.index import entries_by_name
from msta3d.preparation.migration import is_ours
from msta3d.preparation.plan import Job, Plan, Run, Scene, stamp
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan


@dataclass
class Prepared:
    """A scene whose points are in mmdet3d's layout already.

    Attributes:
        folder: Where.
        splits: The splits whose info files list it; None if the folder has no info files.
        extra: What its info entry says that its files do not.
    """

    folder: Folder
    splits: list[str] | None
    extra: dict = field(default_factory=dict)

    def job(
        self, plan: Plan, name: str, out: Path, labelled: bool, mesh: Path | None = None
    ) -> Job:
        in_place = self.folder.root == out
        parts = [POINTS, SEMANTIC, INSTANCE] if labelled else [POINTS]
        if not in_place:
            parts += [part for part in SUPERPOINTS if self.folder.file(part, name).exists()]
        files = [self.folder.file(part, name) for part in parts] + ([mesh] if mesh else [])
        load = partial(self._load, plan.prefix, plan.largest_id, name, parts, mesh)
        return Job(load, stamp(files, self.extra), in_place)

    def _load(
        self, kind: str, largest: int | None, name: str, parts: list[str], mesh: Path | None
    ) -> Scene:
        scan, ready = read_prepared(self.folder, name, parts)
        if SEMANTIC in ready and (top := ready[SEMANTIC].max()) > (largest or np.inf):
            raise InputError(f"{self.folder.file(SEMANTIC, name)}: {top} is no {kind} label")
        if mesh:
            raw = read_scan(mesh)
            if np.array_equal(raw.xyz, scan.xyz):
                scan.faces = raw.faces
            else:
                warnings.warn(f"{mesh} has other points, so its faces go unused", stacklevel=1)
        return Scene(scan, ready.get(SEMANTIC), ready.get(INSTANCE), self.extra, ready)


def read_prepared(folder: Folder, name: str, parts: list[str]) -> tuple[Scan, dict]:
    """Return a scene's points as a scan, and the arrays of `parts`, which start with the points."""
    points = folder.read(POINTS, name)
    arrays = {part: folder.read(part, name, len(points)) for part in parts[1:]}
    scan = Scan(points[:, :3], points[:, 3:].clip(0, 255).round().astype(np.uint8))
    return scan, {POINTS: points, **arrays}


def find_prepared(plan: Plan, run: Run, raw: set[str], alike: str = "") -> dict[str, Prepared]:
    """Return the scenes to take as they are, rather than from their raw files.

    Those are the ones that another tool wrote to `out` or `source`, and the ones in `source`
    without raw files. `raw` names the scenes that have raw files. A folder of the kind `alike`
    counts as one of the plan's.
    """
    kind, source = plan.prefix, run.source
    found: dict[str, Prepared] = {}
    for folder in map(Folder, dict.fromkeys([source, run.out])):
        kinds = {kind if k == alike else k for k in folder.kinds()}
        if kinds != {kind} and (kinds or plan.largest_id is None):
            continue
        listed = _listed(folder, kind)
        for name in (path.stem for path in visible(folder.root / POINTS, "*.bin")):
            ours = is_ours(folder, name)
            if folder.root == source:
                wanted = not ours or name not in raw
            else:
                wanted = not ours and (name in raw or name in found)
            if wanted:
                found[name] = listed.get(name, Prepared(folder, [] if listed else None))
    if not raw and not found and (other := Folder(source).kinds() - {kind}):
        raise InputError(f"{source} is prepared as {min(other)}; {kind} needs the raw release")
    return found


def _listed(folder: Folder, kind: str) -> dict[str, Prepared]:
    """Read the info files: those of other tools if there are any, since ours follow them."""
    paths = visible(folder.root, f"{kind}_*infos_*.pkl")
    theirs = [path for path in paths if VERSION_KEY not in read_infos(path)["metainfo"]]
    splits: dict[str, set[str]] = {}
    extras: dict[str, dict] = {}
    for path in theirs or paths:
        for name, entry in entries_by_name(path).items():
            splits.setdefault(name, set()).add(path.stem.split("infos_")[-1])
            if (matrix := entry.get("axis_align_matrix")) is not None:
                extras[name] = {"axis_align_matrix": np.asarray(matrix).tolist()}
    return {name: Prepared(folder, sorted(splits[name]), extras.get(name, {})) for name in splits}
