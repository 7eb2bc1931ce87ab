import re

import laspy
import numpy as np
import pandas as pd
import pytest
import trimesh
from pyproj import CRS
from scipy.spatial import KDTree

from msta3d.apis.prepare import prepare_custom

FRAME = "--unit=m", "--up=z"


@pytest.fixture
def prepare(run, source, out):
    """Prepare the four patches of `room`, which show neither their unit nor what is up."""

    def prepare(*options, frame=FRAME, **kwargs):
        return run("prepare", "custom", source, out.root, *frame, *options, **kwargs)

    return prepare


@pytest.fixture
def write(source, room):
    """Write scenes whose four parts have the given labels and instance ids."""

    def write(labels, ids=(0, 1, 2, 3), names="ab"):
        for name in names:
            (source / name).parent.mkdir(exist_ok=True)
            fields = {"label": np.take(labels, room.part), "instance": np.take(ids, room.part)}
            np.savez(source / f"{name}.npz", xyz=room.xyz, rgb=room.rgb, **fields)

    return write


def parts(out, name="a"):
    """Return the class name and the instance id of each of the room's four parts."""
    classes = [None, *out.infos("custom_infos_train")["metainfo"]["classes"]]
    order = out.points(name)[:, 0].argsort()
    semantic, instance = (
        out.ids(f"{m}_mask", name)[order].reshape(4, -1) for m in ("semantic", "instance")
    )
    assert not np.ptp(semantic, axis=1).any() and not np.ptp(instance, axis=1).any()
    return [classes[i] for i in semantic[:, 0]], instance[:, 0].tolist()


def same_rows(found, expected, atol=1e-4):
    """Tell whether two arrays have the same rows, in any order."""
    distance, nearest = KDTree(expected).query(found)
    return distance.max() < atol and len(found) == len(expected) == len(set(nearest))


def test_four_scenes_with_normals_and_three_new_classes(prepare, source, out, room, checksums):
    label = np.take([0, 1, 1, 2], room.part)
    rows = np.column_stack([room.xyz, room.rgb, np.tile([0, 0, 1], (1200, 1)), label, room.part])
    for name in "ab":
        np.savetxt(source / f"{name}.txt", rows)
    for name in "cd":
        np.save(source / f"{name}.npy", rows)
    (source / "README.txt").write_text("Scans of the plant.")
    before = checksums(source)
    assert "--columns" in prepare(code=1)
    printed = prepare(
        "--columns",
        "x,y,z,r,g,b,nx,ny,nz,label,instance",
        "--classes",
        "pipe, valve,tank",
        workers=2,
    )
    assert checksums(source) == before
    assert re.search(r"valve +6 +2 +2400", printed)
    assert parts(out) == parts(out, "c") == (["pipe", "valve", "valve", "tank"], [1, 2, 3, 4])
    assert same_rows(out.points("a"), rows[:, :6])
    config = out.config()
    assert config.model.decoder.num_classes == 3
    for role, split in (("train", "train"), ("val", "val"), ("test", "val")):
        dataset = config[f"{role}_dataloader"].dataset
        assert (dataset.ann_file, dataset.label_set) == (f"custom_infos_{split}.pkl", None)
        assert dataset.metainfo == dict(
            classes=["pipe", "valve", "tank"], class_ids=[1, 2, 3], non_object_ids=[0]
        )


