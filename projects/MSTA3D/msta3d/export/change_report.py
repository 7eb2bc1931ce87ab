"""`changes.json`: what was added, removed or moved from each scan of a room to the next."""

import json
import warnings
from pathlib import Path

import numpy as np

from msta3d.export.parts import members
from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame, move
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 1
SHAPE_POINTS = 1500


def describe_scan(
    result: Segmentation,
    source: str | None,
    first: Frame,
    transform: np.ndarray | None,
    overlap: float,
    changes: list[dict] | None,
) -> dict:
    """Return a scan's entry in the report.

    Args:
        result: Its objects, with `track`.
        source: Its file, from the folder that holds all the scans.
        first: The way from the first scan's file to the coordinates that the model saw it in.
        transform: From this scan's file to those coordinates, (4, 4); None if it is not aligned.
        overlap: The share of it that fits the scan before.
        changes: Each with `change`, `track` and `label`, and with its places in those coordinates.
    """
    assert result.track is not None
    ids, listed = {track: index for index, track in enumerate(result.track.tolist())}, []
    for change in changes or ():
        entry = {key: change[key] for key in ("change", "track")}
        entry.update({"id": ids.get(change["track"]), "class": result.classes[change["label"]]})
        places = {key: change[key] for key in ("before", "after") if key in change}
        entry.update({key: first.to_file(at).round(6).tolist() for key, at in places.items()})
        if len(places) == 2:
            entry["metres"] = round(float(np.linalg.norm(places["after"] - places["before"])), 3)
        listed.append(entry)
    between = None if transform is None else np.linalg.inv(first.matrix) @ transform
    return dict(
        source=source,
        aligned=between is not None,
        overlap=round(overlap, 3),
        transform=None if between is None else (between.round(12) + 0).tolist(),
        changes=None if changes is None else listed,
    )


class ViewerChanges:
    """Gives the viewers their changes, scan by scan. It keeps some points of each track."""

    def __init__(self) -> None:
        self._shapes: dict[int, np.ndarray] = {}  # As last found, in the first scan's file.
        self._first = True

    def of(self, entry: dict, scan: Scan, result: Segmentation) -> dict:
        """Return the next scan's changes in its own coordinates, each with the earlier `shape`."""
        assert result.track is not None
        first, self._first = self._first, False
        if entry["transform"] is None:
            return dict(changes=None, first=first)
        forth, changes = np.array(entry["transform"]), []
        for change in entry["changes"]:
            places = {key: np.array(change[key]) for key in ("before", "after") if key in change}
            if "before" in change and change["track"] in self._shapes:
                places["shape"] = self._shapes[change["track"]]
            here = {key: move(xyz, np.linalg.inv(forth)) for key, xyz in places.items()}
            changes.append(change | {key: xyz.round(4).tolist() for key, xyz in here.items()})
        rng, own = np.random.default_rng(0), np.where(scan.present(), result.instance, -1)
        for track, rows in zip(result.track.tolist(), members(own, len(result)), strict=True):
            self._shapes[track] = move(scan.xyz[rng.permutation(rows)[:SHAPE_POINTS]], forth)
        return dict(changes=changes, first=first)


def write_report(folder: ResultFolder, owner: str, entries: list[dict], whole: bool) -> None:
    """Write the entries of one or more scans. A report that is not `whole` replaces no other."""
    report = dict(report="msta3d track", format_version=FORMAT_VERSION, scans=entries)
    stems = folder.stems(Path("changes"), owner, Path(entries[0]["result"]).stem)
    (path,) = folder.put(
        (stem for stem in stems if whole or not (folder.folder / f"{stem}.json").exists()),
        owner,
        lambda stem: [f"{stem}.json"],
        lambda stem, new: (new / f"{stem}.json").write_text(json.dumps(report, indent=2) + "\n"),
    )
    if path.stem != "changes":
        warnings.warn(f"changes.json is taken, so the report is {path}", stacklevel=1)
