"""The page in a real headless browser. Every check of the scene reads the pixels on the screen."""

import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from fixtures.browser import in_both, middle, screen, watch, where
from msta3d.export.change_report import describe_scan, viewer_changes
from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame
from msta3d.structures.naming import Naming
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

FLOOR, CEILING, WOOD = (0, 160, 160), (250, 250, 0), (200, 120, 40)
COLOURS, WHITE = instance_colours(np.arange(40)), (255, 255, 255)
BEFORE, NOW = (0, 170, 255), (255, 120, 0)
SCREEN = dict(width=800, height=520)


@pytest.fixture(scope="module")
def pages():
    """A page for each browser, with its faults. A new one for each test would be slow."""
    return {}


@pytest.fixture
def show(browser, pages, tmp_path):
    """Returns a function that opens a result. No test may cause an error or a request."""
    if browser not in pages:
        page = browser.new_page(viewport=SCREEN)
        pages[browser] = page, watch(page, tmp_path.parent.as_uri())
    page, faults = pages[browser]

    def open_page(scan, found, stem="room", changes=None):
        path = ResultFolder(tmp_path).write(Export(scan, found, changes=changes), stem)[3]
        page.goto(path.replace(tmp_path / "page.html").as_uri())
        return page

    faults.clear()
    open_page.page = page
    yield open_page
    if page.viewport_size != SCREEN:
        page.set_viewport_size(SCREEN)
    assert not faults


@pytest.fixture
def room(segmentation_of):
    """A floor, a ceiling and three table tops, with the superpoints 20 and 30 on the floor."""

    def sheet(x, y, z, size):
        grid = np.mgrid[0:size:0.08, 0:size:0.08].reshape(2, -1).T
        return np.c_[grid, np.zeros(len(grid))] + (x, y, z)

    tops = [sheet(x, y, 0.7, 1) for x, y in ((0.3, 0.3), (2.7, 0.3), (1.5, 2.5))]
    parts = [sheet(0, 0, 0, 4), sheet(0, 0, 2.5, 4), *tops]
    part = np.repeat(np.arange(5), list(map(len, parts)))
    scan = Scan(np.concatenate(parts), np.uint8([FLOOR, CEILING, WOOD, WOOD, WOOD])[part])
    superpoints = np.add.outer(part, (20 + 255, 30))
    return scan, segmentation_of(scan.xyz, (part - 2).clip(-1), superpoints=superpoints)


def status(page):
    return page.inner_text("#status")


def seen(page, colours=COLOURS[:3]):
    image = screen(page)
    return [index for index, colour in enumerate(colours) if where(image, colour).sum() > 100]


@in_both
def test_a_click_isolates_an_object(show, room):
    page = show(*room)
    image, entries = screen(page), page.locator("#objects button")
    assert seen(page) == [0, 1, 2]
    assert entries.nth(2).text_content().split() == ["table", "#2", "1.0×1.0×0.0", "0.30"]  # noqa: RUF001

    entries.nth(1).click()
    assert seen(page) == [1] and "chair #1 · 169 points" in page.inner_text("#status")
    page.get_by_text("Show all", exact=True).click()
    assert (screen(page) == image).all()

    page.click("canvas", position=middle(where(image, COLOURS[2])))
    assert seen(page) == [2] and entries.nth(2).get_attribute("aria-pressed") == "true"


def test_a_turned_object_shows_its_own_size_and_box(show, room, segmentation_of):
    scan, found = room
    xyz = np.where((found.instance == 1)[:, None], scan.xyz * (1, 0.5, 1), scan.xyz)
    xyz = 1000 * xyz @ [[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]]
    page = show(replace(scan, xyz=xyz), segmentation_of(xyz, found.instance, frame=Frame(0.001)))
    page.locator("#objects button").nth(1).click()
    assert page.inner_text("#status").split(" · ")[2:] == [
        "length 0.96 m, width 0.48 m, height 0.00 m",
        "heading 37°",
        "centre 2310.00, 2220.00, 700.00",
        "storey 0",
    ]
    points = where(screen(page), COLOURS[1])
    page.get_by_label("Boxes").check()
    page.get_by_role("radio", name="Colour").check()
    lines = where(screen(page), COLOURS[1])  # The box alone has that colour now.
    assert lines.sum() > 50 and distance_transform_edt(~points)[lines].max() < 12