@pytest.mark.parametrize(
    "labels, options, expected",
    [
        ([-100, 0, 0, -100], ["--classes", "a"], [None, "a", "a", None]),
        ([0, 0, 1, 1], ["--classes", "a,b"], list("aabb")),
        ([1, 1, 2, 2], ["--classes", "a,b"], list("aabb")),
        ([1, 1, 3, 3], ["--classes", "a,b,c"], list("aacc")),
        ([0, 2, 10, 10], [], ["0", "2", "10", "10"]),
        (
            [0, 255, 1, 2],
            ["--classes", "a,b", "--ignore", "0", "--ignore=255"],
            [None, None, *"ab"],
        ),
        ([5, 6, 7, 9], ["--classes", "7=b,5=a,6=a"], [*"aab", None]),
        ([5.0, np.nan, 7.0, -1.0], ["--classes", "5=a,7=b"], ["a", None, "b", None]),
        (["Box", "box ", "", "lid"], [], ["box", "box", None, "lid"]),
        ([b"box", b"lid", b"x", b"x"], ["--classes", "LID=top,Box"], ["Box", "top", None, None]),
    ],
)
def test_labels_to_classes(prepare, write, out, labels, options, expected):
    write(labels)
    prepare(*options)
    classes, instances = parts(out)
    assert classes == expected
    assert [i > 0 for i in instances] == [name is not None for name in expected]
    assert len({*instances} - {0}) == 4 - expected.count(None)
    assert out.infos("custom_infos_val")["metainfo"]["non_object_ids"] == (0,)


def test_a_class_without_truth_is_reported(prepare, write):
    write([0, 0, 1, 1])
    assert re.search(r"tank +0 +0 +0 +no instances", prepare("--classes", "pipe,valve,tank"))


@pytest.mark.parametrize(
    "labels, options, cause",
    [
        ([-1, -100, -1, -1], [], "values found: -100 (2 instances), -1 (6 instances)"),
        ([3, 4, 4, 4], ["--classes", "5=chair"], "values found: 3 (2 instances), 4 (6 instances)"),
        ([0, 1, 2, 2], ["--classes", "a,b"], "2 names for the label values 0, 1, 2"),
        ([1, 1, 2, 2], ["--classes", "a,b,c"], "3 names for the label values 1, 2"),
        ([1, 1, 2, 2], ["--classes", "1=a,1=b"], "twice"),
        ([1, 1, 2, 2], ["--classes", "1=a", "--ignore", "1"], "are void"),
        ([0.5, 1, 1, 1], [], "a.npz: 'label' holds fractions"),
        ([1, 1, 2, 2], ["--semantic-field", "kind"], "among its fields (label, instance)"),
        ([1, 1, 2, 2], ["--non-objects", "roof"], "roof is not among"),
        ([1, 1, 2, 2], ["--val", "z"], "matches none"),
        ([1, 1, 2, 2], ["--group", "("], "--group (:"),
        ([1, 1, 2, 2], ["--val-fraction", "20"], "below 1"),
    ],
)
def test_stops_before_writing(prepare, write, out, labels, options, cause):
    write(labels)
    assert cause in prepare(*options, code=1)
    assert not out.root.exists()


def test_instance_ids(prepare, write, out):
    write([1, 1, 2, 2], ids=[0, 7, 7, -1])
    assert "--no-instance 0" in prepare()
    assert parts(out)[1] == [1, 2, 3, -1]
    prepare("--no-instance", "0")
    assert parts(out)[1] == [-1, 1, 2, -1]


def test_walls_are_told_by_name_or_option(prepare, write, out):
    write(["Floor", "box", "roof", "wall"])
    prepare()
    assert out.config().metainfo.non_object_ids == [0, 2, 4]
    prepare("--non-objects", "roof")
    assert out.config().metainfo.non_object_ids == [0, 3]


def test_instances_of_one_class_need_no_semantic_field(prepare, source, out, room, write_ply):
    write_ply(source / "a.ply", room.xyz, treeID=room.part)
    assert "no validation scene" in prepare("--classes", "tree", "--no-instance", "0")
    assert parts(out) == ([None, "tree", "tree", "tree"], [0, 1, 2, 3])


