"""`find` and `track` with the shipped weights, from Python and from the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from msta3d import MSTA3DInferencer, ObjectNamer, PromptedInferencer
from msta3d.cli.main import main
from msta3d.fileio.checkpoint import description, read_checkpoint, shipped_weights
from msta3d.fileio.results import read_result
from msta3d.structures.errors import InputError
from msta3d.structures.frame import move
from msta3d.structures.scan import Scan
from msta3d.synthetic.core.shapes import turn
from msta3d.synthetic.room import generate_room


@pytest.fixture(scope="module")
def finder():
    return PromptedInferencer(device="cpu")


@pytest.fixture(scope="module")
def scan():
    return generate_room(3)


@pytest.fixture(scope="module")
def room(finder, scan):
    return finder.encode(scan)


@pytest.fixture(scope="module")
def chairs(finder, scan, room):
    """The true masks of the chairs that the model finds without a prompt, the best first."""
    found, ids = finder.find(room).instance, scan.fields["instance"]
    masks = [ids == number for number in np.unique(ids[scan.fields["semantic"] == 5])]
    ious = [max(iou(found == k, mask) for k in range(found.max() + 1)) for mask in masks]
    return [masks[k] for k in np.argsort(ious)[::-1] if ious[k] > 0.7]


@pytest.fixture
def run(tmp_path, monkeypatch, scan):
    monkeypatch.chdir(tmp_path)
    np.save("room.npy", np.c_[scan.xyz, scan.rgb])

    def run(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--out", "out"])
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result

    return run


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def box_of(xyz):
    return np.r_[xyz.max(0) + 0.02, xyz.min(0) - 0.02]


def test_the_shipped_weights_hold_the_starter_and_stay_small():
    starter, prompted = map(read_checkpoint, ("starter", "prompted"))
    assert all(v.equal(prompted["state_dict"][name]) for name, v in starter["state_dict"].items())
    first, second = (description(c)["config"]["model"] for c in (starter, prompted))
    assert first["post_processor"] == second["post_processor"]
    assert sum(path.stat().st_size for path in shipped_weights("").parent.iterdir()) < 30e6


def test_without_a_prompt_it_is_the_starter_in_one_pass(finder, scan, room):
    starter = MSTA3DInferencer(device="cpu")
    starter.model.decoder.seeder.ratio = finder.model.decoder.seeder.ratio
    (expected,), (found,) = starter(scan, passes=1)["predictions"], finder(scan)["predictions"]
    assert len(expected) > 5 and (expected.structure == 1).any()
    for name in ("instance", "label", "structure"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    asked = finder.find(room)  # Its objects are a prompt's, and no object has a structure.
    free = (asked.instance < 0) & (expected.instance < 0)
    np.testing.assert_array_equal(asked.structure[free], expected.structure[free])


def test_a_click_a_box_and_a_mask_each_pick_their_own_chair(
    finder, scan, room, chairs, monkeypatch
):
    monkeypatch.setattr(finder.model.backbone, "forward", None)  # The scan is encoded already.
    monkeypatch.setattr(finder.model.text_encoder, "_load", None)
    for mask in chairs[:2]:
        xyz = scan.xyz[mask]
        for prompt in (dict(click=xyz[0]), dict(box=box_of(xyz)), dict(mask=mask)):
            found = finder.find(room, **prompt)
            assert len(found) == 1 and iou(found.instance == 0, mask) > 0.5


def test_prompts_are_in_the_files_own_frame_and_unit(finder, scan, chairs):
    xyz = 1000 * scan.xyz[:, [1, 2, 0]] + (4e8, 2e5, -3e7)
    room = finder.encode(Scan(xyz, scan.rgb), unit="mm", up="y")
    for prompt in (dict(click=xyz[chairs[0]][0]), dict(box=box_of(xyz[chairs[0]]))):
        assert iou(finder.find(room, **prompt).instance == 0, chairs[0]) > 0.5


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (dict(text=" .? "), "holds no words"),
        (dict(text="a " * 9000), "over the limit of 5,000"),
        (dict(text="of the and"), "names no thing"),
        (dict(text="椅子"), "reads only English"),
        (dict(names=" , "), "there is no name"),
        (dict(click=(0, 0, 40)), r"the click is 3\d.* m from the nearest point.* spans"),
        (dict(click=(0, np.nan, 0)), "3 finite numbers"),
        (dict(box=(0, 0, 20, 1, 1, 21)), "the box holds no point"),
        (dict(box=(0, 0, 0, 1, 0, 1)), "no volume"),
        (dict(mask=[True]), "a bool for each"),
        (dict(text="bed", click=(0, 0, 0)), "give one prompt"),
        (dict(click=(0, 0, 0), score_thr=2), "a score from 0 to 1"),
    ],
)
def test_bad_prompts_name_their_cause(finder, room, prompt, message):
    with pytest.raises(InputError, match=message):
        finder.find(room, **prompt)


def test_known_names_and_sentences_need_no_download(finder, scan, room, monkeypatch):
    monkeypatch.setattr(finder.model.text_encoder, "_load", None)
    monkeypatch.setattr("msta3d.apis.prompted_inferencer.ObjectNamer", None)
    found = finder.find(room, names="toilet, Chairs")
    assert len(found) > 1 and set(found.label) == {1} and found.classes == ("toilet", "Chairs")
    assert (scan.fields["semantic"][found.instance >= 0] == 5).mean() > 0.7
    assert not len(finder.find(room, text="the bathtub"))
    named, described = finder.find(room, names="bed"), finder.find(room, text="the bed")
    assert iou(described.instance == 0, scan.fields["semantic"] == 4) > 0.5
    assert (named.instance == described.instance).all() and named.score == pytest.approx(
        described.score
    )
    bed = scan.xyz[described.instance == 0].mean(0)
    picks = [
        finder.find(room, text=f"a chair. it is {way} the bed.")
        for way in ("closest to", "far from")
    ]
    near, far = (np.linalg.norm(pick.centre[0] - bed) for pick in picks)
    assert near + 0.5 < far


def test_other_names_are_told_by_pictures_once(finder, scan, encoders, text_cache, monkeypatch):
    namer, calls = ObjectNamer(encoders["siglip"], views=1, device="cpu"), []
    picture = namer.picture
    monkeypatch.setattr(namer, "picture", lambda *args: calls.append(args) or picture(*args))
    monkeypatch.setitem(vars(finder), "namer", namer)
    room = finder.encode(scan)
    assert finder.find(room, names="kiln", score_thr=0).score.min() > 0
    assert len(finder.find(room, text="the kiln by the bed", score_thr=0)) == len(calls) == 1


@pytest.mark.pretrained
def test_the_trained_head_answers_names_and_sentences_too(finder, scan, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr(finder.head, "by_names", False)
    found = finder.find(room := finder.encode(scan), names="giraffe, chair", score_thr=0.45)
    assert len(found) > 1 and set(found.label) == {1} and found.classes == ("giraffe", "chair")
    assert (scan.fields["semantic"][found.instance >= 0] == 5).mean() > 0.7
    assert not len(finder.find(room, text="the elephant", score_thr=0.4))
    bed = finder.find(room, text="the bed").instance == 0
    assert iou(bed, scan.fields["semantic"] == 4) > 0.5


def test_find_writes_what_segment_writes_and_takes_an_example(run, scan, chairs):
    assert "1 object; open" in run("find", "room.npy", "--click", *scan.xyz[chairs[0]][0]).output
    assert {p.name for p in Path("out").glob("room*")} == {
        f"room.{e}" for e in ("npz", "json", "ply", "html")
    }
    np.save("turned.npy", np.c_[turn(scan.xyz, 1), scan.rgb])
    assert not run("find", "turned.npy", "--like", "out/room.npz", 0).exit_code
    assert (
        scan.fields["semantic"][read_result("out/turned.npz")["instance"] == 0] == 5
    ).mean() > 0.7
    assert (
        "no object with the id 1" in run("find", "turned.npy", "--like", "out/room.npz", 1).output
    )
    Path("room.npy").rename("elsewhere.npy")
    like = "find", "turned.npy", "--like", "out/room.npz", 0
    assert "name it with --like-scan" in run(*like).output
    assert "is not the scan of" in run(*like, "--like-scan", "turned.npy").output


def test_no_command_replaces_anothers_result_or_its_own_example(run, scan, chairs):
    run("segment", "room.npy")
    segmented = Path("out/room.npz").read_bytes()
    for _ in range(2):
        assert "room_found.html" in run("find", "room.npy", "--like", "out/room.npz", 0).output
    found = Path("out/room_found.npz").read_bytes()
    assert not run("find", "room.npy", "--like", "out/room_found.npz", 0).exit_code
    assert [Path(f"out/room{s}.npz").read_bytes() for s in ("", "_found")] == [segmented, found]


def test_walls_floors_and_whole_rooms_match_nothing(finder, scan, room):
    assert not len(finder.find(room, box=box_of(scan.xyz)))
    bare = scan.xyz[scan.fields["semantic"] == 2][:10]
    # A click always gets an answer, whose score says how far the model bears it out.
    assert sum(len(finder.find(room, click=point, score_thr=0.3)) for point in bare) <= 1
    with pytest.raises(InputError, match="nothing to follow"):
        next(finder.track([room, room], box=box_of(scan.xyz)))


def test_no_mask_holds_what_the_starter_takes_for_background(finder, room):
    seeds = finder.model.decoder(room.scan.pooled)[-1].seeds
    background = seeds.cls_logits[0].softmax(1)[:, -1] > finder.head.post_processor.background_thr
    found = finder.find(room)
    assert background.any() and not background[found.superpoints[found.instance >= 0, 0]].any()


def test_track_reports_a_move_and_a_removal_across_frames(run, scan, chairs):
    moved, removed = chairs[:2]
    floor, others = (
        scan.xyz[(scan.fields["semantic"] == 2) == flag][::20] for flag in (True, False)
    )
    spot = floor[np.linalg.norm(floor[:, None, :2] - others[:, :2], axis=2).min(1).argmax()]
    shift = (spot - scan.xyz[moved].mean(0)) * (1, 1, 0)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~removed))[: int(0.9 * len(scan))]
    xyz = (scan.xyz + moved[:, None] * shift)[rows]
    Path("scans").mkdir()
    Path("room.npy").rename("scans/day9.npy")
    np.save("scans/day10.npy", np.c_[turn(xyz, 2) + 5, scan.rgb[rows]])
    output = run("track", "scans").output
    first, second = json.loads(Path("out/changes.json").read_text())["scans"]
    assert (first["result"], first["changes"], second["aligned"]) == ("day9.npz", [], True)
    assert np.abs(move(turn(xyz, 2) + 5, np.array(second["transform"])) - xyz).max() < 0.03
    before, after = (read_result(f"out/day{day}.npz") for day in (9, 10))
    tracks = [
        before["track"][np.bincount(before["instance"][m] + 1).argmax() - 1] for m in chairs[:2]
    ]
    changes = {change["change"]: change for change in second["changes"]}
    assert (
        len(second["changes"]) == 2
        and [changes[k]["track"] for k in ("moved", "removed")] == tracks
    )
    assert changes["moved"]["metres"] == pytest.approx(np.linalg.norm(shift), abs=0.1)
    assert iou(after["instance"] == changes["moved"]["id"], moved[rows]) > 0.5
    assert f"track {tracks[1]}: removed" in output


def test_another_room_is_reported_as_not_aligned(finder, room):
    with pytest.warns(UserWarning, match="could not be aligned.*another room"):
        (first, _), (second, entry) = finder.track([room, generate_room(4)])
    assert not entry["aligned"] and entry["changes"] is None
    assert len(second) and not set(first.track) & set(second.track)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("track room.npy", "two or more scans"),
        ("track room.npy ./room.npy", "given twice"),
        ("track room.npy missing.ply", "missing.ply: no such file"),
        ("find room.npy", "give one of --names"),
        ("find room.npy --text bed --names bed", "give one prompt"),
        (
            "find room.npy --text bed --checkpoint starter",
            "starter: this checkpoint has no prompt heads",
        ),
    ],
)
def test_bad_commands_name_their_cause_and_write_nothing(run, line, message):
    result = run(*line.split())
    assert result.exit_code == 1 and message in result.output and not Path("out").exists()


def test_a_users_own_changes_file_is_not_replaced(finder, room, tmp_path):
    (tmp_path / "changes.json").write_text("mine")
    with pytest.warns(UserWarning, match="the report is .*changes_scan.json"):
        list(finder.track([room, room], tmp_path))
    assert (tmp_path / "changes.json").read_text() == "mine"
    assert len(json.loads((tmp_path / "changes_scan.json").read_text())["scans"]) == 2


def test_an_object_that_comes_back_has_its_old_track(finder, scan, room, chairs):
    without = Scan(scan.xyz[~chairs[0]], scan.rgb[~chairs[0]])
    _, (gone,), (back,) = (entry["changes"] for _, entry in finder.track([room, without, room]))
    assert (gone["change"], back["change"]) == ("removed", "added") and gone["track"] == back[
        "track"
    ] is not None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_scan_of_a_few_points_shows_no_change(finder, scan, room):
    _, (_, entry) = finder.track([room, Scan(scan.xyz[:300], scan.rgb[:300])])
    assert not entry["changes"]