def test_settings_change_the_scene(show, room):
    page = show(*room)
    expected = {"Classes": [0, 1], "Fine": [20, 22, 23, 24], "Coarse": [30, 32, 33, 34]}
    ids = [0, 1, 2, *range(20, 25), *range(30, 35)]
    for mode, shown in expected.items():
        page.get_by_role("radio", name=mode).check()
        assert [ids[index] for index in seen(page, COLOURS[ids])] == shown

    page.get_by_role("radio", name="Colour").check()
    assert seen(page, [FLOOR, WOOD, CEILING, COLOURS[0]]) == [0, 1]
    page.get_by_label("Boxes").check()
    assert where(screen(page), COLOURS[0]).sum() > 50
    page.get_by_label("Cut ceiling").uncheck()
    assert seen(page, [CEILING])

    page.get_by_label("Height of the cut").fill("0.5")
    page.get_by_role("radio", name="Instances").check()
    page.get_by_label("Lowest score").fill("0.6")
    assert seen(page) == [0, 1] and page.locator("#objects button:visible").count() == 2


def test_walls_floors_and_ceilings_have_colours_and_can_be_hidden(show, room):
    scan, found = room
    x, _, z = scan.xyz.T
    structure = np.select([z > 2, z > 0, x < 1.5], [2, -1, 0], 1)
    page, calm = show(scan, replace(found, structure=structure)), [*STRUCTURE_COLOURS.values()]
    assert seen(page, calm) == [0, 1] and seen(page) == [0, 1, 2]

    floor = np.argwhere(where(screen(page), calm[1]))[-1500] + 3
    page.click("canvas", position=dict(x=int(floor[1]), y=int(floor[0])))
    assert not page.inner_text("#status")  # The floor is no object to isolate.

    page.get_by_label("Cut ceiling").uncheck()
    assert 2 in seen(page, calm)
    page.get_by_label("ceiling", exact=True).uncheck()
    page.get_by_label("wall").uncheck()
    assert seen(page, calm) == [1] and seen(page) == [0, 1, 2]
    page.get_by_role("radio", name="Colour").check()
    assert seen(page, [FLOOR, WOOD, CEILING]) == [0, 1]
    assert not show(scan, found, "unknown").locator("#structure").is_visible()


def test_mouse_and_keyboard_move_alike(show, room):
    page = show(*room)
    start = screen(page)
    for button, key in (("left", "ArrowRight"), ("right", "Shift+ArrowRight")):
        page.mouse.move(500, 250)
        page.mouse.down(button=button)
        page.mouse.move(520, 250)
        page.mouse.up(button=button)
        dragged = screen(page)
        page.press("canvas", "Home")
        screen(page)
        page.press("canvas", key)
        assert (screen(page) == dragged).mean() > 0.995 > (start == dragged).mean()
        page.press("canvas", "Home")
    page.press("canvas", "-")
    assert where(screen(page), COLOURS[0]).sum() < 0.8 * where(start, COLOURS[0]).sum()

    page.get_by_role("button", name="Score").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert seen(page) == [2]
    page.keyboard.press("Escape")
    assert seen(page) == [0, 1, 2]


def test_frame_unit_and_bad_rows_do_not_change_the_picture(show, room, segmentation_of):
    scan, found = room
    plain = screen(show(scan, found))
    # In millimetres, with y up, 5,000 km away, and with rows that are missing or far off.
    strays = [[np.nan] * 3, [0, np.inf, 0], [1e300] * 3] + [[0, 0, 0]] * 200
    xyz = np.r_[scan.xyz[:, [0, 2, 1]] * (1000, 1000, -1000) + 5e9, strays]
    instance = np.r_[found.instance, [-1] * len(strays)]
    page = show(Scan(xyz), segmentation_of(xyz, instance, frame=Frame(0.001, (0, 1, 0))), "moved")
    moved = screen(page)
    for colour in COLOURS[:3]:
        before, after = where(plain, colour), where(moved, colour)
        assert (before & after).sum() > 0.85 * (before | after).sum()
    assert "2 without a position" in page.inner_text("#summary")
    assert page.get_by_role("radio", name="Colour").is_disabled()


