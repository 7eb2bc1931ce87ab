"""Scores of prompts and tracks, against values that are worked out by hand."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.prompts import referring, tracking
from msta3d.evaluation.prompts.matches import mask_ious
from msta3d.structures.masks import SuperpointMasks

POINTS = torch.arange(4).repeat_interleave(100)  # Three objects and the floor.
BOXES = torch.tensor([[2.0 * k, 0, 0, 2 * k + 1, 1, 1] for k in range(4)])


def truth(tracks=(7, 8, 9), **more):
    return (
        dict(
            owner=POINTS.numpy(),
            sizes=np.full(3, 100),
            boxes=BOXES[:3],
            labels=np.array([0, 0, 1]),
            kinds=np.array([5, 5, 7]),
            tracks=np.array(tracks),
            named=[0, 1],
            moved=[],
            twins=[],
            unseen=[],
        )
        | more
    )


def found(*masks, tracks=None, score=0.9):
    members = torch.tensor([[k in mask for k in range(4)] for mask in masks]).view(-1, 4).bool()
    first = torch.tensor([mask[0] for mask in masks], dtype=torch.long)
    return InstanceData(
        masks=SuperpointMasks(members, POINTS),
        scores_3d=torch.full((len(masks),), score),
        labels_3d=(first == 2).long(),
        corners=BOXES[first],
        centres=BOXES[first, :3],
        feats=torch.eye(4)[first],
        tracks=torch.tensor(tracks or range(len(masks))),
    )


def means(scores):
    values = defaultdict(list)
    for *key, value in scores:
        values[" / ".join(key)].append(value)
    return {key: np.mean(value) for key, value in values.items()}


def test_sentences():
    sentences = [dict(target=target, kind="a") for target in (0, 1, 2, None)]
    answers = [found([0]), found([1, 2, 3], score=0.1), found(), found([2], score=0.1)]
    given = dict(sentences=answers, score_thr=dict(text=0.5))
    scores = means(referring.score_sentences(given, truth(sentences=sentences)))
    expected = {
        "RES / mIoU / model": (1 + 1 / 3) / 3,
        "RES / Acc@0.25, a / model": 2 / 3,
        "RES / Acc@0.5 / model": 1 / 3,
        "REC / Acc@0.5 / model": 2 / 3,
        "RES / Acc@0.5 / random of the class": 2 / 3,
        "RES / Acc@0.5 / swapped sentence": 0,
        "RES / answers, where something fits / model": 1 / 3,
        "RES / says nothing, where nothing fits / model": 1,
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_following_beside_its_baselines():
    follow = [("VOS", 7), ("VOS", 9)]
    truths = [truth(follow=follow), truth((8, 7, 5), moved=[7])]
    later = dict(follow=[found([1, 3]), found()], objects=found([0], [1], [2]))
    scores = means(
        referring.score_following([dict(follow=[found([0]), found([2])]), later], truths)
    )
    assert scores["VOS / mIoU, moved / model"] == 0.5 and scores["VOS / mIoU / nearest centre"] == 0
    assert scores["VOS / says absent, where it is / model"] == 1
    assert scores["VOS / says absent, where it is / feature cosine"] == 0


def test_idf1_switches_and_video_ap():
    scans = [found([0], [1], [2]), found([0], [1], [2]), found([0], [1], [3], tracks=[1, 0, 5])]
    truths = [truth() for _ in scans]
    links, ious = tracking.linkings(scans), list(map(mask_ious, scans, truths))
    hits, total, again = tracking.identity(links["model"], ious, truths, 0.5)
    assert (hits, total) == (2 * 6, 9 + 9) and [kept for _, kept in again] == [1, 1, 1, 0, 0]
    assert tracking.identity(links["nearest centre"], ious, truths, 0.5)[0] == 2 * 8
    # A swapped track has 200 of 400 points right, and the third 200 of 300.
    overlaps = tracking.room_overlaps(scans, links["model"], truths)
    assert sorted(overlaps.iou()) == pytest.approx([0.2, 0.2, 0.5, 0.5, 2 / 3])
    assert average_precision([overlaps], 2)[:, 1].tolist() == [0, 1]


def test_changes():
    truths, on = [truth(), truth((8, 7, 5), moved=[7, 8])], np.eye(4, dtype=bool)[:, POINTS]
    changes = [("moved", on[0], on[1]), ("moved", on[1], on[1])]
    changes += [("removed", on[2], None), ("removed", on[1], None)]
    answers = [dict(changes=[]), dict(changes=changes)]
    hidden = [truth(unseen=[5]), truth((8, 7, 5), unseen=[9])]
    assert means(tracking.score_changes(answers, hidden)) == {
        "moved, precision": 0,
        "removed, precision": 0,
    }
    assert means(tracking.score_changes(answers, truths)) == {
        "moved, precision": 0.5,
        "moved, recall": 0.5,
        "removed, precision": 0.5,
        "removed, recall": 1,
        "added, recall": 0,
    }
