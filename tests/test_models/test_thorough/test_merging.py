from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from fixtures.coloured_room import ColouredRoom
from msta3d.models.thorough.lifted_masks import LiftedMasks
from msta3d.models.thorough.merging import merge


@pytest.fixture(scope="module")
def room():
    return ColouredRoom()


def lifted(room, pictures, hidden=None):
    """Hand-made masks: for each picture, the pieces of each mask, and any that it does not show."""

    def area(names):
        return room.survey.area * (np.bincount(room.fine, room.points(names)) > 0)

    seen = np.array([room.survey.area - area(names) for names in hidden or [""] * len(pictures)])
    masks = [np.minimum(area(m), seen[k]) for k, picture in enumerate(pictures) for m in picture]
    owners = np.repeat(np.arange(len(pictures)), [len(picture) for picture in pictures])
    tables = (csr_matrix(np.reshape(rows, (-1, len(room.survey.area)))) for rows in (seen, masks))
    return LiftedMasks(*tables, owners.astype(int))


def merged(room, objects, pictures, shell=None, hidden=None, score_thr=0.3):
    objects = [(room.points(names), *rest) for names, *rest in objects]
    result = room.result(objects, shell and room.points(shell))
    return merge(result, room.xyz, room.survey, lifted(room, pictures, hidden), score_thr)


def assert_objects(room, result, *expected):
    assert len(result) == len(expected)
    for number, (names, label) in enumerate(expected):
        assert np.array_equal(result.instance == number, room.points(names)), names
        assert result.class_name(number) == label


def test_support_is_the_mean_iou_within_what_each_picture_shows(room):
    masks = lifted(room, [["seat back"], ["seat", "door"], ["seat"]], ["", "", "back"])
    chair = np.bincount(room.fine, room.points("seat back")) > 0
    seat = room.survey.area @ (np.bincount(room.fine, room.points("seat")) > 0)
    share = seat / (room.survey.area @ chair)
    verdict = masks.judge(csr_matrix(chair), room.survey.area)
    assert verdict.views == pytest.approx([2 + share])
    assert verdict.support == pytest.approx([(1 + share + share) / (2.5 + share)])


def test_a_mask_gains_what_its_picture_does_not_show(room):
    pictures = [["shelf books"]] * 4
    sets, _ = lifted(room, pictures, ["books", "books", "door", "books"]).agreed(
        room.survey.area, 0
    )
    assert np.array_equal(sets.toarray()[:, room.fine], [room.points("shelf books")])


def test_doors_and_pictures_are_added_and_walls_and_floors_are_not(room):
    masks = ["door", "picture", "stripe", "wall", "floor"]
    for shell in (None, "door picture stripe wall floor"):
        result = merged(room, [], [masks, masks, masks, ["door"]], shell)
        assert_objects(room, result, ("door", "object"), ("picture", "object"))
    assert np.array_equal(result.structure >= 0, room.points("stripe wall floor"))
    assert result.box[1] == pytest.approx([2.02, 0, 1.22, 2.78, 0, 1.78])


def test_what_one_picture_alone_shows_or_says_is_not_added(room):
    assert not len(merged(room, [], [["door"], ["wall"], ["wall"]]))
    assert not len(merged(room, [], [["door"], ["wall"]], hidden=["", "door"]))


def test_any_shape_is_added_where_the_model_sees_neither_object_nor_shell(room):
    pictures = [["seat back"]] * 3
    assert_objects(room, merged(room, [], pictures, "wall floor"), ("seat back", "object"))
    assert not len(merged(room, [], pictures))


def test_fragments_are_joined_and_keep_a_label(room):
    objects = [("back", "chair", 0.6), ("seat", "chair", 0.5)]
    assert_objects(room, merged(room, objects, [["seat back"]] * 3), ("seat back", "chair"))


def test_sure_objects_are_neither_joined_nor_cut_into_parts(room):
    pictures = [["seat", "back", "seat back"]] * 3
    result = merged(room, [("back", "chair", 0.9), ("seat", "object", 0.8)], pictures)
    assert_objects(room, result, ("back", "chair"), ("seat", "object"))
    result = merged(room, [("seat back", "chair", 0.9)], pictures)
    assert_objects(room, result, ("seat back", "chair"))


def test_contents_leave_only_furniture_that_no_picture_shows_whole(room):
    shelf = [("shelf books", "bookshelf", 0.9)]
    result = merged(room, shelf, [["books"]] * 3)
    assert_objects(room, result, ("books", "object"), ("shelf", "bookshelf"))
    result = merged(room, shelf, [["books", "shelf books"]] * 3)
    assert_objects(room, result, ("shelf books", "bookshelf"))


def test_wall_is_trimmed_off_an_object(room):
    patch = room.points("wall") & (room.xyz[:, 0] < 0.2) & (room.xyz[:, 2] < 1)
    result = room.result([(room.points("shelf") | patch, "bookshelf", 0.9)])
    masks = lifted(room, [["shelf", "wall"]] * 3)
    assert_objects(room, merge(result, room.xyz, room.survey, masks, 0.3), ("shelf", "bookshelf"))


def test_scores_move_half_way_to_the_support_unless_nothing_shows_the_object(room):
    objects = [("seat", "chair", 0.9), ("books", "object", 0.7), ("back", "chair", 0.5)]
    given = dict(pictures=[["back"]] * 2, hidden=["books"] * 2)
    result = merged(room, objects, **given)
    assert_objects(room, result, ("books", "object"), ("back", "chair"), ("seat", "chair"))
    assert result.score == pytest.approx([0.7, (0.5 + 2 / 2.5) / 2, 0.45])
    assert len(merged(room, objects, **given, score_thr=0.5)) == 2


def test_without_pictures_the_objects_stay_and_unused_points_get_none(room):
    result = room.result([(room.points("seat"), "chair", 0.9)])
    result.superpoints[:3] = -1
    result = replace(result, masks=csr_matrix(result.instance == 0))
    after = merge(result, room.xyz, room.survey, lifted(room, []), 0.3)
    assert np.array_equal(after.instance, result.instance) and after.score == result.score
    assert (after.masks != result.masks).nnz == 0


def test_a_new_object_has_no_label_among_classes_without_object(room):
    result = replace(room.result([]), classes=("chair",))
    after = merge(result, room.xyz, room.survey, lifted(room, [["door"]] * 3), 0.3)
    assert_objects(room, after, ("door", None))