def test_names_stay_text(show, room):
    name = "</script><!--<script><img src=x onerror=alert(1)>@DATA@ @VIEWER@ \\ ' \" \u2028 椅"
    stem = "&amp; @THREE@ ${x} 椅" + "<b>" * (os.name != "nt")
    page = show(room[0], replace(room[1], classes=(name, "b")), stem)
    assert seen(page) == [0, 1, 2]
    assert page.text_content("h1") == stem and page.text_content("#objects span") == name
    assert "Three.js Authors" in page.content()


def test_named_objects_show_their_own_ids_and_runners_up(show, room):
    label, probs = np.array([1, -1, -1]), np.float32([[0.2, 0.8], [0.6, 0.4], [0, 0]])
    naming = Naming(label, probs, probs, "model", "0")
    given = dict(ids=np.array([4, 9, 30]), superpoints=None)
    page = show(room[0], replace(room[1], label=label, naming=naming, **given))
    assert page.get_by_role("radio", name="Fine superpoints").is_disabled()
    assert seen(page, COLOURS[[4, 9, 30]]) == [0, 1, 2]
    names = page.locator("#objects span")
    assert names.all_text_contents() == ["table", "no name fits", "not seen"]
    page.get_by_role("radio", name="Classes").check()
    assert seen(page) == [1]
    names.first.click()
    status = page.inner_text("#status")
    assert status.startswith("table #4 ") and status.endswith("runners-up: chair 20%")


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_no_objects(show, room, segmentation_of, count):
    scan = Scan(room[0].xyz[:count], room[0].rgb[:count])
    page = show(scan, segmentation_of(scan.xyz, np.full(count, -1)))
    assert where(screen(page), FLOOR).any() == (count > 0)
    assert page.inner_text("#count") == "No objects"


def test_thousands_of_objects_keep_their_ids(show, room, segmentation_of):
    instance = np.where(room[1].instance < 0, np.arange(len(room[0])) % 1300, 1300)
    page = show(room[0], segmentation_of(room[0].xyz, instance))
    y, x = np.argwhere(where(screen(page), instance_colours(np.array([1300]))[0]))[1500] + 3
    page.click("canvas", position=dict(x=int(x), y=int(y)))
    assert "#1300" in page.inner_text("#status")


def test_a_phone_shows_the_list_and_has_large_sliders(show, room):
    show.page.set_viewport_size(dict(width=360, height=640))
    page = show(room[0], replace(room[1], structure=np.full(len(room[0]), -1)))
    assert seen(page) == [0, 1, 2]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    last = page.locator("#objects button").last.bounding_box()
    assert last["y"] + last["height"] <= 640
    page.get_by_text("Settings").click()
    assert page.get_by_label("Lowest score").bounding_box()["height"] >= 40


def test_a_scan_of_over_two_million_points_is_thinned(show, segmentation_of):
    xyz = np.c_[np.mgrid[0:1500, 0:1400].reshape(2, -1).T / 100, np.zeros(2_100_000)]
    # The second object has the file's last rows.
    instance = np.select([xyz[:, 0] < 2, xyz[:, 0] > 14.3], [0, 1], -1)
    sizes = dict(size=np.ones((2, 3)), centre=np.ones((2, 3)), heading=np.ones(2))
    found = segmentation_of(xyz, instance, storey=np.zeros(2, int), **sizes)
    show.page.set_viewport_size(dict(width=660, height=240))
    page = show(Scan(xyz), found)
    assert page.inner_text("#summary") == "2,100,000 points, thinned to 2,000,000 on this page"
    assert seen(page) == [0, 1]


