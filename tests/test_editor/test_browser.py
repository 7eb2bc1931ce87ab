"""`msta3d edit` as a user meets it: the command, its server and a real browser."""

import csv
import http.client
import signal
import subprocess
import sys
from contextlib import contextmanager
from threading import Thread
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner

from fixtures.browser import in_both, middle, screen, watch, where
from msta3d.cli.main import main
from msta3d.editor.server import Server
from msta3d.editor.session import open_session
from msta3d.fileio.results import read_result, read_segmentation
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours

COLOURS = instance_colours(np.arange(8))
SCREEN = dict(width=1000, height=460)


@contextmanager
def running(server, run=Server.run):
    (thread := Thread(target=run, args=[server])).start()
    try:
        yield
    finally:
        server.uvicorn.should_exit = True
        thread.join()


@contextmanager
def serving(path):
    with open_session(path, None) as session, running(server := Server(session)):
        yield server, session


@contextmanager
def tab(browser, address):
    """Open the editor. It may cause no error, and no request to another place."""
    with browser.new_page(viewport=SCREEN) as page:
        faults = watch(page, address.partition("?")[0])
        page.goto(address)
        page.wait_for_selector("#tools[aria-busy=false]")
        yield page
        assert not faults


def done(page):
    """Wait for the server's answers, and return what the page says of the last."""
    page.wait_for_selector("#tools[aria-busy=false]")
    return page.inner_text("#told")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return done(page)


def click(page, place, **options):
    page.click("#view", position=place, **options)
    return done(page)


def drag(page, *places):
    left = page.locator("#view").bounding_box()["x"]
    for index, place in enumerate(places):
        page.mouse.move(left + place["x"], place["y"])
        if not index:
            page.mouse.down()
    page.mouse.up()
    return done(page)


def beside(place, right, down):
    return dict(x=place["x"] + right, y=place["y"] + down)


def listed(page):
    return [row.split()[:2] for row in page.locator("#objects button").all_text_contents()]


