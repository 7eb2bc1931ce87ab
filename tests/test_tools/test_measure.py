import gzip
import json
import shutil

import numpy as np
import pytest
import torch

import measure as script
from measures import compare, empty_room, superpoints
from measures.mask_scores import TAKEN
from msta3d.preparation.sources.generated_shapes import generate_shapes
from msta3d.preparation.sources.generated_views import generate_views
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room


@pytest.fixture
def measure(capsys, monkeypatch, tmp_path):
    """Returns a function that runs the script, and gives its tables' rows by their first cells."""

    def run(*arguments, key=1):
        capsys.readouterr()
        script.main(list(map(str, arguments)))
        rows, header = {}, None
        for line in capsys.readouterr().out.splitlines():
            cells = [cell.strip() for cell in line.split("|")[1:-1]]
            if not cells or not header:
                header = cells
            elif cells[0].strip("-"):
                rows.setdefault(" ".join(cells[:key]), dict(zip(header, cells, strict=True)))
        return rows

    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)


def save(scan, data):
    (data / "scannet_sampled").mkdir()
    path = data / "scannet_sampled/scene0000_00.npz"
    np.savez(path, xyz=scan.xyz, rgb=scan.rgb, **scan.fields)
    return path


@pytest.fixture
def balls(tmp_path):
    """A file of 6,000 points of floor, and three balls of 400 above it: two chairs and a table."""
    rng, sizes = np.random.default_rng(0), [6000, 400, 400, 400]
    around = rng.normal(size=(1200, 3))
    around *= 0.15 / np.linalg.norm(around, axis=1, keepdims=True)
    centres = np.repeat([[1, 1, 0.6], [2, 1, 0.6], [1.5, 2, 0.6]], 400, 0)
    xyz = np.r_[rng.random((6000, 3)) * (3, 3, 0.002), centres + around]
    fields = dict(semantic=np.repeat([2, 5, 5, 7], sizes), instance=np.repeat([1, 2, 3, 4], sizes))
    rgb = np.repeat(rng.integers(0, 256, (4, 3), np.uint8), sizes, 0)
    return save(Scan(xyz, rgb, fields=fields), tmp_path)


@pytest.fixture
def row_of_objects():
    """200 points each of a floor and two chairs."""
    fields = dict(semantic=np.repeat([2, 5, 5], 200), instance=np.repeat([1, 2, 3], 200))
    return Scan(np.zeros((600, 3)), fields=fields)


def test_a_superpoint_across_two_objects_goes_to_the_commoner(row_of_objects):
    ious = superpoints.ceiling(row_of_objects, np.repeat([0, 1, 2], [200, 250, 150]))
    assert ious.tolist() == [200 / 250, 150 / 200]


def test_masks(measure, balls, tmp_path):
    np.save(bare := tmp_path / "bare.npy", np.load(balls)["xyz"])
    checks = "--checks", "turned", "text", "sizes", "floor", "seconds", "baseline", "--passes", 1
    rows = measure("masks", balls, "--unlabelled", bare, "--pictures", "drawn", *checks)
    clusters = rows["planes and clusters (0.04, 0.08, 0.08)"]
    assert (clusters["All objects, AP"], clusters[TAKEN]) == ("1.000", "0.000")
    assert float(rows[TAKEN]["All"]) < 0.1
    assert (rows["Scans"]["All"], rows["Under 0.6 m"]["Objects"]) == ("1", "3")
    assert rows[f"{tmp_path.name}/bare.npy"]["Points"] == "7,200" and {"turned", "text"} < {*rows}
    assert "In feet, against metres" in rows
    assert {f.name for f in (tmp_path / "drawn").iterdir()} == {"1_scene0000_00.png", "2_bare.png"}


def test_the_empty_room_is_scored_by_the_true_classes():
    semantic = np.array([1, 2, 22, 1, 5, 5, 40, 8, 9, 0, 38])
    counts = empty_room.kept_points(semantic, np.array([1, 1, 1, 0, 1, 0, 0, 1, 0, 1, 1], bool))
    assert list(empty_room.shares([counts]).values()) == [3 / 4, 1 / 3, 1 / 2]


def test_empty_room(measure, balls):
    row = measure("empty-room", balls, "--passes", 1)["--empty-room"]
    assert float(row["Wall, floor and ceiling"]) > 0.9 and float(row["Furniture"]) < 0.1


def test_bad_input_gets_one_line(measure):
    with pytest.raises(SystemExit, match=r"^Error: run `msta3d generate-rescans .*` first$"):
        measure("prompt-tasks")


def test_seams_of_one_room_cost_nothing(measure):
    rows = measure("seams", "--checkpoint", "starter", "--rooms", 1)
    assert rows["as one floor"]["AP50"] == rows["one by one"]["AP50"]
    assert float(rows["one by one"]["AP50"]) >= 3 / 12  # It names the bed, chairs and table.


def test_superpoints(measure, balls):
    rows = measure("superpoints", balls)
    assert [row["Tuning, 1 scans"][:5] for row in rows.values()] == ["1.000"] * 4


