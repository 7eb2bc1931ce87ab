"""The follower, with a stand-in for the model that knows the true objects."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from msta3d.structures.frame import Frame
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.prompts import KINDS, EncodedScan, Prompt
from msta3d.synthetic.core.shapes import turn
from msta3d.tracking.follower import Follower
from msta3d.tracking.visit import Visit

PLACES = {1: (1, 1), 2: (3, 1), 3: (4, 3), 4: (1, 3)}


class Oracle:
    score_thr, tracker = dict.fromkeys(KINDS, 0.5), {}

    def __init__(self):
        self.missed = ()

    def on_structure(self, scan):
        return np.arange(9) == 0

    def answer(self, scan, prompt, one=True):
        ids = [k for k in scan.superpoints.unique().tolist() if k and k not in self.missed]
        if prompt.kind in ("click", "mask"):
            ids = [int(prompt.marks.argmax())]
        ids = torch.tensor(ids, dtype=torch.long)
        members = torch.eye(9, dtype=torch.bool)[ids, : int(scan.superpoints.max()) + 1]
        masks, scores = SuperpointMasks(members, scan.superpoints), torch.ones(len(ids))
        return InstanceData(
            masks=masks, labels_3d=ids, scores_3d=scores, embeddings=torch.eye(9)[ids]
        )


def room(places, seed, yaw=0.0, size=(6, 4.5), reach=9):
    """A floor, three walls and boxes, sampled anew. Each box is a superpoint."""
    rng = np.random.default_rng(seed)
    shell = rng.random((16_000, 3)) * (*size, 2)
    shell[:7000, 2], shell[7000:10_000, 0], shell[10_000:13_500, 1] = 0, 0, 0
    shell[13_500:, 0] = size[0]
    parts = [shell]
    for number, (x, y) in places.items():
        box = rng.uniform(-0.3, 0.3, (700, 3))
        box[np.arange(700), rng.integers(3, size=700)] = rng.choice((-0.3, 0.3), 700)
        parts.append(box * (1, 1, 0.4 + 0.4 * (number % 5)) + (x, y, 0.25 + 0.12 * (number % 5)))
    xyz, ids = np.concatenate(parts), np.repeat([0, *places], list(map(len, parts)))
    xyz, ids = xyz[xyz[:, 0] < reach], ids[xyz[:, 0] < reach]
    xyz, colours = torch.tensor(turn(xyz, yaw)).float(), torch.zeros(9, 13)
    return EncodedScan({}, xyz, torch.tensor(ids), None, None, colours, 0)


def follow(scans, prompt=None, missed=None):
    """Return each scan's tracks by true object, and its changes by true object."""
    model, earlier, results = Oracle(), None, []
    follower = Follower(model, prompt or Prompt())
    for index, scan in enumerate(scans):
        model.missed = (missed or {}).get(index, ())
        visit = Visit(model, scan, Frame(), earlier)
        earlier = earlier if visit.placement is None else visit
        objects, changes = follower.update(visit)
        tracks = dict(zip(objects.labels_3d.tolist(), objects.tracks.tolist(), strict=True))
        results.append((tracks, None if changes is None else {c["label"]: c for c in changes}))
    return results


def kinds(changes):
    return {label: change["change"] for label, change in changes.items()}


def test_changes_are_reported_in_the_first_frame_and_ids_last():
    later = {1: (1, 1), 2: (2.5, 3), 4: (1, 3), 5: (5, 1)}
    scans = [room(PLACES, 0), room(later, 1, yaw=2), room({**later, 3: (4, 2.5)}, 2, yaw=4)]
    (first, none), (second, changes), (third, returned) = follow(scans)
    assert none == {} and kinds(changes) == {2: "moved", 3: "removed", 5: "added"}
    assert np.allclose(changes[2]["after"] - changes[2]["before"], (-0.5, 2, 0), atol=0.06)
    assert kinds(returned) == {3: "added"}
    assert first.items() <= third.items() and second.items() <= third.items()
    assert len(set(third.values())) == 5


def test_an_object_that_the_model_misses_is_no_change():
    results = follow([room(PLACES, seed) for seed in range(3)], missed={0: (1,), 1: (2,)})
    assert [changes for _, changes in results] == [{}] * 3
    assert results[0][0][2] == results[2][0][2]


def test_a_change_is_reported_where_the_model_finds_no_object():
    later = {1: (1, 1), 2: (3, 1), 4: (1, 3)}
    _, (_, changes) = follow([room(PLACES, 0), room(later, 1)], missed={0: (3,)})
    assert kinds(changes) == {None: "removed"} and changes[None]["track"] is None
    np.testing.assert_allclose(changes[None]["before"][:2], PLACES[3], atol=0.05)
    np.testing.assert_allclose(changes[None]["size"], (0.6, 0.6, 0.96), atol=0.1)


def test_a_removal_shows_once_a_scan_covers_its_place_again():
    places, later = {**PLACES, 3: (5.3, 3)}, {1: (1, 1), 2: (3, 1), 4: (1, 3)}
    results = follow([room(places, 0), room(later, 1, reach=4.2), room(later, 2)])
    assert [kinds(changes) for _, changes in results] == [{}, {}, {3: "removed"}]


def test_what_a_scan_does_not_cover_is_neither_removed_nor_added():
    places = {**PLACES, 3: (5.3, 3)}
    results = follow([room(places, 0), room(places, 1, reach=4.2), room(places, 2)])
    assert 3 not in results[1][0] and [changes for _, changes in results] == [{}] * 3


def test_another_room_is_not_aligned_and_shares_no_id():
    other = room({1: (1, 1), 6: (2, 2), 7: (1, 2.2), 8: (2, 1)}, 1, size=(3.1, 2.9))
    squashed = replace(other, xyz=other.xyz * torch.tensor([1, 1, 3]))
    (first, _), (second, changes), (third, later) = follow(
        [room(PLACES, 0), squashed, room(PLACES, 2)]
    )
    assert changes is None and not set(first.values()) & set(second.values())
    assert third == first and later == {}


@pytest.mark.parametrize("missed", [(), (2,)])
def test_one_object_is_followed_until_it_is_absent(missed):
    click = Prompt("click", marks=torch.eye(5)[2:3])
    moved, gone = {**PLACES, 2: (2.5, 3)}, {1: (1, 1), 3: (4, 3), 4: (1, 3)}
    scans = [room(places, seed) for seed, places in enumerate((PLACES, PLACES, moved, gone))]
    results = follow(scans, click, missed={1: missed})
    assert [tracks for tracks, _ in results] == [{2: 0}] * 3 + [{}]
    assert [kinds(changes) for _, changes in results] == [{}, {}, {2: "moved"}, {2: "removed"}]


def test_scans_in_different_units_are_laid_on_each_other_at_their_true_size():
    on_a_wall = (0, -2, -1)  # Of the files' origin, to which a scaled guess shrinks a whole scan.
    first = Visit(Oracle(), room(PLACES, 0), Frame(1, origin=on_a_wall), None)
    second = Visit(Oracle(), room(PLACES, 1), Frame(0.001, origin=on_a_wall), first)
    np.testing.assert_allclose(second.placement, np.eye(4), atol=0.02)