def test_every_kind_of_edit_outlasts_a_killed_server(browser, tops, write, monkeypatch, request):
    scan, found = tops
    path = write(*tops)
    command = [sys.executable, "-m", "msta3d", "edit", path, "--no-browser", "--device", "cpu"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    request.addfinalizer(process.kill)
    assert process.stdout.readline().startswith("Editing")
    with tab(browser, process.stdout.readline().strip()) as page:
        image = screen(page)
        first, second, third = (middle(where(image, colour)) for colour in COLOURS[:3])
        floor = middle(where(image, STRUCTURE_COLOURS["floor"]))

        click(page, first)
        assert press(page, "Delete", "n") == "Delete #0"
        assert click(page, first) == "New object"
        assert (click(page, second), press(page, "t")) == ("Grow #3", "Grow #3")
        assert click(page, second) == "Trim #3"

        press(page, "Escape", "l")  # The lasso also takes the floor behind, unless that is hidden.
        page.get_by_label("floor", exact=True).uncheck()
        around = [beside(second, *step) for step in ((-55, -45), (55, -45), (55, 45), (-55, 45))]
        assert drag(page, *around) == "Paint a new object"
        page.get_by_label("floor", exact=True).check()
        press(page, "v")
        click(page, third, modifiers=["Shift"])
        assert press(page, "m", "r") == "Merge #4, #2"
        page.keyboard.type("<b>shelf")
        assert press(page, "Enter", "c") == "Confirm #4"

        press(page, "Escape", "b", "3")
        assert drag(page, beside(floor, -15, 0), beside(floor, 15, 0)) == "Paint wall"
        assert where(screen(page), STRUCTURE_COLOURS["wall"]).sum() > 500
        page.locator("#objects button").first.click()
        assert press(page, "9", "Control+z") == "Undo: mark #3 as ceiling"
        assert press(page, "Control+y") == "Redo: mark #3 as ceiling"
    process.kill()
    process.wait()
    assert (read_result(path)["instance"] == found.instance).all()  # Nothing was saved.

    def one_look(server):
        with running(server), tab(browser, server.invitation) as again:
            assert listed(again) == [["<b>shelf", "#4"]]

    monkeypatch.setattr(Server, "run", one_look)
    opened = CliRunner().invoke(main, list(map(str, command[3:])), catch_exceptions=False)
    assert opened.exit_code == 0 and opened.stdout.startswith("Saved")

    saved = read_result(path)
    assert (saved["instance"] == np.where(found.instance > 0, 4, -1)).all()
    assert saved["confirmed"][4]
    assert (saved["structure"][found.instance == 0] == 2).mean() > 0.9
    wall = scan.xyz[saved["structure"] == 0]
    assert len(wall) > 30 and not wall[:, 2].any() and np.ptp(wall, axis=0).max() < 1.5
    (row,) = csv.DictReader(path.with_name("inventory.csv").read_text("utf-8-sig").splitlines())
    assert (row["id"], row["name"], row["points"]) == ("4", "<b>shelf", "800")


@in_both
def test_the_keyboard_alone_edits_and_a_second_tab_follows(browser, tops, write):
    scan, found = tops
    with (
        serving(path := write(*tops)) as (server, _),
        tab(browser, server.address) as other,
        tab(browser, server.address) as page,
    ):
        page.locator("#objects button").first.focus()
        assert press(page, "Enter", "ArrowDown", "Delete") == "Delete #1"
        # The cursor starts in the middle, over the floor.
        assert press(page, "Escape", "b", "Space") == "Paint a new object"
        corners = "Space", *"dd", "Space", *"ss", "Space", *"aa", "Space", "Enter"
        assert press(page, "l", *corners) == "Paint #3"
        assert press(page, "Shift+C", "Control+s").startswith("Saved")
        expected = [["chair", "#0"], ["table", "#2"], ["object", "#3"]]
        page.reload()
        done(page)
        assert listed(page) == expected and where(screen(page), COLOURS[3]).sum() > 900

        other.bring_to_front()
        other.get_by_text("3 objects, 3 confirmed").wait_for()
        assert listed(other) == expected and not where(screen(other), COLOURS[1]).any()
        assert press(other, "Control+z") == "Undo: confirm all"
    saved = read_segmentation(path)
    assert saved.confirmed.all() and not scan.xyz[saved.instance == 2, 2].any()
    assert (saved.instance[found.instance == 1] == -1).all()


def test_confirm_all_waits_until_no_object_is_hidden(browser, tops, write):
    with serving(write(*tops)) as (server, session), tab(browser, server.address) as page:
        page.locator("#score").press("End")
        page.get_by_role("button", name="Confirm all").click()
        page.get_by_text("Lowest score hides some objects").wait_for()
        assert not session.history.steps


def test_a_brush_stays_on_the_surface_in_front(browser, tops, write):
    with serving(write(*tops)) as (server, session), tab(browser, server.address) as page:
        press(page, "b")
        drag(page, middle(where(screen(page), COLOURS[2])))
        painted = session.history.draft.result(tops[0]).instance == 3
    assert painted.sum() > 20 and (tops[1].instance[painted] == 2).all()


def test_only_the_page_with_the_token_is_answered(tops, write):
    with serving(write(*tops)) as (server, session):
        address = urlsplit(server.address)
        home, token = f"http://{address.netloc}", address.query

        def status(target, body=None, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            connection.request("POST" if body else "GET", target, body, headers)
            return connection.getresponse().status

        step = '{"action": "confirm_all", "version": 0}'
        refused = [
            status("/"),
            status("/?token=%C3%A9"),
            status(f"/?{token}", Host="example.test"),
            status(f"/?{token}", Host=f"example.test:{address.port}"),
            status(f"/?{token}", Origin="http://example.test"),
            status("/act", step, Origin=home),
            status(f"/act?{token}", step),
            status(f"/act?{token}", step, Origin="null"),
            status(f"/act?{token}", step, Origin="http://127.0.0.1:1"),
        ]
        assert set(refused) == {403} and not session.history.steps
        assert {status(f"{path}?{token}") for path in ("/room.npz", "/../room.npz")} == {404}
        assert [status(f"/act?{token}", body, Origin=home) for body in ("[", step)] == [400, 200]
        assert address.hostname == "127.0.0.1" and session.history.steps
        invitation = f"/?{urlsplit(server.invitation).query}"
        assert [status(invitation), status(invitation)] == [303, 403]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=str)
def test_a_scan_is_segmented_once_and_ctrl_c_saves(stop, tops, tmp_path, monkeypatch):
    def edit_and_interrupt(server):
        if not server._session.history.steps:
            server._session.act("confirm_all", 0)
        signal.raise_signal(stop)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Server, "run", edit_and_interrupt)
    np.save("room.npy", tops[0].xyz)
    words = ["edit", "room.npy", "--no-browser"]
    first = CliRunner().invoke(main, [*words, "--unit", "m", "--up", "z"], catch_exceptions=False)
    assert "Segmenting" in first.stdout and "Saved results/room.npz" in first.stdout
    assert read_result("results/room.npz")["confirmed_points"].any()
    assert CliRunner().invoke(main, words).stdout.startswith("Editing results/room.npz")
    for more, message in (("--unit=cm", "keeps its unit"), ("--scan=a.ply", "goes with a result")):
        assert message in CliRunner().invoke(main, [*words, more]).stderr
