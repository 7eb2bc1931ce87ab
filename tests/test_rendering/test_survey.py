import numpy as np
import pytest

from fixtures.coloured_room import PIECES, ColouredRoom
from msta3d.rendering.splatting import fit_surfels, render, with_holes_filled
from msta3d.rendering.survey import Survey
from msta3d.rendering.viewpoints import aim
from msta3d.structures.errors import InputError
from msta3d.structures.views import Camera, View


@pytest.fixture(scope="module")
def room():
    return ColouredRoom()


def test_pictures_show_everything_upright_several_times_and_say_where(room):
    piece, shown = np.bincount(room.fine, room.piece) // np.bincount(room.fine), []
    hues = np.array([hue for *_, hue in PIECES.values()])[piece.astype(int)]
    for image, superpoints, _ in room.survey.pictures(256):
        covered = superpoints >= 0
        seen = image > 0.7 * image.max(2, keepdims=True)
        assert (seen == hues[superpoints]).all(2)[covered].mean() > 0.9
        shown.append(np.bincount(superpoints[covered], minlength=len(piece)) > 0)
    assert np.sum(shown, 0)[piece > 0].min() >= 3


def test_the_number_of_pictures_follows_the_area(monkeypatch):
    monkeypatch.setattr("msta3d.rendering.survey.LEAST_PICTURES", 1)
    monkeypatch.setattr("msta3d.rendering.survey.DRAWN_SIZE", 32)
    for length in (3, 9):
        a, b = (np.mgrid[0.05:length:0.1, 0.05:2:0.1]).reshape(2, -1)
        xyz = np.r_[np.c_[a, b, 0 * a], np.c_[a, 0 * a, b]]
        ids = np.arange(len(xyz)) // 10
        survey = Survey(fit_surfels(xyz, None, ids), ids.max() + 1)
        assert len(list(survey.pictures(32))) == round(1.6 * length * 2)


def test_a_photo_comes_first_and_upright_and_a_misplaced_one_is_refused(room):
    upright = aim(room.xyz[room.points("door picture seat")], np.pi / 2, 128, 1.3)
    on_its_side = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    camera = Camera(upright.intrinsics, upright.pose @ on_its_side, upright.size)
    depth, layer, _ = render(room.survey.surfels, camera)
    photo = with_holes_filled(layer).astype(np.uint8)
    view = View(camera, lambda _: photo, lambda: np.nan_to_num(depth, posinf=0))
    first = next(room.survey.pictures(128, [view]))
    _, layer, front = render(room.survey.surfels, upright)
    assert np.abs(first.image - with_holes_filled(layer))[front >= 0].mean() < 1
    assert (first.superpoints[::2, ::2] == room.fine[front])[front >= 0].mean() > 0.8
    shift = np.eye(4)
    shift[1, 3] = 0.6
    with pytest.raises(InputError, match="do not line up"):
        next(room.survey.pictures(128, [view.moved(shift.dot)]))