def test_files_as_people_save_them(prepare, source, out, room, write_ply):
    label, shift = np.take([1, 1, 2, 2], room.part), [512_345.0, 5_412_345.0, 300.0]
    write_ply(
        source / "a.PLY", room.xyz + shift, scalar_Label=label * 1.0, scalar_Instance=room.part
    )
    table = pd.DataFrame(np.hstack([room.xyz, room.rgb]), columns=list("XYZRGB"))
    table = table.assign(Class=label, Instance_ID=room.part)
    table.loc[::300, "X"] = np.nan
    table.to_csv(source / "a.csv", index=False, na_rep="nan")
    (source / "broken.ply").write_bytes(b"")
    (source / "._a.ply").write_bytes(b"\0\5\26\7")
    assert "1 of 3 scenes failed: broken" in prepare(code=1)

    far, holed = out.infos("custom_infos_train")["data_list"]  # One stem is one room.
    names = out.names("custom_infos_train")
    assert parts(out, names[0]) == parts(out, names[1]) == (list("1122"), [1, 2, 3, 4])
    restored = out.points(names[0])[:, :3].astype(float) + far["offset"]
    assert same_rows(restored - shift, room.xyz, 1e-5)
    assert (out.points(names[0])[:, 3:] == 127.5).all()
    assert holed["offset"] == [0, 0, 0]
    assert len(out.points(names[1])) == len(out.ids("super_points", names[1])) == 1196


