"""Scores for all the objects of a room across its scans."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from msta3d.evaluation.overlaps import Overlaps, count_overlaps
from msta3d.evaluation.prompts.matches import MIN_POINTS, MODEL, closeness, group, match
from msta3d.structures.masks import SuperpointMasks


def linkings(scans: list[InstanceData]) -> dict[str, list[np.ndarray]]:
    """Return each scan's ids, (I,), by the model and by the baselines, for the same objects.

    A baseline links each object to the most alike of the last scan's, the surest pair first.
    """
    ids = {MODEL: [objects.tracks.numpy() for objects in scans]}
    for visit, objects in enumerate(scans):
        for method, alike in closeness(objects, scans[visit - 1]).items():
            own = np.arange(len(objects)) + sum(map(len, ids.setdefault(method, [])))
            for _ in range(min(alike.shape) if visit else 0):
                row, column = np.unravel_index(alike.argmax(), alike.shape)
                own[row] = ids[method][-1][column]
                alike[row] = alike[:, column] = -np.inf
            ids[method].append(own)
    return ids


def scored(truth: dict) -> np.ndarray:
    """Tell which true objects are large enough and have a class that was asked for, (T,)."""
    return (truth["sizes"] >= MIN_POINTS) & np.isin(truth["labels"], truth["named"])


def identity(
    ids: list[np.ndarray], ious: list[np.ndarray], truths: list[dict], least: float
) -> tuple[int, int, list[tuple[str, bool]]]:
    """Compare ids with the truth, where objects meet at an IoU of `least`.

    Args:
        ids: Per scan, (I,).
        ious: Per scan, (I, T).
        truths: Per scan.
        least: The threshold.

    Returns:
        The numerator and the denominator of IDF1. Then, for each time that a true object is found
        again, its group and whether it has the same id as last time; if not, that is an id switch.
    """
    together: Counter = Counter()
    last: dict = {}
    again = []
    for visit, (own, iou, truth) in enumerate(zip(ids, ious, truths, strict=True)):
        iou, tracks = iou * scored(truth), truth["tracks"]
        together.update((own[r], tracks[c]) for r, c in np.argwhere(iou >= least))
        for row, column in match(iou, least):
            if (track := tracks[column]) in last:
                earlier, since = last[track]
                again.append((group(track, truths[since + 1 : visit + 1]), earlier == own[row]))
            last[track] = own[row], visit
    pairs = np.array(list(together), np.int64).reshape(-1, 2)
    table = np.zeros((len(pairs), len(pairs)), int)
    table[tuple(np.unique(side, return_inverse=True)[1] for side in pairs.T)] = [*together.values()]
    hits = table[linear_sum_assignment(table, maximize=True)].sum()
    return 2 * int(hits), sum(map(len, ids)) + sum(int(scored(t).sum()) for t in truths), again


def score_changes(answers: list[dict], truths: list[dict]) -> Iterator[tuple[str, bool]]:
    """Yield whether each reported change is true, and whether each true one is reported.

    A report is about the true object that has most of its points. A move has to be so at both ends.
    """
    earlier = truths[0]
    for answer, truth in zip(answers[1:], truths[1:], strict=True):
        old, new = set(earlier["tracks"]), set(truth["tracks"])
        true = dict(added=new - old - {*earlier["unseen"]}, removed=old - new - {*truth["unseen"]})
        true["moved"] = set(truth["moved"]) & old & new
        large = {i for t in (earlier, truth) for i in t["tracks"][scored(t)]}
        reported = set()
        for kind, before, after in answer["changes"] or ():
            ends = [(earlier, before)] * (kind != "added") + [(truth, after)] * (kind != "removed")
            track, *others = {_mostly(*end) for end in ends}
            yield f"{kind}, precision", not others and track in true[kind]
            reported.add((kind, None if others else track))
        for kind, tracks in true.items():
            yield from ((f"{kind}, recall", (kind, track) in reported) for track in tracks & large)
        earlier = earlier if answer["changes"] is None else truth


def _mostly(truth: dict, points: np.ndarray) -> int | None:
    """Return the lasting id of the object that has over half of some points, (N,) bool."""
    counts = np.bincount(truth["owner"][points], minlength=len(truth["tracks"]) + 1)
    return next(iter(truth["tracks"][2 * counts[:-1] > counts.sum()]), None)


def room_overlaps(scans: list[InstanceData], ids: list[np.ndarray], truths: list[dict]) -> Overlaps:
    """Treat a room's scans as one scene, in which a track is one mask with its best class."""
    tracks, rows = np.unique(np.concatenate(ids), return_inverse=True)
    members = torch.block_diag(*(objects.masks.members.float() for objects in scans))
    joined = torch.zeros(len(tracks), members.shape[1]).index_add_(0, torch.tensor(rows), members)
    starts = np.cumsum([0, *(objects.masks.members.shape[1] for objects in scans)])
    superpoints = torch.cat(
        [o.masks.superpoints + at for o, at in zip(scans, starts, strict=False)]
    )
    labels, scores = (torch.cat([o.get(key) for o in scans]) for key in ("labels_3d", "scores_3d"))
    votes = np.zeros((len(tracks), max(truths[0]["named"]) + 1), np.float32)
    np.add.at(votes, (rows, labels.numpy()), scores.numpy() / len(scans))
    semantic, instance = (
        np.concatenate(
            [
                np.append(np.where(np.isin(t["labels"], t["named"]), t[key], -1), -1)[t["owner"]]
                for t in truths
            ]
        )
        for key in ("labels", "tracks")
    )
    masks = SuperpointMasks(joined > 0, superpoints)
    best, score = torch.tensor(votes.argmax(1)), torch.tensor(votes.max(1))
    return count_overlaps(masks, best, score, semantic, instance)