def test_the_page_of_find_shows_its_one_object(show, tmp_path):
    from msta3d import PromptedInferencer

    scan = generate_room(3)
    click = scan.xyz[scan.fields["semantic"] == 5][0]
    found = PromptedInferencer(device="cpu").find(scan, tmp_path, score_thr=0, click=click)
    (page := show.page).goto(next(tmp_path.glob("*.html")).as_uri())
    assert page.inner_text("#count") == "1 object"
    page.click("#objects button")
    assert seen(page) == [0] and f"{(found.instance == 0).sum():,} points" in status(page)


def test_the_lowest_score_holds_in_every_colouring(show, room):
    page = show(room[0], replace(room[1], score=np.float32([0.9, 0.596, 0.3])))
    page.get_by_role("radio", name="Colour").check()
    tops = where(screen(page), WOOD).sum()
    page.get_by_label("Lowest score").fill("0.6")  # What the second one's row says.
    assert page.inner_text("#count") == "2 of 3 objects"
    assert 0.55 * tops < where(screen(page), WOOD).sum() < 0.8 * tops
    page.get_by_role("radio", name="Fine").check()
    assert seen(page, COLOURS[22:25]) == [0, 1]


def test_boxes_go_with_the_points_that_are_cut_off(show, room, segmentation_of):
    scan, found = room
    xyz = scan.xyz + (found.instance == 0)[:, None] * [0, 0, 1]
    page = show(replace(scan, xyz=xyz), segmentation_of(xyz, found.instance))
    page.get_by_label("Boxes").check()
    page.get_by_label("Height of the cut").fill("0.5")
    image = screen(page)
    assert not where(image, COLOURS[0]).any() and where(image, COLOURS[1]).any()


