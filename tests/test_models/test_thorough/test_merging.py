import numpy as np
import pytest
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix

from fixtures.coloured_room import ColouredRoom
from msta3d.models.thorough.lifted_masks import LiftedMasks
from msta3d.models.thorough.merging import merge
from msta3d.structures.masks import SuperpointMasks

CLASSES = ("chair", "bookshelf", "object")


@pytest.fixture(scope="module")
def room():
    return ColouredRoom()


def superpoints_of(room, names):
    return np.bincount(room.fine, room.points(names)) > 0


def lifted(room, pictures, hidden=None):
    """Hand-made masks: for each picture, the pieces of each mask, and any that it does not show."""

    def area(names):
        return room.survey.area * superpoints_of(room, names)

    seen = np.array([room.survey.area - area(names) for names in hidden or [""] * len(pictures)])
    masks = [np.minimum(area(m), seen[k]) for k, picture in enumerate(pictures) for m in picture]
    owners = np.repeat(np.arange(len(pictures)), [len(picture) for picture in pictures])
    tables = (csr_matrix(np.reshape(rows, (-1, len(room.survey.area)))) for rows in (seen, masks))
    return LiftedMasks(room.survey.area, *tables, owners.astype(int))


def found(room, objects, wall=None, seed=0):
    """A model's sample on superpoints of its own, from each object's pieces, class and score.

    `wall` has the probability of that for some pieces.
    """
    halves = np.random.default_rng(seed).integers(2, size=len(room.piece))
    fine = torch.from_numpy(2 * room.piece + halves)
    members = np.array([np.bincount(fine, room.points(names)) > 0 for names, *_ in objects], bool)
    sample = Det3DDataSample(superpoints=PointData(fine=fine))
    sample.pred_instances_3d = InstanceData(
        masks=SuperpointMasks(torch.from_numpy(members).view(-1, fine.max() + 1), fine),
        labels_3d=torch.tensor([CLASSES.index(label) for _, label, _ in objects]).long(),
        scores_3d=torch.tensor([score for *_, score in objects]),
        marks=torch.tensor([score for *_, score in objects]),
    )
    if wall:
        sample.superpoint_probs = torch.zeros(fine.max() + 1, len(CLASSES) + 4)
        for names, probability in wall.items():
            sample.superpoint_probs[fine[room.points(names)], -3] = probability
    return sample


def merged(room, *ranges, pictures=(), hidden=None, wall=None, classes=CLASSES):
    """Merge ranges of one pass each."""
    samples = [found(room, objects, wall, seed) for seed, objects in enumerate(ranges)]
    masks = lifted(room, pictures, hidden)
    return merge(samples, samples, masks, torch.from_numpy(room.fine), classes)


def assert_objects(room, sample, *expected):
    objects = sample.pred_instances_3d
    assert [CLASSES[label] for label in objects.labels_3d] == [label for _, label in expected]
    for mask, (names, _) in zip(objects.masks.dense(), expected, strict=True):
        assert np.array_equal(mask, room.points(names)), names


def test_support_is_the_mean_iou_within_what_each_picture_shows(room):
    masks = lifted(room, [["door picture"], ["door", "seat"], ["door"]], ["", "", "picture"])
    both, door = superpoints_of(room, "door picture"), superpoints_of(room, "door")
    share = room.survey.area @ door / (room.survey.area @ both)
    verdict = masks.judge(csr_matrix(both))
    assert verdict.views == pytest.approx([2 + share])
    assert verdict.support == pytest.approx([(1 + share + share) / (2.5 + share)])
    assert verdict.votes.toarray()[0] == pytest.approx((1 + share) * both + share * door)
    assert verdict.ayes.toarray()[0] == pytest.approx(both + 2 * share * door)


def test_more_sets_than_are_judged_at_once_keep_their_rows(room, monkeypatch):
    masks = lifted(room, [["seat back", "door"], ["seat", "wall"]])
    sets = csr_matrix([superpoints_of(room, names) for names in ("door", "seat back", "wall")])
    whole = masks.judge(sets)
    monkeypatch.setattr("msta3d.models.thorough.lifted_masks.SETS_AT_ONCE", 2)
    for first, second in zip(whole, masks.judge(sets), strict=True):
        assert (first != second).sum() == 0


def test_a_score_is_the_root_mean_square_of_the_passes_and_the_pictures(room):
    usual = [("seat back", "chair", 0.9), ("books", "object", 0.6)]
    other = [("seat", "chair", 0.5)]
    sample = merged(room, usual, other, pictures=[["seat back"]] * 2, hidden=["books"] * 2)
    assert_objects(room, sample, ("seat back", "chair"), ("books", "object"))
    iou = room.points("seat").sum() / room.points("seat back").sum()
    squares = 0.9 * (0.9**2 + (0.5 * iou) ** 2) / 2 + 0.1 * (2 / 2.5) ** 2, 0.6**2 / 2
    assert sample.pred_instances_3d.scores_3d.tolist() == pytest.approx(np.sqrt(squares))
    assert sample.pred_instances_3d.marks.tolist() == pytest.approx([0.9, 0.6])


def test_pictures_decide_between_two_readings_and_add_none(room):
    ranges = [("seat back", "object", 0.5)], [("seat books", "object", 0.5)]
    for names in ("seat back", "seat books"):
        sample = merged(room, *ranges, pictures=[[names, "wall", "door"]] * 3)
        assert_objects(room, sample, (names, "object"))


def test_only_the_usual_scales_give_names(room):
    usual = [("seat back", "chair", 0.3)]
    other = [("seat back books", "bookshelf", 0.9), ("door", "bookshelf", 0.8)]
    for classes, label in ((CLASSES, "object"), (CLASSES[:2], "bookshelf")):
        sample = merged(room, usual, other, classes=classes)
        assert_objects(room, sample, ("seat back books", "chair"), ("door", label))


def test_pictures_can_outvote_the_model_on_what_is_wall(room):
    given = dict(wall={"door": 0.8, "wall": 0.9})
    ranges = [], [("door", "object", 0.8)]
    assert_objects(room, merged(room, *ranges, **given))
    assert_objects(room, merged(room, *ranges, pictures=[["door wall"]] * 3, **given))
    sample = merged(room, *ranges, pictures=[["door"]] * 3, **given)
    assert_objects(room, sample, ("door", "object"))
    wall = sample.superpoint_probs[sample.superpoints.fine, -3]
    assert wall.numpy() == pytest.approx(0.8 * room.points("door") + 0.9 * room.points("wall"))


def test_pictures_trim_what_they_show_to_be_apart(room):
    usual, pictures = [("door picture", "object", 0.9)], [["door", "picture"]] * 3
    assert_objects(room, merged(room, usual, pictures=pictures), ("door", "object"))
    sample = merged(room, usual, pictures=pictures, hidden=["picture"] * 3)
    assert_objects(room, sample, ("door picture", "object"))


def test_a_proposal_that_loses_over_a_third_is_dropped(room):
    chair = [("seat back", "chair", 0.6)]
    assert_objects(room, merged(room, chair, wall={"back": 0.5}))
    sample = merged(room, [("back", "object", 0.9), *chair])
    assert_objects(room, sample, ("back", "object"))
    sample = merged(room, [("books", "object", 0.9), ("shelf books", "bookshelf", 0.6)])
    assert_objects(room, sample, ("books", "object"), ("shelf books", "bookshelf"))


def test_without_proposals_there_are_no_objects(room):
    assert_objects(room, merged(room, [], [], pictures=[["door"]] * 3))
