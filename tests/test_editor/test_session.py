"""Edits, the journal and saving, without a browser."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from msta3d import InputError, PromptedInferencer, Scan
from msta3d.editor import clicks
from msta3d.editor.finding import result_at, result_of
from msta3d.editor.session import open_session
from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.results import read_result, read_segmentation
from msta3d.structures.frame import Frame
from msta3d.structures.naming import Naming
from msta3d.synthetic.room import generate_room
from msta3d.visualization import viewer


def names(path):
    return {entry["id"]: entry["class"] for entry in json.loads(path.read_text())["objects"]}


def inventory(path):
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return [(row["result"], int(row["id"]), row["name"]) for row in rows]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_each_edit_gives_the_labels_that_it_says(tops, write, act):
    scan, found = tops
    (x, _, z), path = scan.xyz.T, write(*tops)
    corner, strip = (scan.xyz[:, :2] > 3.5).all(1), x < 0.22
    with open_session(path, None) as session:
        act(session, "merge", 1, 0)
        act(session, "paint", 1, points=strip, kind="nothing")
        act(session, "paint", points=corner, kind="object")
        act(session, "rename", 3, name="  floor   mat ")
        act(session, "confirm", 3)
        act(session, "mark", 2, kind="ceiling")
        act(session, "paint", points=(x > 3.2) & (z == 0), kind="wall")
        session.save()
    saved, wall = read_result(path), (x > 3.2) & (z == 0) & ~corner
    merged = np.isin(found.instance, (0, 1)) & ~strip
    assert (saved["instance"] == np.select([merged, corner], [1, 3], -1)).all()
    floor = (z == 0) & ~corner
    assert (
        saved["structure"] == np.select([found.instance == 2, wall, floor], [2, 0, 1], -1)
    ).all()
    assert (saved["confirmed_points"] == ((found.instance == 2) | wall)).all()
    assert saved["confirmed"].tolist() == [False, False, False, True]
    assert names(path.with_suffix(".json")) == {1: "chair", 3: "floor mat"}
    np.testing.assert_allclose(saved["box"][1], [0.25, 0, 0.7, 3.95, 0.95, 0.7])
    np.testing.assert_allclose(saved["size"][3], [0.4, 0.4, 0], atol=1e-9)


def test_a_confirmation_ends_when_the_points_change(tops, write, act):
    with open_session(write(*tops), None) as session:
        act(session, "confirm_all")
        act(session, "rename", 0, name="TABLE")
        answer = act(session, "paint", 1, points=tops[0].xyz[:, 0] > 3.5, kind="nothing")
        with pytest.raises(InputError, match="changes nothing"):
            act(session, "paint", points=tops[1].instance == 0, kind="object")
        result = session.history.draft.result(tops[0])
    told = [(entry["class"], entry["confirmed"]) for entry in answer["objects"]]
    assert told == [("table", True), ("chair", False), ("table", True)]
    assert (result.confirmed_points == (tops[1].instance < 0)).all()


def test_undo_and_redo_outlast_saving_and_reopening(tops, write, act):
    scan, path = tops[0], write(*tops)
    rng, states, position = np.random.default_rng(0), [], 0

    def state(session):
        result = session.history.draft.result(scan)
        parts = result.instance, result.structure, result.ids, result.confirmed_points
        return [part.tolist() for part in parts]

    for turn in range(4):
        with open_session(path, None) as session:
            states = states or [state(session)]
            for move in rng.choice(["paint", "paint", "undo", "undo", "redo"], 12):
                assert state(session) == states[position]
                if move == "paint":
                    near = np.linalg.norm(scan.xyz - rng.choice(scan.xyz), axis=1) < 0.9
                    act(session, move, points=near, kind=rng.choice(["object", "wall", "ceiling"]))
                    states, position = [*states[: position + 1], state(session)], position + 1
                elif 0 <= (wanted := position + (1 if move == "redo" else -1)) < len(states):
                    act(session, move)
                    position = wanted
                else:
                    with pytest.raises(InputError, match=f"nothing to {move}"):
                        act(session, move)
            if turn % 2:
                session.save()
    assert read_segmentation(path).instance.tolist() == states[position][0]


def test_saving_rewrites_every_output_and_no_run_replaces_them(tops, write, act, tmp_path):
    scan, found = tops
    folder = ResultFolder(out := tmp_path / "results")
    changes = dict(changes=[], first=False)

    def run():
        with folder.run(tmp_path):
            for name in ("hall", "room", "yard"):
                np.savez(source := tmp_path / f"{name}.npz", xyz=scan.xyz)
                folder.write(Export(scan, found, source, dict(objects=True, glb=True), changes))

    run()
    before = files(out)
    with open_session(out / "room.npz", None) as session:
        assert not session.save() and files(out) == before
        act(session, "rename", 0, name="=desk")
        act(session, "mark", 1, kind="nothing")
        session.save()
    changed = {name for name, data in files(out).items() if data != before[name]}
    assert changed == {
        "inventory.csv",
        *(f"room.{e}" for e in ("npz", "json", "ply", "html", "glb")),
    }
    assert sorted(files(out / "room_objects")) == ["000_desk.ply", "002_table.ply"]
    assert viewer.read_changes(out / "room.html") == changes
    rows = inventory(out / "inventory.csv")
    assert len(rows) == 8 and rows[3:5] == [("room.npz", 0, "'=desk"), ("room.npz", 2, "table")]
    edited = files(out)
    run()
    assert edited.items() <= files(out).items() and (out / "room_npz.npz").exists()
    assert result_of(tmp_path / "room.npz", out, None) == out / "room.npz"


def test_a_run_does_not_replace_a_result_with_unsaved_steps(tops, write, act):
    with open_session(path := write(*tops), None) as session:
        act(session, "mark", 0, kind="nothing")
    assert write(*tops) != path
    with open_session(path, None) as session:
        session.save()
    assert read_segmentation(path).object_ids.tolist() == [1, 2]


def test_files_that_others_changed_stay(tops, write, act):
    path = write(*tops)
    for file in (theirs := [path.with_suffix(".ply"), path.with_name("inventory.csv")]):
        file.write_bytes(file.read_bytes() + b"mine")
    with open_session(path, None) as session:
        act(session, "mark", 0, kind="nothing")
        assert session.save().endswith(": room.ply")
    assert all(file.read_bytes().endswith(b"mine") for file in theirs)
    assert [row[1] for row in inventory(path.with_name("inventory_room.csv"))] == [1, 2]


def test_a_journal_is_not_replayed_on_another_result(tops, write, act):
    scan, found = tops
    with open_session(path := write(*tops), None) as session:
        act(session, "mark", 0, kind="nothing")
    for file in path.parent.glob("room.*"):
        file.unlink()
    assert write(scan, found[::-1]) == path
    with open_session(path, None) as session:
        act(session, "mark", 1, kind="nothing")
        session.save()
    assert names(path.with_suffix(".json")) == {0: "table", 2: "chair"}


def test_a_save_that_is_killed_half_way_loses_nothing(tops, write, act):
    with open_session(path := write(*tops), None) as session:
        act(session, "mark", 0, kind="nothing")
    path.unlink()  # The old files are moved away before the new ones come.
    path.with_suffix(".json").unlink()
    with open_session(result_at(path), None) as session:
        session.save()
    assert names(path.with_suffix(".json")) == {1: "chair", 2: "table"}


def test_a_step_that_cannot_be_written_is_not_made(tops, write, act, monkeypatch):
    with open_session(write(*tops), None) as session:
        act(session, "confirm", 0)
        monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
        for step in (dict(action="mark", kind="nothing"), dict(action="undo")):
            with pytest.raises(OSError, match="disk full"):
                act(session, step.pop("action"), 1, **step)
        assert [e["confirmed"] for e in session.state(0)["objects"]] == [True, False, False]


def test_what_is_refused(tops, write, act):
    with open_session(path := write(*tops), None) as session:
        with pytest.raises(InputError, match="has it open"), open_session(path, None):
            pass
        act(session, "confirm", 0)
        for message, step in {
            "Another tab": dict(action="undo", version=0),
            "is gone": dict(action="confirm", version=1, chosen=[99]),
            "no action": dict(action="_ids", version=1),
            "printable": dict(action="rename", version=1, chosen=[4], name="a\x1b"),
            "no name": dict(action="rename", version=1, chosen=[4], name="-1"),
            "press 7": dict(action="rename", version=1, chosen=[4], name="Walls"),
            "another scan": dict(action="paint", version=1, points="AAAA", kind="wall"),
        }.items():
            with pytest.raises(InputError, match=message):
                session.act(**step)
    (step,) = path.parent.glob(".msta3d/edits/*/step-*")
    step.write_bytes(b"")
    with pytest.raises(InputError, match="journal is damaged"), open_session(path, None):
        pass


def test_names_tracks_masks_and_ids_stay_with_their_objects(tops, write, act):
    scan, found = tops
    probs, wide = np.float32([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]]), found.instance >= 0
    naming = Naming(found.label, probs, probs, "model", "0", scan="room.npz")
    more = dict(ids=np.array([4, 9, 30]), track=np.array([7, 8, 5]), fields=dict(mass=probs[:, 0]))
    path = write(scan, replace(found, naming=naming, masks=csr_matrix([wide] * 3), **more))
    with open_session(path, None) as session:
        act(session, "mark", 4, kind="nothing")
        act(
            session,
            "paint",
            points=(piece := (found.instance == 1) & (scan.xyz[:, 0] > 3.5)),
            kind="object",
        )
        session.save()
    saved = read_segmentation(path)
    assert saved.object_ids.tolist() == [9, 30, 31] and saved.track.tolist() == [8, 5, -1]
    assert (saved.masks.toarray() == [(found.instance == 1) & ~piece, wide, piece]).all()
    assert (saved.naming.vectors == [probs[1], probs[2], [0, 0]]).all()
    assert (saved.fields["mass"] == [*probs[1:, 0], 0]).all() and saved.class_name(2) == "object"


def test_faces_with_labels_of_their_own_follow(segmentation_of, write, act):
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    xyz = np.concatenate([square + np.array((2 * k, 0, 0)) for k in range(3)])
    scan = Scan(
        xyz, faces=np.concatenate([np.add([[0, 1, 2], [0, 2, 3]], 4 * k) for k in range(3)])
    )
    found = segmentation_of(
        xyz, np.repeat([0, 1, -1], 4), face_instance=np.int32([0, 0, 1, -1, 1, -1])
    )
    with open_session(path := write(scan, found), None) as session:
        act(session, "merge", 0, 1)
        act(session, "paint", points=np.arange(12) >= 10, kind="floor")
        session.save()
    saved = read_result(path)
    assert saved["face_instance"].tolist() == [0, 0, 0, -1, 0, -1]
    assert saved["face_structure"].tolist() == [-1] * 5 + [1]


def test_on_a_thinned_page_an_edit_reaches_every_point(tops, write, act, monkeypatch):
    scan, found = tops
    xyz = np.r_[1000 * scan.xyz + 5e9, [[np.nan] * 3]]  # In millimetres, on a map.
    labels = {name: np.append(getattr(found, name), -1) for name in ("instance", "structure")}
    box = 1000 * found.box + 5e9
    path = write(Scan(xyz), replace(found, box=box, frame=Frame(0.001), **labels))
    monkeypatch.setattr(viewer, "MAX_POINTS", 1000)
    with open_session(path, None) as session:
        assert 500 < len(session.view.rows) <= 1000
        act(session, "paint", 0, points=labels["instance"] == 1, kind="object")
        session.save()
    assert (read_result(path)["instance"] == np.array([0, 0, 2, -1])[labels["instance"]]).all()


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "surroundings"])
def test_clicks_make_grow_and_trim(whole, write, act, segmentation_of, monkeypatch):
    room, inferencer = generate_room(3), PromptedInferencer(device="cpu")
    truth = room.fields["instance"] == room.fields["instance"][room.fields["semantic"] == 4][0]
    top = np.flatnonzero(truth & (room.xyz[:, 2] > 0.4))
    bed = top[np.linalg.norm(room.xyz[top] - room.xyz[top].mean(0), axis=1).argmin()]
    far = np.repeat(np.arange(1 if whole else 2), len(room))  # A second room, 30 m away.
    scan = Scan(
        np.resize(room.xyz, (len(far), 3)) + 30 * far[:, None] * [1, 0, 0],
        np.resize(room.rgb, (len(far), 3)),
    )
    monkeypatch.setattr(clicks, "WHOLE", len(room))
    path = write(scan, segmentation_of(scan.xyz, np.full(len(scan), -1), frame=Frame()))
    with open_session(path, inferencer) as session:

        def mask():
            return session.history.draft.result(scan).instance == 0

        act(session, "new", point=bed)
        made = mask()
        assert made[: len(room)][truth].sum() > 0.6 * (
            made.sum() + (truth & ~made[: len(room)]).sum()
        )
        gaps = np.where(made, np.inf, np.linalg.norm(scan.xyz - scan.xyz[bed], axis=1))
        act(session, "grow", 0, point=gaps.argmin())
        grown = mask()
        assert grown[gaps.argmin()] and (grown >= made).all() and grown.sum() > made.sum() + 1
        act(session, "trim", 0, point=(end := np.where(made, scan.xyz[:, 0], np.inf).argmin()))
        assert not mask()[end] and (mask() <= grown).all() and mask().sum() < grown.sum() - 1
        assert not mask()[far > 0].any()


def test_a_new_object_splits_a_merged_one_and_leaves_no_crumb(write, act, segmentation_of):
    room = generate_room(3)
    ids, semantic = room.fields["instance"], room.fields["semantic"]
    bed, chair = (ids == ids[semantic == kind][0] for kind in (4, 5))
    top = np.flatnonzero(bed & (room.xyz[:, 2] > 0.4))
    point = top[np.linalg.norm(room.xyz[top] - room.xyz[top].mean(0), axis=1).argmin()]
    path = write(room, segmentation_of(room.xyz, (bed | chair) - 1, frame=Frame()))
    with open_session(path, PromptedInferencer(device="cpu")) as session:
        act(session, "new", point=point)
        instance = session.history.draft.result(room).instance
        assert (instance[chair] == 0).all() and (instance[bed] == 1).mean() > 0.6
        act(session, "undo")
        nearly_all = (bed | chair) & (np.arange(len(room)) % 20 > 0)
        session._clicks.new = lambda *_: (nearly_all, "object")
        act(session, "new", point=point)
        assert (session.history.draft.result(room).instance == (bed | chair) - 1).all()


def test_a_released_journal_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/edited-v1", tmp_path, dirs_exist_ok=True)
    with open_session(path := tmp_path / "results/room.npz", None) as session:
        assert session.act("redo", 0)["told"] == "Redo: mark #0 as wall"
        session.save()
    saved = read_segmentation(path)
    assert [saved.class_name(0), *saved.confirmed, *saved.object_ids] == ["stool", True, 1]
    assert saved.structure.tolist() == [0] * 4 + [-1] * 4 + [1] * 4
