"""The page in a real headless browser. Every check of the scene reads the pixels on the screen."""

import io
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt

from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.structures.frame import Frame
from msta3d.structures.naming import Naming
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan
from msta3d.visualization import viewer

FLOOR, CEILING, WOOD = (0, 160, 160), (250, 250, 0), (200, 120, 40)
COLOURS = instance_colours(np.arange(40))


@pytest.fixture(scope="module")
def page_and_faults():
    names = [os.environ.get("MSTA3D_BROWSER"), "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not program:
        pytest.skip("needs Chromium or Chrome on PATH, or its path in MSTA3D_BROWSER")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Playwright turns off the browser's own background traffic. SwiftShader needs no GPU.
        browser = playwright.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader", "--disable-quic"]
        )
        page, faults = browser.new_page(viewport=dict(width=760, height=480), offline=True), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.endswith("/page.html") or faults.append(r.url))
        yield page, faults
        browser.close()


@pytest.fixture
def show(page_and_faults, tmp_path):
    """Returns a function that opens a result. No test may cause an error or a request."""
    page, faults = page_and_faults

    def open_page(scan, found, stem="room", changes=None):
        path = ResultFolder(tmp_path).write(Export(scan, found, changes=changes), stem)[3]
        page.goto(path.replace(tmp_path / "page.html").as_uri())
        return page

    faults.clear()
    yield open_page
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


def screen(page):
    canvas = page.wait_for_selector("canvas[aria-busy=false]")
    image = Image.open(io.BytesIO(page.screenshot(clip=canvas.bounding_box())))
    return np.array(image.convert("RGB"), float)[3:-3, 3:-3]  # Without the focus ring.


def where(image, colour):
    """Which pixels have this colour, in full light or in shade."""
    light = image @ colour / np.dot(colour, np.array(colour, float))
    return (light > 0.6) & (np.abs(image - light[..., None] * colour).max(2) < 3)


def seen(page, colours=COLOURS[:3]):
    image = screen(page)
    return [index for index, colour in enumerate(colours) if where(image, colour).sum() > 100]


def test_a_click_isolates_an_object(show, room):
    page = show(*room)
    image, entries = screen(page), page.locator("#objects button")
    assert seen(page) == [0, 1, 2]
    assert entries.nth(2).text_content().split() == ["table", "#2", "0.30"]

    entries.nth(1).click()
    assert seen(page) == [1] and "chair #1 · 169 points" in page.inner_text("#status")
    page.get_by_text("Show all", exact=True).click()
    assert (screen(page) == image).all()

    y, x = np.median(np.argwhere(where(image, COLOURS[2])), 0)
    page.click("canvas", position=dict(x=x, y=y))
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

    page.get_by_label("Boxes").focus()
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
    naming = Naming(label, probs, probs, probs[:, 0], "model", "0")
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


def test_a_thinned_page_says_so_and_fits_a_phone(show, room, monkeypatch, request):
    monkeypatch.setattr(viewer, "MAX_POINTS", 3000)
    page = show(*room)
    assert page.inner_text("#summary") == "5,507 points, thinned to 3,000 on this page"
    size = page.viewport_size
    request.addfinalizer(lambda: page.set_viewport_size(size))
    page.set_viewport_size(dict(width=320, height=520))
    page.get_by_text("Reset view").click()
    assert seen(page) == [0, 1, 2]
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_changes_since_the_last_scan_are_listed(show, room):
    scan, found = room
    changes = [
        {"change": "moved", "track": 30, "id": 1, "class": "<b>desk", "metres": 1.25},
        {"change": "removed", "track": 4, "id": None, "class": "bin", "here": [1, 1, 0]},
    ]
    tracked = replace(found, track=np.array([2, 30, 0]))
    page = show(scan, tracked, changes=dict(changes=changes, first=False))
    lines = ["<b>desk, track 30: moved by 1.25 m", "bin, track 4: removed"]
    assert page.locator("#changes button").all_inner_texts() == lines
    page.locator("#changes button").first.click()
    assert "#1, track 30" in page.locator("#objects [aria-pressed=true]").inner_text()
    page.locator("#changes button").last.click()
    assert not page.locator("#objects [aria-pressed=true]").count()
    page = show(scan, tracked, changes=dict(changes=None, first=False))
    assert page.inner_text("#changed") == "Not aligned with the scan before"
    assert not show(scan, found).locator("#changes").is_visible()
