import numpy as np
import pytest

from msta3d.rendering.photo_shots import check_poses, photo_shots
from msta3d.rendering.rendered_shots import rendered_shots
from msta3d.rendering.splatting import fit_surfels, project, render, sample, thin_objects, visible
from msta3d.rendering.viewpoints import aim, best_azimuths
from msta3d.structures.errors import InputError
from msta3d.structures.views import Camera, View

# At (0, 0, 1), looking along x.
POSE = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]])
CAMERA = Camera(np.array([100.0, 120, 40, 30]), POSE, (80, 60))


def sheet(corner, size, count):
    return np.random.default_rng(0).random((count, 3)) * size + corner


@pytest.fixture(scope="module")
def room():
    """A floor, a wall at x = 2 with a red picture (0) on it, and a blue box (1) behind that."""
    parts = [
        sheet((-1, -2, 0), (3, 4, 0), 5000),
        sheet((2, -2, 0), (0, 4, 2.5), 5000),
        sheet((1.9, 0.1, 1.1), (0, 0.4, 0.3), 300),
        sheet((3, -0.3, 0.7), (0, 0.6, 0.6), 300),
    ]
    instance = np.repeat([-1, -1, 0, 1], list(map(len, parts)))
    rgb = np.array([(200, 0, 0), (0, 0, 200), (120, 120, 120)])[instance]
    return fit_surfels(np.concatenate(parts), rgb, instance)


def test_a_point_projects_to_its_known_pixel():
    rows, pixels, depths = project(np.float32([(-2, 0, 1), (2, 0.5, 1.25), (2, -1, 1)]), CAMERA)
    assert rows.tolist() == [1] and pixels.tolist() == [[15, 15]] and depths.tolist() == [2]


def test_a_sparse_wall_has_no_hole_and_hides_what_is_behind_it(room):
    depth, layer, front = render(room, CAMERA)
    assert (np.abs(depth[30:] - 2) < 1e-3).mean() > 0.97
    assert room.instance[front[15, 25]] == 0 and layer[15, 25, :3].argmax() == 0
    seen = room.instance[visible(room.xyz, CAMERA, depth)[0]]
    assert (seen == 0).sum() > 280 and (seen == 1).sum() < 10


def test_a_picture_is_seen_from_inside_the_room_and_fills_the_frame(room):
    body, others = (
        room.take(np.flatnonzero(own)) for own in (room.instance == 0, room.instance < 0)
    )
    assert best_azimuths(body, others, 1) == [pytest.approx(np.pi)]
    rows, pixels, _ = project(body.xyz, aim(body.xyz, 3, 100, 1.25))
    assert len(rows) == 300 and np.abs(pixels - 50).max() == pytest.approx(40)


def test_rendered_shots_cut_the_way_to_each_object_free(room):
    shots = list(rendered_shots(room, 4, 64))
    assert [shot.instance for shot in shots] == [0] * 4 + [1] * 4
    for shot in shots:
        places = (shot.pixels[room.instance[shot.rows] == shot.instance] + 1) / 2
        assert len(places) > 250 and sample(shot.mask, places).mean() > 0.9
        assert sample(shot.image, places).mean(0).argmax() == 2 * shot.instance


def test_a_floor_that_matches_does_not_vouch_for_the_poses(room):
    camera = aim(np.array([(1.5, 0, 0)]), np.pi, 80, 6, 0.6)
    depth = np.nan_to_num(render(room, camera)[0], posinf=0)
    views = [View(camera, None, lambda: depth)]
    check_poses(room, views)
    with pytest.raises(InputError, match="do not line up"):
        check_poses(room._replace(xyz=room.xyz + np.float32([0.4, 0, 0])), views)


@pytest.mark.parametrize("turns, step", [(0, 1), (1, 1), (2, 2), (3, 2)])
def test_a_crop_is_upright_however_the_camera_lay(room, turns, step):
    cos, sin = np.cos(turns * np.pi / 2), np.sin(turns * np.pi / 2)
    pose = POSE.copy()
    pose[:3, :2] = POSE[:3, :2] @ [[cos, -sin], [sin, cos]]
    camera = Camera(np.array([100.0, 100, 40, 40]), pose, (80, 80))
    lit = room._replace(rgb=room.rgb + 50 * (room.xyz[:, 2:] > 1.25).astype(np.float32))
    image = render(lit, camera)[1][..., :3].clip(0, 255).astype(np.uint8)
    view = View(camera.resized((80 * step,) * 2), lambda _: image)  # It may be read smaller.
    (shot,) = photo_shots(lit, [view], 3, 48)  # None of the hidden box.
    own = room.instance[shot.rows] == 0
    places, heights = (shot.pixels[own] + 1) / 2, room.xyz[shot.rows[own], 2]
    assert np.corrcoef(places[:, 1], heights)[0, 1] < -0.99
    assert np.corrcoef(sample(shot.image, places)[:, 2], heights)[0, 1] > 0.6
    assert sample(shot.mask, places).mean() > 0.9


def test_thinning_merges_no_two_objects():
    xyz, instance = sheet(0, (1, 1, 0), 110_000), np.arange(110_000) % 3 - 1
    few, _, owners, rows = thin_objects(xyz, None, instance)
    assert len(few) < 8000 and (owners[rows] == instance).all()
    assert np.abs(few[rows] - xyz).max() < 0.02
