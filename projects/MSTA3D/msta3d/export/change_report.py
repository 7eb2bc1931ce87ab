"""`changes.json`: what was added, removed or moved from each scan of a room to the next."""

import json
import warnings
from pathlib import Path

import numpy as np

from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame, move
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 1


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


def for_viewer(entry: dict, is_first: bool) -> dict:
    """Return a scan's changes, each with its place `here`, in that scan's own coordinates."""
    changes = entry["changes"]
    if changes:
        back = np.linalg.inv(entry["transform"])
        places = (move(np.array(c.get("after") or c["before"]), back) for c in changes)
        changes = [dict(c, here=at.tolist()) for c, at in zip(changes, places, strict=True)]
    return dict(changes=changes, first=is_first)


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
