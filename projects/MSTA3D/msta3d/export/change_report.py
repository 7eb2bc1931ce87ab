"""`changes.json`: what was added, removed or moved from each scan of a room to the next."""

import json
import os
from pathlib import Path

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.geometry.registration import move
from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 1
_START = '{\n  "report": "msta3d track"'


class ChangeReport:
    """Keeps the file in `folder` in step with the scans that are done. Without one, it is idle."""

    def __init__(self, folder: str | os.PathLike | None) -> None:
        self.path = Path(os.path.expanduser(folder or ""), "changes.json")
        self.scans: list[dict] = []
        if folder and self.path.exists():
            with self.path.open(errors="replace") as earlier:
                if earlier.read(len(_START)) != _START:
                    raise InputError(f"{self.path}: it is in the way; choose another folder")

    @staticmethod
    def describe(
        result: Segmentation,
        source: str | None,
        transform: np.ndarray | None,
        overlap: float,
        changes: list[dict] | None,
    ) -> dict:
        """Return a scan's entry.

        Args:
            result: Its objects, with `track`.
            source: Its file, from the folder that holds all the scans.
            transform: From that file's frame to the first scan's, (4, 4); None if not aligned.
            overlap: The share of it that fits the scan before.
            changes: Each with `change`, `track` and `label`, and with its places.
        """
        assert result.track is not None
        ids = {track: index for index, track in enumerate(result.track.tolist())}
        listed = [
            {key: change[key] for key in ("change", "track")}
            | {"id": ids.get(change["track"]), "class": result.classes[change["label"]]}
            | {key: change[key] for key in ("before", "after", "metres") if key in change}
            for change in changes or ()
        ]
        return dict(
            source=source,
            aligned=transform is not None,
            overlap=round(overlap, 3),
            transform=None if transform is None else (transform.round(12) + 0).tolist(),
            changes=None if changes is None else listed,
        )

    def for_viewer(self, entry: dict) -> dict:
        """Return the next scan's changes, each with its place `here`, in that scan's own frame."""
        changes = entry["changes"]
        if changes:
            back = np.linalg.inv(entry["transform"])
            places = (move(np.array(c.get("after") or c["before"]), back) for c in changes)
            changes = [dict(c, here=at.tolist()) for c, at in zip(changes, places, strict=True)]
        return dict(changes=changes, first=not self.scans)

    def add(self, entry: dict, files: list[Path]) -> None:
        """Add a scan's entry, if its `files` were written."""
        if files:
            entry["result"] = files[0].name
            self.scans.append(entry)
            report = dict(report="msta3d track", format_version=FORMAT_VERSION, scans=self.scans)
            with atomic_path(self.path) as partial:
                partial.write_text(json.dumps(report, indent=2) + "\n", "ascii")