def test_rooms(measure, balls):
    rows = measure("rooms", balls, "--rooms", 1)
    assert rows["Points"]["Plain, 1 scans"].startswith(f"{len(generate_room(0)):,}.0 ")
    assert rows["Objects of 100 points or more"]["Real, 1 scans"] == "3.0 (3.0-3.0)"
    assert rows["Points on walls, floor and ceiling, %"]["Real, 1 scans"].startswith("83.3 ")


def test_names(measure, balls, tmp_path, encoders, text_cache):
    (table := tmp_path / "scannet_raw/meta_data/scannetv2-labels.combined.tsv").parent.mkdir(
        parents=True
    )
    table.write_text("raw_category\tnyu40id\nchair\t5\n")
    options = "--dense", "--views", 1, "--encoder", encoders["siglip"]
    rows = measure("names", "choose", "--data", tmp_path, *options)
    assert list(rows) == ["Pictures alone", "Shape and size", "Together", "Dense"]
    assert all("/3 = " in row["17, likeliest"] for row in rows.values())


def test_held_out_names(measure, encoders, text_cache, tmp_path):
    generate_views(tmp_path / "data/views", 2, 1, 1, workers=1)
    options = f"model.encoder.name={encoders['siglip']}", "train_cfg.max_iters=2"
    rows = measure("held-out-names", "--variants", "raw", "no-class", "--cfg-options", *options)
    assert [row["Best step"] for row in rows.values()] == ["", "2"]


def test_prompts(measure, tmp_path):
    room = generate_room(3)
    save(room, tmp_path)
    rows = measure("prompts", "boxes", "tracking", "--data", tmp_path)
    count = (np.bincount(room.fields["instance"][room.fields["semantic"] > 2]) >= 100).sum()
    assert rows["box"]["Tuning"].endswith(f"/{count})")
    assert rows["copy aligned"]["Tuning"] == "1.000 (4/4)"
    assert float(rows["box"]["Tuning"][:5]) > 0.7 and float(rows["id kept"]["Tuning"][:5]) > 0.9


def test_sentences_and_changes(measure, tmp_path):
    room = generate_room(3)
    shutil.copy(path := save(room, tmp_path), path.with_stem("scene0000_01"))
    bed = dict(instance=int(room.fields["instance"][room.fields["semantic"] == 4][0]), semantic=4)
    records = [dict(bed, dataset="own", scan_id=path.stem, text=t) for t in ("a bed", "a chair")]
    (tmp_path / "referring").mkdir()
    (tmp_path / "referring/rooms.json.gz").write_bytes(gzip.compress(json.dumps(records).encode()))
    assert measure("sentences", "rooms", "--data", tmp_path)["own"]["Tuning"] == "0.500 (1/2)"
    rows = measure("changes", "--data", tmp_path, "--draws", 1)
    assert rows["Reports for a pair as it is"]["Tuning"] == "0.000 (0/1)"
    assert float(rows["Reported"]["Tuning"][:5]) >= 0.6


def test_prompt_tasks(measure, rescans):
    rows = measure("prompt-tasks", "--data", rescans, "--split", "val", key=2)
    assert rows["segmentation AP50"]["count"] == "3"
    assert float(rows["segmentation AP50"]["model"]) > 0.5


def test_compare_trains_what_is_missing_and_takes_the_rate_that_validates_best(
    measure, monkeypatch, tmp_path
):
    rows = {row: compare.ROWS[row] for row in ("MSTA3D", "MSTA3D+")}
    small = dict(ROOMS=1, HELD_OUT_ROOMS=1, SEEDS=(0, 1), LONG=(), ROWS=rows, DRAWN=["MSTA3D"])
    for name, value in small.items():
        monkeypatch.setattr(compare, name, value)
    runs = {"lr0.0005-seed0": (0.1, 0.9), "lr0.002-seed0": (0.2, 0.3), "lr0.002-seed1": (0.4, 0.5)}
    for row in rows:
        for run, (val, test) in runs.items():
            (folder := tmp_path / f"runs/rooms/{row}/{run}-5").mkdir(parents=True)
            end = dict.fromkeys(compare.COLUMNS, test) | dict(steps=5, seconds=1)
            result = dict(curve=[end], val=dict(AP=val, AP50=val, AP25=val))
            (folder / "result.json").write_text(json.dumps(result))
    shutil.rmtree(folder)

    kept, trained = measure("compare", "--work", tmp_path, "--steps", 5).values()
    assert (kept["Model"], kept["Rate"], kept["AP"]) == ("MSTA3D", "0.002", "0.400 ± 0.141")
    assert trained["Steps"] == "5"
    assert float(trained["AP"][:5]) == pytest.approx(0.15, abs=0.01)  # 0.3, and next to 0.


def test_backbones(measure, rooms, tmp_path):
    shutil.copytree(rooms, tmp_path / "rooms")
    generate_shapes(tmp_path / "shapes", 5, workers=1)
    command = "backbones", "--work", tmp_path, "--longer", 0.002, "--only"
    measure(*command, "classes pointnet$")
    rows = measure(*command, "classes majority", key=2)
    assert rows["classes majority"]["Score"] == "accuracy 0.100"  # Ten classes of one size.
    assert rows["classes pointnet"]["Steps"] == "2"


def test_fit(measure, rooms):
    (row,) = measure("fit", rooms, "--epochs", 1).values()
    assert float(row["AP50"]) < 0.1 and float(row["Superpoints allow"]) > 0.9