@in_both
def test_keys_work_wherever_the_focus_is(show, room):
    page, rows = show(*room), show.page.locator("#objects button")
    start = screen(page)
    page.keyboard.press("ArrowLeft")
    assert (screen(page) == start).mean() < 0.95
    rows.nth(1).click()
    small = where(screen(page), COLOURS[1]).sum()
    page.keyboard.press("+")
    assert where(screen(page), COLOURS[1]).sum() > 1.05 * small
    for key in ("Escape", "ArrowDown", "Shift+Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert status(page).startswith("table #2")


def test_the_list_is_ordered_by_any_column(show, room, segmentation_of):
    scan, found = room
    instance = np.where((found.instance == 0) & (scan.xyz[:, 0] > 0.7), 2, found.instance)
    page = show(scan, segmentation_of(scan.xyz, instance, score=np.float32([0.5, 0.9, 0.7])))
    for column, ids in (("Size in m", "210"), ("Size in m", "012"), ("Score", "120")):
        page.get_by_role("button", name=column).click()
        rows = page.locator("#objects button").all_text_contents()
        assert "".join(row.split()[1][1:] for row in rows) == ids


def test_a_double_click_isolates(show, room):
    page = show(*room)
    page.dblclick("canvas", position=middle(where(screen(page), COLOURS[0])))
    assert status(page).startswith("chair #0")
    page.locator("#objects button").last.dblclick()
    assert status(page).startswith("table #2")


def test_a_long_room_fits_the_view(show, segmentation_of):
    xyz = np.c_[np.mgrid[0:2:0.1, 0:30:0.1].reshape(2, -1).T, np.zeros(6000)]
    xyz = xyz @ [[0.88, -0.48, 0], [0.48, 0.88, 0], [0, 0, 1]]  # It runs along the line of sight.
    page = show(Scan(xyz), segmentation_of(xyz, np.zeros(len(xyz), int)))
    pixels = where(screen(page), COLOURS[0])
    assert pixels.any(1).mean() > 0.4 and not pixels[[0, -1]].any()


def test_without_webgl_the_sizes_can_be_read(show, room, browser):
    url = show(*room).url
    with browser.new_page(viewport=SCREEN) as page:
        page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
        page.goto(url)
        page.click("#objects button")
        assert "length 0.96 m" in status(page) and page.get_by_text("no WebGL 2").is_visible()


@pytest.fixture
def rescan(room, segmentation_of):
    """A later scan in another frame: the first top is gone, the second moved, and one is new."""
    scan, found = room
    frame, away = Frame(), np.eye(4)
    away[:3, 3] = (-50, 0, 0)
    tops = [scan.xyz[found.instance == index] for index in range(3)]
    centres = [scan.xyz[found.instance == index].mean(0) for index in range(3)]
    shifts = np.array([(0, 2.3, 0), (0, 1.25, 0), (0, 0, 0), (0, 0, 0)])
    xyz = scan.xyz + shifts[found.instance] + (50, 0, 0)
    tracks = dict(track=np.array([9, 30, 7]), classes=("<b>desk", "bin"))
    after = segmentation_of(xyz, found.instance, score=np.float32([0.9, 0.4, 0.9]), **tracks)
    changes = [
        dict(change="moved", track=30, label=0, before=centres[1], after=centres[1] + shifts[1]),
        dict(change="added", track=9, label=0, after=centres[0] + shifts[0]),
        dict(change="removed", track=4, label=1, before=centres[0]),
    ]
    changes[0].update(shape=tops[1], turn=-np.pi / 2, size=(1, 0.5, 0.1), confidence=0.874)
    changes[2].update(shape=tops[0])
    loose = dict(after=centres[2] + (0, 0, 1), new_shape=tops[2] + (0, 0, 1))
    changes.append(dict(loose, change="added", track=None, label=None))
    gaps = np.r_[
        np.c_[tops[0], -np.ones(len(tops[0]))], np.c_[tops[2] + (0, 0, 1), np.ones(len(tops[2]))]
    ]
    entry = describe_scan(after, "b", frame, away, 1, changes)
    return (
        replace(scan, xyz=xyz),
        after,
        viewer_changes(entry, changes, gaps, np.linalg.inv(away), False),
    )


@in_both
def test_a_change_shows_its_places(show, rescan):
    page = show(*rescan[:2], changes=rescan[2])
    moved, added, removed, loose = (buttons := page.locator("#changes button")).all()
    assert buttons.all_inner_texts() == [
        "<b>desk track 30: moved by 1.25 m, turned -90° · 1.00 \u00d7 0.50 \u00d7 0.10 m · 87%",
        "<b>desk track 9: added",
        "bin track 4: removed",
        "object: added",
    ]
    start, tracks = screen(page), COLOURS[[30, 9, 7]]

    def labels():
        return page.locator("#labels span").all_inner_texts()

    def old_points(image):
        return where(image, WHITE)[60:-60].sum()  # Without the page's own texts.

    removed.click()
    image = screen(page)
    assert old_points(image) > 1000 and labels() == ["bin, removed"] and not seen(page, tracks)
    assert np.allclose(np.median(np.argwhere(where(image, WHITE)), 0), (257, 227), atol=30)
    page.keyboard.press("Escape")
    assert (screen(page) == start).mean() > 0.999 and not labels()

    page.get_by_label("Lowest score").fill("0.6")
    moved.click()
    image = screen(page)
    assert old_points(image) > 1000 and labels() == ["<b>desk, before", "<b>desk, now"]
    assert 100 < where(image, tracks[0]).sum() < 0.1 * image[..., 0].size
    assert "track 30" in page.inner_text("#objects [aria-pressed=true]")
    assert "#" not in page.inner_text("#objects") + status(page)

    added.click()
    assert seen(page, tracks) == [1] and labels() == ["<b>desk, added"]
    assert old_points(screen(page)) < 500

    loose.click()
    assert where(screen(page), NOW).sum() > 1000 and labels() == ["object, added"]
    page.keyboard.press("Escape")
    assert not where(screen(page), BEFORE).any()
    page.get_by_label("Distances").check()
    assert min(where(screen(page), colour).sum() for colour in (BEFORE, NOW)) > 200


def test_a_scan_that_is_not_aligned_says_so(show, room):
    page = show(*room, changes=dict(changes=None, first=False))
    assert page.inner_text("#changed") == "Not aligned with the scan before"
    assert not show(*room).locator("#changes").is_visible()
