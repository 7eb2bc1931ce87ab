"""Following objects through the scans of one room, and telling what changed.

A model misses objects that are plainly there. So the points decide what counts as a change: an
object is gone only if its surface is, and new only if its surface is.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.spatial import KDTree

from msta3d.geometry.registration import Outline, bend, register
from msta3d.ops.annotations import mask_prompt
from msta3d.ops.objects import claim_superpoints, scoring
from msta3d.structures.frame import Frame, move
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.tracking.rescan_tracker import RescanTracker

SURFACE_POINTS, OBJECT_POINTS = 200_000, 200
# A point is seen again within so many metres, or so many times the scan's spacing.
MIN_RADIUS, SPACINGS = 0.06, 2.5
AROUND = 0.4  # Metres around an object that show whether a scan covers its place.
# Shares of an object's points that the other scan shows too.
STAYED, GONE, COVERED = 0.8, 0.6, 0.4
LOOKALIKES = 8  # The best answers to one object that the tracker chooses from.
SURE_COSINE = 0.7  # Among all the objects of another room, some always look a little alike.
MIN_SHIFT = 0.1  # Metres.
WEAK = 0.5  # Objects with this part of the threshold's score continue a track, but start none.


class Visit:
    """A scan of the room, laid on an earlier one.

    Args:
        scan: It, encoded.
        frame: The way from its file's coordinates to those of `scan`.
        earlier: The last visit that is aligned; None for the first.

    Attributes:
        placement: The transform from `scan` to the first scan, (4, 4); None if none was found.
        overlap: What `register` reached.
        rows: The points that stand for its surface, (M,).
        xyz: Their positions in the first scan, without the drift between the two, (M, 3).
        heights: How far they lie above the floor, (M,).
    """

    def __init__(self, scan: EncodedScan, frame: Frame, earlier: "Visit | None") -> None:
        xyz = scan.xyz.cpu().numpy()
        self.scan, self.frame, self.outline, self.overlap = scan, frame, Outline(xyz), 1.0
        self.placement: np.ndarray | None = np.eye(4)
        if earlier:
            # Both are in metres by now, so the guess is rigid whatever the files' units.
            guess = replace(earlier.frame, scale=frame.scale).matrix @ np.linalg.inv(frame.matrix)
            step, self.overlap = register(self.outline, earlier.outline, guess)
            self.placement = None if step is None else earlier.placement @ step
        self.rows = np.random.default_rng(0).permutation(len(xyz))[:SURFACE_POINTS]
        self.xyz = move(xyz[self.rows], np.eye(4) if self.placement is None else self.placement)
        self.heights = self.outline.heights[self.rows]
        if earlier and self.placement is not None:
            self.xyz = bend(self.xyz, earlier.tree)
        self.tree: KDTree = KDTree(self.xyz)
        gaps = self.tree.query(self.xyz[:1000], [2])[0]
        self.radius = max(MIN_RADIUS, SPACINGS * float(np.median(gaps)))

    def nearest(self, xyz: np.ndarray) -> np.ndarray:
        """Return the surface point at each of `xyz`, (P, 3), or M where there is none, (P,)."""
        return self.tree.query(xyz, distance_upper_bound=self.radius)[1]

    def shows(self, xyz: np.ndarray) -> float:
        """Return the share of points, (P, 3), that lie on the surface; 1 of none."""
        return float((self.nearest(xyz) < len(self.xyz)).mean()) if len(xyz) else 1.0


@dataclass(frozen=True, eq=False)
class Place:
    """Where an object was last found, in the first scan.

    Attributes:
        xyz: Some of its points, (P, 3).
        around: Some points beside it, (A, 3).
        centre: The mean of all its points, (3,).
        label: Its class.
        present: False once it has been reported as removed.
    """

    xyz: np.ndarray
    around: np.ndarray
    centre: np.ndarray
    label: int
    present: bool = True


class Follower:
    """Tracks what a prompt asks for. It keeps one earlier scan, and a few points of each object.

    Args:
        head: A model's `PromptHead`.
        prompt: "all" or names, for every scan; or a request for one object of the first scan.
        score_thr: In place of the model's threshold for that kind of prompt.
    """

    def __init__(self, head: Any, prompt: Prompt, score_thr: float | None = None) -> None:
        self.head, self.prompt = head, prompt
        self.score_thr = head.score_thr[prompt.kind] if score_thr is None else score_thr
        self.tracker = RescanTracker(**head.tracker)
        self.places: dict[int, Place] = {}
        self.earlier: Visit | None = None
        self.target: Prompt | None = None  # The one object, as a prompt for later scans.

    def update(self, visit: Visit) -> tuple[InstanceData, list[dict] | None]:
        """Find the objects of the next scan.

        Returns:
            The model's answer with `tracks`, (I,); and what changed, or None if the scan is not
            aligned. A change has `change`, `track`, `label`, and the centres `before`, `after`
            or both, in the first scan.
        """
        fine = visit.scan.superpoints.cpu().numpy()[visit.rows]
        objects, owner = claim_superpoints(self._candidates(visit), fine, 0)
        strong = (objects.scores_3d >= self.score_thr).cpu().numpy() & (self.target is None)
        embeddings = objects.embeddings.cpu().numpy()
        changes = None
        if visit.placement is None:
            # Only their look can link the objects. If most find no match, it is another room.
            known = self.tracker.match(embeddings[strong], least=SURE_COSINE) >= 0
            linked = np.array(self.target is not None or 2 * known.sum() > len(known))
            ids = self.tracker.update(embeddings, movable=linked, starts=strong)
        else:
            labels = objects.labels_3d.tolist()
            found = [_place(visit, owner == i, label) for i, label in enumerate(labels)]
            ids, changes = self._compare(visit, found, owner, embeddings, strong)
            if self.earlier is None and not self.prompt.many and found:
                marks = objects.masks.dense()
                target = mask_prompt(visit.scan.xyz, visit.scan.superpoints, marks, "like")
                self.target = replace(target, reference=visit.scan)
            self.earlier = visit
        objects.tracks = torch.from_numpy(ids)
        return objects[torch.from_numpy(np.flatnonzero(ids >= 0))], changes

    def _candidates(self, visit: Visit) -> InstanceData:
        """Return the objects that may continue a track or start one."""
        scan = visit.scan
        if self.prompt.many or self.earlier is None:
            least = self.score_thr * (WEAK if self.earlier else 1)
            return scoring(self.head.answer(scan, self.prompt), least)
        if self.target is None:  # The first scan had no answer, so there is nothing to follow.
            return self.head.answer(scan, Prompt())[:0]
        objects = self.head.answer(scan, self.target, one=False)[:LOOKALIKES]
        objects, place = scoring(objects, WEAK * self.head.score_thr["like"]), self.places[0]
        if visit.placement is not None and visit.shows(place.xyz) > GONE:
            reach = max(visit.radius, 2 * np.median(KDTree(place.xyz).query(place.xyz, [2])[0]))
            marks = np.zeros((1, len(scan.xyz)), bool)
            marks[0, visit.rows] = (
                KDTree(place.xyz).query(visit.xyz, distance_upper_bound=reach)[0] < np.inf
            )
            where = torch.from_numpy(marks).to(scan.xyz.device)
            stayed = self.head.answer(scan, mask_prompt(scan.xyz, scan.superpoints, where))
            objects = InstanceData.cat([stayed, objects])
        return objects

    def _compare(
        self,
        visit: Visit,
        found: list[Place],
        owner: np.ndarray,
        embeddings: np.ndarray,
        strong: np.ndarray,
    ) -> tuple[np.ndarray, list[dict]]:
        """Match an aligned scan's I objects, given the `owner` (M,) of each surface point."""
        earlier, shape = self.earlier or visit, (len(found), len(self.tracker.tracks))
        overlaps, distances, remains = np.zeros(shape), np.full(shape, np.inf), np.zeros(shape[1])
        centres = np.array([place.centre for place in found]).reshape(-1, 3)
        owner, is_seen = np.append(owner + 1, 0), np.zeros(shape[1], bool)
        for track, place in self.places.items():
            rows = visit.nearest(place.xyz)
            remains[track] = place.present * (rows < len(visit.xyz)).mean()
            is_seen[track] = visit.shows(place.around) > COVERED
            overlaps[:, track] = np.bincount(owner[rows], minlength=len(found) + 1)[1:] / len(rows)
            distances[:, track] = np.linalg.norm(centres - place.centre, axis=1)
        known = np.array([earlier.shows(place.xyz) for place in found])
        was_seen = np.array([earlier.shows(place.around) > COVERED for place in found], bool)
        added, gone = was_seen & (known < GONE), is_seen & (remains < GONE)
        movable = (known[:, None] < STAYED) & (remains < STAYED) & (was_seen[:, None] | is_seen)
        # A mask may have held more than its object, so what lies in its place may be a leftover.
        elsewhere = self.tracker.match(embeddings, distances, movable=movable & added[:, None])
        overlaps *= ~gone & ~np.isin(np.arange(shape[1]), elsewhere)
        ids = self.tracker.update(embeddings, distances, overlaps, movable, strong)

        changes = []
        for row, (track, now) in enumerate(zip(ids.tolist(), found, strict=True)):
            if track < 0:
                continue
            before = self.places.get(track)
            change = dict(track=track, label=now.label, after=now.centre)
            if before and before.present:
                if movable[row, track] and distances[row, track] > MIN_SHIFT:
                    changes.append(dict(change, change="moved", before=before.centre))
                elif not strong[row]:
                    continue  # A doubtful mask would blur what is known of the place.
            elif added[row]:
                changes.append(dict(change, change="added"))
            self.places[track] = now
        for track in sorted(self.places.keys() - set(ids.tolist())):
            place = self.places[track]
            if place.present and gone[track]:
                self.places[track] = replace(place, present=False)
                changes.append(
                    dict(change="removed", track=track, label=place.label, before=place.centre)
                )
        return ids, changes


def _place(visit: Visit, own: np.ndarray, label: int) -> Place:
    """Describe the object that owns some of the surface's points, (M,) bool."""
    xyz, others = visit.xyz[own], visit.xyz[:10_000][~own[:10_000]]
    beside = ((others > xyz.min(0) - AROUND) & (others < xyz.max(0) + AROUND)).all(1)
    # The floor stays when an object goes, and masks often take some of it.
    raised = xyz[visit.heights[own] > 1.5 * visit.radius]
    xyz = raised if 4 * len(raised) > len(xyz) else xyz
    samples = (points[:OBJECT_POINTS].astype(np.float32) for points in (xyz, others[beside]))
    return Place(next(samples), next(samples), xyz.mean(0), label)
