from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from fixtures.box_room import box_room
from msta3d.export.outputs import write_outputs
from msta3d.structures.frame import Frame


def pixels(path):
    with Image.open(path) as image:
        return np.array(image.convert("RGB")).astype(int)


def count(image, channel):
    """Count the pixels of one pure colour."""
    return ((image[..., channel] > 50) & (image[..., channel] == image.sum(2))).sum()


@pytest.fixture
def figures(monkeypatch):
    """The figures that are saved."""
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (saved.append(f), save(f, *a, **k)))
    return saved


def test_a_plan_of_each_storey_has_its_objects_and_a_true_scale(tmp_path, figures):
    scan, result, _ = box_room(storeys=2, yaw=0.5, frame=Frame(0.01, (0, 1, 0)))
    result = replace(result, classes=(r"$\robe{$", "table", "object"))
    plans = write_outputs(tmp_path, "a", scan, result, source=Path(r"$\a{$.ply"), png=True)[-2]
    assert sorted(path.name for path in plans.iterdir()) == ["storey_0.png", "storey_1.png"]
    for number, figure in enumerate(figures[:2]):
        (axes,), first = figure.axes, 3 * number
        *names, scale, _ = (text.get_text() for text in axes.texts)
        assert sorted(names) == [rf"{first} $\robe{{$", f"{first + 1} table", f"{first + 2}"]
        *cells, title = (text.get_text() for text in figure.texts)
        assert title.startswith(f"$\\a{{$.ply\nStorey {number}: 24.")
        assert cells[-10:-5] == [f"{first + 1}", "table", "1.50", "1.00", "0.73"]
        assert cells[-5:-3] == [f"{first + 2}", "door or window"]
        assert np.arctan2(*axes.texts[-1].xyann[::-1]) == pytest.approx(-0.5, abs=0.01)
        ends = axes.transData.transform(axes.lines[-1].get_xydata())
        metre = np.ptp(ends[:, 0]) / float(scale.removesuffix(" m"))
        image = pixels(plans / f"storey_{number}.png")
        walls = np.argwhere((image[60:-120, : int(axes.bbox.width)] == 0x30).all(2))
        assert np.ptp(walls, axis=0) / metre == pytest.approx((5, 6), abs=0.15)
        table = axes.collections[7].get_paths()[0].get_extents()
        assert (table.width, table.height) == pytest.approx((1.5, 1), abs=0.08)


def test_a_lamp_is_dashed_in_the_plan_and_hides_nothing_in_the_picture(tmp_path, figures):
    scan, result, kinds = box_room()
    scan.xyz[kinds == "table"] = scan.xyz[kinds == "table"] * (1, 1, 0.2) + (-1.9, -0.5, 2.2)
    picture = write_outputs(tmp_path, "a", scan, result, png=True)[-1]
    lines = [drawn for drawn in figures[0].axes[0].collections if not drawn.filled]
    assert [line.get_linestyle()[0][1] is not None for line in lines] == [False, True, False]
    assert count(pixels(picture)[:, :720], 1) == 0


def test_a_long_list_of_objects_is_whole_and_beside_the_plan(tmp_path, figures, segmentation_of):
    scan, _, kinds = box_room()
    shared = np.where(kinds == "table", np.arange(len(scan)) % 80, -1)
    write_outputs(tmp_path, "a", scan, segmentation_of(scan.xyz, shared), png=True)
    figure, (*cells, _) = figures[0], figures[0].texts
    assert [int(text) for cell in cells if (text := cell.get_text()).isdigit()] == [*range(80)]
    boxes = [cell.get_window_extent() for cell in cells]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    whole = Bbox.union(boxes)
    assert whole.x0 > figure.axes[0].bbox.x1 and whole.x1 < figure.bbox.x1 and whole.y0 > 0


def test_texts_at_one_place_do_not_cover_each_other(tmp_path, figures, segmentation_of):
    scan, _, kinds = box_room()
    shared = np.where(kinds == "table", np.arange(len(scan)) % 9, -1)
    write_outputs(tmp_path, "a", scan, segmentation_of(scan.xyz, shared), png=True)
    boxes = [Text.get_window_extent(text) for text in figures[0].axes[0].texts]
    assert len(boxes) == 11 and all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("knows_walls", [True, False])
def test_no_wall_hides_furniture_even_in_the_middle_of_a_scan(tmp_path, knows_walls):
    scan, result, kinds = box_room()
    result = result if knows_walls else replace(result, structure=None)
    open_ = pixels(write_outputs(tmp_path, "open", scan, result, png=True)[-1])
    # A third of the wall's points form a cubicle around the table.
    moved = np.flatnonzero(kinds == "wall")[::3]
    unit = np.random.default_rng(0).random((len(moved), 3))
    unit[np.arange(len(moved)), np.arange(len(moved)) % 2] = np.arange(len(moved)) // 2 % 2
    scan.xyz[moved] = unit * (1.9, 1.4, 2.6) + (1.8, 0.8, 0)
    walled = pixels(write_outputs(tmp_path, "walled", scan, result, png=True)[-1])
    assert count(walled[:, :720], 1) > 0.85 * count(open_[:, :720], 1) > 5000


def test_an_upper_storey_hides_no_furniture(tmp_path):
    scan, result, kinds = box_room(storeys=2)
    scan.rgb[kinds == "wardrobe"] = 99
    scan.rgb[result.instance == 4] = (128, 0, 0)
    image = pixels(write_outputs(tmp_path, "a", scan, result, png=True)[-1])[:, :720]
    assert count(image, 1) == pytest.approx(count(image, 0), rel=0.2) and count(image, 0) > 1000