def test_field_choice_and_unit(prepare, source, out, room, write_ply):
    fields = {"class": room.part, "label": room.part // 2, "Thing": room.part}
    write_ply(source / "a.ply", room.xyz * 1000, room.rgb, **fields)
    assert "choose among the fields class, label" in prepare(code=1)
    options = "--semantic-field", "LABEL", "--instance-field", "thing"
    assert "is given 2 times" in prepare(*options, "--scale", 0.001, code=2)
    prepare(*options, frame=["--scale=0.001", "--up=z"])
    assert same_rows(out.points("a")[:, :3], room.xyz)
    given = dict(semantic_field="label", instance_field="Thing", up="z", workers=1)
    prepare_custom(source, out.root, scale=0.0005, **given)
    assert same_rows(out.points("a")[:, :3], room.xyz / 2)
    assert parts(out)[0] == list("0011")


def test_the_unit_and_up_that_a_format_states_are_applied(prepare, source, out, room):
    las = laspy.create(point_format=6)
    las.header.add_crs(CRS("EPSG:2222"))  # In feet.
    las.header.scales = [1e-4] * 3
    las.x, las.y, las.z = room.xyz.T / 0.3048
    las.add_extra_dim(laspy.ExtraBytesParams("instance", "i4"))
    las.classification, las.instance = room.part, room.part
    las.write(source / "a.las")
    (source / "b/Annotations").mkdir(parents=True)
    trimesh.PointCloud(room.xyz[:, [0, 2, 1]] * [1, 1, -1]).export(source / "b/Annotations/x.glb")
    prepare(frame=())
    for name in "ab":
        assert same_rows(out.points(name)[:, :3], room.xyz)


@pytest.mark.parametrize("folder, options", [("Annotations", []), ("", ["--per-object"])])
def test_a_file_for_each_object(prepare, source, out, write_objects, folder, options):
    for name in ("site/a", "site/b"):
        write_objects(source / name / folder, ["fire_hose_1", "fire_hose_2", "floor", "h2_3"])
    prepare(*options)
    assert parts(out, "site_a") == (["fire_hose", "fire_hose", "floor", "h2"], [1, 2, 3, 4])


@pytest.mark.parametrize("suffix", [".txt", ".npy"])
@pytest.mark.parametrize(
    "stored, expected",
    [([1, 200], [1, 200]), ([1, 0.2], [255, 51]), ([200, 51400], [0, 200]), ([1, 0], [255, 0])],
)
def test_the_objects_of_a_room_share_a_colour_scale(
    prepare, source, out, room, suffix, stored, expected
):
    (source / "a").mkdir()
    for part, value in enumerate(stored):
        rows = np.c_[room.xyz[room.part == part], np.full((300, 3), value)]
        (np.savetxt if suffix == ".txt" else np.save)(source / f"a/box_{part}{suffix}", rows)
    prepare("--per-object")
    points = out.points("a")
    assert (points[points[:, 0].argsort(), 3:] == np.repeat(expected, 300)[:, None]).all()


def test_an_object_without_colour_is_named(prepare, source, room, write_objects):
    write_objects(source / "a", ["box_1"])
    np.savetxt(source / "a/pipe_1.txt", room.xyz[room.part == 1])
    assert "no colour found in pipe_1.txt" in prepare("--per-object")


def test_another_base_brings_its_model_and_pipeline(prepare, write, out):
    write([1, 1, 2, 2])
    prepare("--base", "msta3d_unet_1xb2-512e_scannet")
    config = out.config()
    assert (config.model.decoder.num_classes, config.model.decoder.num_queries) == (2, 300)
    assert "AddHeightAndSlope" not in str(config.train_dataloader.dataset.pipeline)
    assert "itself" in prepare("--base", out.root / "config.py", code=1)
    assert "no config 'other'" in prepare("--base", "other", code=1)


@pytest.mark.parametrize(
    "names, options, sides",
    [
        ("scene0000_00 scene0000_01 scene0001_00 scene0001_01", [], "aabb"),
        ("x-1 x-2 y-1 y-2", ["--group", r"(\w)-", "--val-fraction", "0.5"], "aabb"),
        ("x-1 x-2 y-1 y-2", ["--val", "*-2"], "tvtv"),
        ("x-1 x-2 y-1 y-2", ["--val", "y-1", "--group", "^."], "ttvv"),
        ("train/a train/b val/a val/c", [], "ttvv"),
    ],
)
def test_splits(prepare, write, out, names, options, sides):
    write([1, 1, 2, 2], names=names.split())
    prepare(*options)
    val = out.names("custom_infos_val")
    found = "".join("v" if name.replace("/", "_") in val else "t" for name in names.split())
    assert found in (["ttvv", "vvtt"] if sides == "aabb" else [sides])
    assert len(out.names("custom_infos_train")) == 2


def test_rooms_keep_their_side_when_others_are_added(prepare, write, out):
    train, val = set(), set()
    for name in "abcdefgh":
        write([1, 1, 2, 2], names=name)
        prepare("--val-fraction", 0.4)
        assert train <= (train := set(out.names("custom_infos_train")))
        assert name == "a" or val <= (val := set(out.names("custom_infos_val")))
    assert (len(train), len(val)) == (5, 3)


def test_names_and_paths_stay_text(source, write, out, tmp_path):
    classes = ["{{ fileDirname }}", "{{$HOME:x}}", 'it\'s "a", b\\n\n{{_base_.model}}', "[/椅子]"]
    write([0, 1, 2, 3])
    out.root = tmp_path / "{{ fileBasename }} it's [x]"
    prepare_custom(source, out.root, classes=classes, unit="m", up="z", workers=1)
    dataset = out.config().train_dataloader.dataset
    assert (dataset.metainfo.classes, dataset.data_root) == (classes, str(out.root))


def test_output_inside_the_source_is_no_scan(run, source, write):
    write([1, 1, 2, 2])
    run("prepare", "custom", source, source / "out", *FRAME)
    assert "0 written, 2 up to date" in run("prepare", "custom", source, source / "out", *FRAME)
    assert "other than its source" in run("prepare", "custom", source, source, code=1)


def test_real_scans_split_by_room(run, real_data, out):
    run("prepare", "custom", real_data / "scannet_sampled", out.root, "--ignore", "0")
    train, val = out.names("custom_infos_train"), out.names("custom_infos_val")
    assert len(train) + len(val) == 18
    assert val and not {name[:9] for name in train} & {name[:9] for name in val}
    scan = np.load(real_data / "scannet_sampled/scene0000_00.npz")
    labels = np.array([0, *map(int, out.config().metainfo.classes)])
    rows = KDTree(scan["xyz"]).query(out.points("scene0000_00")[:, :3])[1]
    assert (labels[out.ids("semantic_mask", "scene0000_00")] == scan["semantic"][rows]).all()
    assert out.ids("instance_mask", "scene0000_00").max() == 67
