import numpy as np
import pytest
from matplotlib.image import imread
from scipy.spatial.transform import Rotation

from msta3d.structures.errors import InputError
from msta3d.visualization.picture import save_picture

RED, GREEN, BLUE = 255 * np.eye(3, dtype=np.uint8)


def box(rng, count, low, high):
    """Return points on all six faces."""
    unit = rng.random((count, 3))
    unit[np.arange(count), rng.integers(3, size=count)] = rng.integers(2, size=count)
    return low + unit * np.subtract(high, low)


@pytest.fixture(scope="module")
def closed_room():
    """Green walls and floor and a blue ceiling around a red box."""
    rng = np.random.default_rng(0)
    shell = box(rng, 30_000, (0, 0, 0), (5, 4, 2.6))
    xyz = np.vstack([box(rng, 3000, (2, 1.5, 0), (3, 2.5, 0.8)), shell])
    rgb = np.vstack([np.tile(RED, (3000, 1)), np.where(shell[:, 2:] == 2.6, BLUE, GREEN)])
    return xyz, rgb


def shares(image):
    """Return the share of pure red, green and blue pixels."""
    rgb = image[..., :3]
    return ((rgb > 0.3) & (rgb == rgb.sum(2, keepdims=True))).mean((0, 1))


@pytest.mark.parametrize(("yaw", "scale", "shift"), [(0, 1, 0), (0.6, 1000, 0), (2.4, 1, 5e6)])
def test_furniture_shows_in_a_closed_room(tmp_path, closed_room, yaw, scale, shift):
    xyz, rgb = closed_room
    xyz = Rotation.from_euler("z", yaw).apply(xyz) * scale + shift
    xyz[-1], xyz[-2] = np.nan, xyz[-2] + 500 * scale
    save_picture(tmp_path / "room.png", xyz, {"Room": rgb})
    red, green, blue = shares(imread(tmp_path / "room.png"))
    assert red > 0.025 and green > 0.3 and blue == 0


def test_panels_stand_in_order_under_plain_titles(tmp_path, closed_room):
    xyz, _ = closed_room
    panels = {r"$\notmath{$": np.tile(RED, (len(xyz), 1)), "": np.tile(BLUE, (len(xyz), 1))}
    save_picture(tmp_path / "new" / "room.png", xyz, panels)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["room.png"]
    left, right = np.hsplit(imread(tmp_path / "new" / "room.png"), 2)
    assert shares(left)[0] == shares(right)[2] > 0.3
    assert left[:40].min() < 0.2 and right[:40].min() == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("extent", [(0, 0, 0), (1, 0, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1)])
def test_a_point_a_line_or_a_plane_is_drawn(tmp_path, extent):
    xyz = np.random.default_rng(0).random((200, 3)) * extent
    save_picture(tmp_path / "flat.png", xyz, {"Flat": np.tile(RED, (200, 1))})
    assert shares(imread(tmp_path / "flat.png"))[0] > 0


@pytest.mark.parametrize(
    ("xyz", "rgb", "message"),
    [
        (np.zeros((4, 2)), np.zeros((4, 2), np.uint8), "positions have shape"),
        (np.zeros((4, 3)), np.zeros((3, 3), np.uint8), "colours of 'A'"),
        (np.zeros((4, 3)), np.zeros((4, 3)), "float64"),
        (np.full((4, 3), np.nan), np.zeros((4, 3), np.uint8), "nothing to draw"),
    ],
)
def test_bad_input_is_refused(tmp_path, xyz, rgb, message):
    with pytest.raises(InputError, match=message):
        save_picture(tmp_path / "bad.png", xyz, {"A": rgb})
    assert not list(tmp_path.iterdir())
