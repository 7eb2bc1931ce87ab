"""`changes.json`: what was added, removed or moved from each scan of a room to the next."""

import json
import warnings
from pathlib import Path

import numpy as np

from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame, move
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 2
FIGURES = "confidence", "size", "turn"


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
        changes: As a `Follower` gives them, with their places in those coordinates.
    """
    assert result.track is not None
    ids, listed = {track: index for index, track in enumerate(result.track.tolist())}, []
    for change in changes or ():
        entry = {key: change[key] for key in ("change", "track")}
        name = "object" if change["label"] is None else result.classes[change["label"]]
        entry.update({"id": ids.get(change["track"]), "class": name})
        entry.update({k: np.round(change[k], 3).tolist() for k in FIGURES if k in change})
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


def viewer_changes(
    entry: dict, changes: list[dict] | None, distances: np.ndarray, back: np.ndarray, first: bool
) -> dict:
    """Return what the viewer shows of a scan's `entry`, in its own file's coordinates.

    Args:
        entry: From `describe_scan`.
        changes: As given to that.
        distances: Places that only one of the scans shows, and how far off the other is, (P, 4).
        back: The transform from where those lie to the scan's file, (4, 4).
        first: Whether it is the first scan.
    """

    def here(xyz: np.ndarray) -> list:
        return move(xyz, back).round(4).tolist()

    if changes is None:
        return dict(changes=None, first=first)
    keys = ("before", "after", "shape", "new_shape")
    listed = [
        told | {key: here(change[key]) for key in keys if key in change}
        for told, change in zip(entry["changes"], changes, strict=True)
    ]
    gaps = dict(places=here(distances[:, :3]), metres=distances[:, 3].round(2).tolist())
    return dict(changes=listed, first=first, distances=gaps)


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
