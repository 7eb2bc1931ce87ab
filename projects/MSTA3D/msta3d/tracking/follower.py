"""Following objects through the scans of one room, and telling which of them a change is about."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from msta3d.geometry.thinning import group_means
from msta3d.ops.annotations import mask_prompt
from msta3d.ops.objects import claim_superpoints, scoring, take_objects
from msta3d.structures.prompts import Prompt
from msta3d.tracking.differences import shares
from msta3d.tracking.rescan_tracker import RescanTracker
from msta3d.tracking.visit import WEAK, Visit

# An object may have moved if this share of its points is missing. At the second, it has not stayed.
STIRRED, GONE = 0.2, 0.6
FITS = 0.25  # The one object is taken to be a mask that shares so much with its place.
SAME = 0.4  # A change is about an object if each is this share of the other.
LOOKALIKES = 8  # The best answers to one object that the tracker chooses from.
SURE_COSINE = 0.7  # Among all the objects of another room, some always look a little alike.


class Follower:
    """Tracks what a prompt asks for.

    Args:
        head: A model's `PromptHead`.
        prompt: "all" or names, for every scan; or a request for one object of the first scan.
        score_thr: In place of the model's threshold for that kind of prompt.
    """

    def __init__(self, head: Any, prompt: Prompt, score_thr: float | None = None) -> None:
        self.head, self.prompt = head, prompt
        self.score_thr = head.score_thr[prompt.kind] if score_thr is None else score_thr
        self.tracker = RescanTracker(**head.tracker)
        self.places: dict[int, tuple[np.ndarray, int]] = {}  # Each track's last centre and label.
        self.owners: np.ndarray | None = None  # The track of each of the last visit's `known`.
        self.target: Prompt | None = None  # The one object, as a prompt for later scans.

    def update(self, visit: Visit) -> tuple[InstanceData, list[dict] | None]:
        """Find the objects of the next scan.

        Returns:
            Those with `tracks`, (I,); and what changed, or None if the scan is not aligned. A
            change has the keys of `Change.describe`, and its object's `track` and `label` or None.
            Under a prompt, only the changes to its objects are given.
        """
        least = self.score_thr * (1 if self.owners is None else WEAK * self.prompt.many)
        objects, owner = claim_superpoints(self._candidates(visit), visit.fine, least)
        strong = (objects.scores_3d >= self.score_thr).cpu().numpy() & (self.target is None)
        embeddings, changes = objects.embeddings.cpu().numpy(), None
        if visit.placement is None:
            # Only their look can link the objects. If most find no match, it is another room.
            known = self.tracker.match(embeddings[strong], least=SURE_COSINE) >= 0
            linked = np.array(self.target is not None or 2 * known.sum() > len(known))
            ids = self.tracker.update(embeddings, movable=linked, starts=strong)
        else:
            centres = group_means(visit.skin.xyz[owner >= 0], owner[owner >= 0])
            ids = self._match(visit, owner, centres, embeddings, strong)
            for track, *place in zip(
                ids.tolist(), centres, objects.labels_3d.tolist(), strict=True
            ):
                self.places[track] = tuple(place)
            changes = self._report(visit, now := np.append(ids, -1)[owner])
            if self.owners is None and not self.prompt.many and len(objects):
                marks = objects.masks.dense()
                target = mask_prompt(visit.scan.xyz, visit.scan.superpoints, marks, "like")
                self.target = replace(target, reference=visit.scan)
            self._remember(visit, now, np.append(strong, False)[owner])
        objects.tracks = torch.from_numpy(ids)
        return take_objects(objects, np.flatnonzero(ids >= 0)), changes

    def _candidates(self, visit: Visit) -> InstanceData:
        """Return the objects that may continue a track or start one."""
        scan, head = visit.scan, self.head
        if self.prompt.kind == "all" and self.score_thr >= head.score_thr["all"]:
            return visit.objects
        if self.prompt.many or self.owners is None:
            return head.answer(scan, self.prompt)
        if self.target is None:  # The first scan had no answer, so there is nothing to follow.
            return visit.objects[:0]
        where = self._whereabouts(visit)
        objects, owner = claim_superpoints(visit.objects, visit.fine, 0)
        counts = np.bincount(owner[where] + 1, minlength=len(objects) + 1)[1:]
        sizes = np.bincount(owner + 1, minlength=len(objects) + 1)[1:]
        if (fits := counts / np.maximum(sizes, where.sum()).clip(1)).max(initial=0) > FITS:
            return take_objects(objects, fits.argmax(keepdims=True))
        if where.sum() > (1 - GONE) * (self.owners == 0).sum():
            marks = torch.from_numpy(where[visit.cells]).to(scan.xyz.device)[None]
            return head.answer(scan, mask_prompt(scan.xyz, scan.superpoints, marks))
        objects = head.answer(scan, self.target, one=False)[:LOOKALIKES]
        return scoring(objects, WEAK * head.score_thr["like"])

    def _whereabouts(self, visit: Visit) -> np.ndarray:
        """Return the one object's surface, (M,) bool, where it has stayed or is seen to move."""
        assert self.owners is not None
        for change in visit.changes:
            if _about(self.owners, change.before) == 0:
                return np.isin(np.arange(len(visit.skin)), change.after)
        return visit.new.carry(self.owners) == 0 if visit.new else np.zeros(len(visit.skin), bool)

    def _match(
        self,
        visit: Visit,
        owner: np.ndarray,
        centres: np.ndarray,
        embeddings: np.ndarray,
        strong: np.ndarray,
    ) -> np.ndarray:
        """Return the tracks of an aligned scan's I objects, given each surface point's `owner`."""
        if not (visit.gone and visit.new) or (old := self.owners) is None:
            return self.tracker.update(embeddings, starts=strong)
        rows, columns = len(centres), len(self.tracker.tracks)
        distances = np.full((rows, columns), np.inf)
        for track in self.places.keys() - {-1}:
            distances[:, track] = np.linalg.norm(centres - self.places[track][0], axis=1)
        # The last row and column stand for no object and no track.
        overlaps = np.zeros((rows + 1, columns + 1))
        np.add.at(overlaps, (visit.gone.carry(owner), old), 1)
        sizes, changed = overlaps.sum(0), np.zeros(overlaps.shape, bool)
        overlaps /= np.sqrt(
            np.outer(np.bincount(owner % (rows + 1), minlength=rows + 1), sizes)
        ).clip(1)
        changed[:, sizes == 0] = True
        for change in visit.changes:
            row, track = _about(owner, change.after), _about(old, change.before)
            changed[row] = changed[:, track] = True
            overlaps[row] = overlaps[:, track] = 0
            overlaps[row, track] = 1
        fresh = shares(owner, visit.new.missing, rows) > STIRRED
        left = (shares(old, visit.gone.missing, columns) > STIRRED) | (sizes[:-1] == 0)
        movable = changed[:-1, :-1] & fresh[:, None] & left
        return self.tracker.update(embeddings, distances, overlaps[:-1, :-1], movable, strong)

    def _report(self, visit: Visit, now: np.ndarray) -> list[dict]:
        """Describe the visit's changes, given the track of each of its surface points, (M,)."""
        told = []
        for change in visit.changes:
            assert self.owners is not None
            tracks = _about(now, change.after), _about(self.owners, change.before)
            track = next((track for track in tracks if track >= 0), None)
            if track is not None or self.prompt.kind == "all":
                label = None if track is None else self.places[track][1]
                told.append(dict(change.describe(), track=track, label=label))
        return told

    def _remember(self, visit: Visit, now: np.ndarray, sure: np.ndarray) -> None:
        """Where a mask is missing or doubtful, a surface that has stayed keeps its track."""
        if visit.new and self.owners is not None:
            kept = np.where(visit.new.missing, -1, visit.new.carry(self.owners))
            left = [_about(self.owners, change.before) for change in visit.changes]
            kept[np.isin(kept, [*np.unique(now[sure]), *left])] = -1
            now = np.r_[np.where(sure | (kept < 0), now, kept), self.owners[visit.unseen]]
        self.owners = now


def _about(numbers: np.ndarray, rows: np.ndarray) -> int:
    """Return the object that some points are, given every point's object, or -1."""
    counts = np.bincount(numbers[rows] + 1, minlength=2)[1:]
    best = int(counts.argmax())
    return best if counts[best] > SAME * max(len(rows), (numbers == best).sum()) else -1
