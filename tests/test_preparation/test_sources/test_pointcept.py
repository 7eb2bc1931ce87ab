import json

import numpy as np
import pytest
from click.testing import CliRunner

from msta3d.cli.main import main
from msta3d.fileio.folders import find_scans
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError

TRAIN, VAL, TEST = "scene0001_00", "scene0002_00", "scene0707_00"


@pytest.fixture
def write(source, room):
    """Write a scene, with the given labels for its four parts."""

    def write(path, **labels):
        (folder := source / path).mkdir(parents=True, exist_ok=True)
        normal = np.tile(np.float32([0, 0, 1]), (1200, 1))
        arrays = dict(coord=room.xyz.astype("f4"), color=room.rgb, normal=normal)
        arrays |= {name: np.array(values)[room.part] for name, values in labels.items()}
        for name, array in arrays.items():
            np.save(folder / name, array)
        return folder

    return write


@pytest.fixture
def scannet(source, write):
    """A floor, a ceiling, a toilet, and an object of a class that neither benchmark has."""
    labels = dict(segment20=[1, -1, 16, -1], segment200=[2, 35, 15, -1], instance=[0, 1, 2, 3])
    write(f"train/{TRAIN}", **labels)
    write(f"val/{VAL}", **{name: [*values[:3], -1] for name, values in labels.items()})
    write(f"test/{TEST}")
    return source


@pytest.mark.parametrize(
    "dataset, raw", [("scannet", [2, 22, 33, 40]), ("scannet200", [3, 41, 17, 1358])]
)
def test_scannet_gets_raw_ids_and_its_splits(run, scannet, out, room, dataset, raw):
    assert "Warning" not in run("prepare", dataset, scannet, out.root)
    assert (out.points(TRAIN) == np.c_[room.xyz, room.rgb].astype("f4")).all()
    assert (out.ids("semantic_mask", TRAIN) == np.take(raw, room.part)).all()
    assert (out.ids("semantic_mask", VAL) == np.take([*raw[:3], 0], room.part)).all()
    assert (out.ids("instance_mask", VAL) == np.take([1, 2, 3, 0], room.part)).all()
    for split, name in dict(train=TRAIN, val=VAL, test=TEST).items():
        assert out.names(f"{dataset}_infos_{split}") == [name]
    np.save(scannet / "val" / VAL / "instance", room.part)
    assert "1 written, 2 up to date" in run("prepare", dataset, scannet, out.root)


def test_one_split_keeps_its_name_and_lists_can_overrule_it(run, scannet, out, tmp_path):
    run("prepare", "scannet", scannet / "val", out.root)
    assert out.names("scannet_infos_val") == [VAL]
    (tmp_path / "scannetv2_train.txt").write_text(VAL)
    (tmp_path / "scannetv2_val.txt").write_text(TRAIN)
    run("prepare", "scannet", scannet, out.root, "--splits", tmp_path)
    assert (out.names("scannet_infos_train"), out.names("scannet_infos_val")) == ([VAL], [TRAIN])


@pytest.mark.parametrize(
    "array, message",
    [
        (np.full(1200, 20), "20 is no index of 20 classes"),
        (np.full(1200, 0.5), "no segment20.npy with a whole number"),
        (np.zeros(7, int), "segment20.npy has not one row for each"),
    ],
)
def test_bad_labels_fail_their_scene(run, scannet, out, array, message):
    np.save(scannet / "val" / VAL / "segment20", array)
    assert message in run("prepare", "scannet", scannet / "val", out.root, code=1)


def test_s3dis(run, source, write, out, room):
    labels = dict(segment=np.int16([[0], [8], [8], [12]]), instance=np.int16([[0], [1], [2], [3]]))
    write("Area_1/office_1", **labels)
    write("Area_5/office_1", **labels)
    run("prepare", "s3dis", source, out.root)
    (name,) = out.names("s3dis_infos_Area_5")
    assert np.allclose(out.points(name)[:, :3], room.xyz - room.xyz.min(0), atol=1e-6)
    assert (out.ids("semantic_mask", name) == np.take([0, 8, 8, 12], room.part)).all()
    assert (out.ids("instance_mask", name) == room.part + 1).all()


def test_own_data_takes_the_first_of_several_labels(run, source, write, out, room):
    segment = [[-1, -1, -1], [0, 1, -1], [0, -1, -1], [1, 0, -1]]
    instance = [[-1, -1, -1], [0, 2, -1], [1, -1, -1], [2, 0, -1]]
    for path in "train/hall.1", "train/hall.2", "val/yard":
        write(path, segment=segment, instance=instance)
    run("prepare", "custom", source, out.root, "--classes=pipe,tank", "--unit=m", "--up=z")
    assert out.names("custom_infos_train") == ["train_hall.1", "train_hall.2"]
    assert out.names("custom_infos_val") == ["val_yard"]
    rows = out.rows("val_yard", room.xyz)
    assert (out.points("val_yard")[:, 3:] == room.rgb[rows]).all()
    assert (out.classes("val_yard") == np.take(["", "pipe", "pipe", "tank"], room.part[rows])).all()
    assert (out.ids("instance_mask", "val_yard") == room.part[rows]).all()


def test_a_scene_is_one_scan(scannet, room):
    np.save(scannet / "train/plain.npy", room.xyz)
    scene = scannet / "train" / TRAIN
    assert find_scans(scannet / "train") == [scannet / "train/plain.npy", scene]
    assert find_scans(scene) == [scene] and (read_scan(scene).rgb == room.rgb).all()
    with pytest.raises(InputError, match="one array of a Pointcept scene"):
        read_scan(scene / "color.npy")


def test_results_take_the_scenes_names_and_lead_back_to_them(run, source, out, furnished):
    (scene := source / "val/hall").mkdir(parents=True)
    np.save(scene / "coord", furnished.xyz)
    np.save(scene / "color", furnished.rgb)
    result = CliRunner().invoke(main, ["segment", str(source), "--out", str(source / "results")])
    assert result.exit_code == 0, result.output
    assert {path.stem for path in source.glob("results/[!.]*")} == {"hall", "inventory"}
    assert json.loads((source / "results/hall.json").read_text())["source"] == "hall"
    run("prepare", "custom", source, out.root, "--with-results")
    rows = out.rows("results_hall", furnished.xyz)
    assert (out.points("results_hall")[:, 3:] == furnished.rgb[rows]).all()


def test_real_labels_agree_with_those_of_the_release(run, real_data, out):
    run("prepare", "scannet", real_data / "pointcept", out.root)
    benchmark = [*range(1, 13), 14, 16, 22, 24, 28, 33, 34, 36, 39]  # And the ceiling.
    for split, name in ("train", "scene0064_00"), ("val", "scene0203_02"):
        assert out.names(f"scannet_infos_{split}") == [name]
        (file,) = real_data.glob(f"rooms/*/{name}.npz")
        truth = {key: values[::8] for key, values in np.load(file).items()}
        known = np.isin(truth["semantic"], [0, *benchmark])
        assert (out.points(name)[:, 3:] == truth["rgb"]).all()
        assert (out.ids("instance_mask", name) == truth["instance"]).all()
        assert (out.ids("semantic_mask", name) == np.where(known, truth["semantic"], 40)).all()
