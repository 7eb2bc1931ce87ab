"""Own scans are trained as they are served, and every label is accounted for."""

import re
import warnings

import laspy
import numpy as np
import pytest
import trimesh
from mmdet3d.registry import DATASETS
from plyfile import PlyData, PlyElement

from msta3d import MSTA3DInferencer
from msta3d.geometry import conditioning
from msta3d.preparation.sources import own_reader
from msta3d.structures.errors import Notice


@pytest.fixture
def prepare(run, source, out):
    return lambda *options, **kwargs: run("prepare", "custom", source, out.root, *options, **kwargs)


@pytest.fixture
def write(source, furnished):
    """Write the furnished room, with other or further arrays. None leaves one out."""

    def write(name="a", **changes):
        arrays = vars(furnished) | changes
        np.savez(source / f"{name}.npz", **{k: v for k, v in arrays.items() if v is not None})

    return write


@pytest.fixture
def assert_as_served(out, plugin):
    def check(file, **reading):
        trained = DATASETS.build(out.config().val_dataloader.dataset)[0]
        (item,) = MSTA3DInferencer(device="cpu").preprocess([file], **reading)
        points = [packed["inputs"]["points"][:, :6] for packed in (trained, item.packed)]
        np.testing.assert_allclose(*points, rtol=0, atol=1e-5)
        for scale in ("fine", "coarse"):
            ids = [
                packed["data_samples"].superpoints.get(scale) for packed in (trained, item.packed)
            ]
            np.testing.assert_array_equal(*ids)

    return check


def count(printed, title):
    return int(re.search(rf"{title}[^:]*: ([\d,]+)", printed)[1].replace(",", ""))


def test_a_dense_cloud_with_strays_in_other_units_and_axes(
    prepare, write, source, out, furnished, assert_as_served, monkeypatch
):
    monkeypatch.setattr(conditioning, "THIN_FROM", 100_000)
    rng, size = np.random.default_rng(0), len(furnished.xyz)
    rows = np.r_[np.arange(size).repeat(5), :30]
    xyz = furnished.xyz[rows] + rng.uniform(-0.002, 0.002, (len(rows), 3))
    xyz[-30:] += rng.uniform(20, 60, (30, 3))
    xyz = (xyz[:, [0, 2, 1]] * [1, 1, -1] + [5000, 300, 80]) * 1000
    write(xyz=xyz, **{k: getattr(furnished, k)[rows] for k in ("rgb", "semantic", "instance")})
    printed = prepare("--unit", "mm", "--up", "y", "--ignore", "0")
    assert_as_served(source / "a.npz", unit="mm", up="y")
    assert size / 2 < len(out.points("a")) < 2 * size
    assert np.ptp(out.points("a")[:, 2]) == pytest.approx(np.ptp(furnished.xyz[:, 2]), abs=0.02)
    truth = furnished.semantic[rows][out.rows("a", xyz, within=0.02)]
    assert (out.classes("a") == np.where(truth, truth.astype(str), "")).mean() > 0.99
    assert count(printed, "left out as strays") == np.count_nonzero(furnished.semantic[:30])


def test_a_coarse_mesh_whose_objects_share_corners(
    prepare, source, out, write_ply, assert_as_served
):
    floor, wall = [[0, 0, 0], [4, 0, 0], [4, 3, 0], [0, 3, 0]], [[0, 0, 2], [4, 0, 2]]
    crate = trimesh.creation.box(bounds=[[1, 1, 0.05], [2, 2, 1]])
    xyz = np.r_[floor, floor[:2], wall, crate.vertices]
    faces = np.r_[[[0, 1, 2], [0, 2, 3], [4, 5, 7], [4, 7, 6]], crate.faces + 8]
    ids = np.repeat([1, 2, 3], [4, 4, 8])
    write_ply(source / "a.ply", xyz, None, faces, label=ids, instance=ids)
    prepare("--unit", "m", "--up", "z", "--classes", "floor,wall,crate")
    assert_as_served(source / "a.ply", unit="m", up="z")
    (_, y, z), classes = out.points("a")[:, :3].T, out.classes("a")
    expected = np.select([z < 1e-4, y < 1e-4], ["floor", "wall"], "crate")
    assert len(y) > 30_000 and (classes == expected)[y + z > 0.05].all()


def test_coarse_meshes_of_single_objects_are_sampled(prepare, source, out):
    (source / "a").mkdir()
    for name, side in (("crate_1", 1), ("box_1", 0.5)):
        trimesh.creation.box([side] * 3).apply_translation([2 * side, 0, side / 2]).export(
            source / f"a/{name}.obj"
        )
    prepare("--per-object", "--unit", "m", "--up", "z")
    classes = out.classes("a")
    assert ((classes == "crate") == (out.points("a")[:, 0] > 1.4)).all()
    assert len(classes) > 5000 and (classes == "crate").mean() == pytest.approx(0.8, abs=0.01)


def test_what_conditioning_says_reaches_every_summary(prepare, write, monkeypatch):
    def condition(scan, name, *frame):
        warnings.warn(f"{name}: took this", Notice, stacklevel=1)
        warnings.warn(f"{name}: doubted that", stacklevel=1)
        return conditioning.condition(scan, name, *frame)

    monkeypatch.setattr(own_reader, "condition", condition)
    write("a")
    write("b")
    for printed in (prepare(), prepare()):
        assert "Note: a, b: took this\n" in printed and "Warning: a, b: doubted that\n" in printed


def test_intensity_stands_for_colour(prepare, write, source, out, furnished):
    las = laspy.create(point_format=6)
    las.header.scales = [0.001] * 3
    las.add_extra_dim(laspy.ExtraBytesParams("instance", "i4"))
    las.xyz, las.intensity = furnished.xyz, furnished.rgb[:, 1].astype("u2") * 257
    las.classification, las.instance = furnished.semantic, furnished.instance
    las.write(source / "laser.las")
    write("bare", rgb=None)
    (source / "parts/Annotations").mkdir(parents=True)
    for label in (1, 2):
        own = furnished.semantic == label
        arrays = dict(xyz=furnished.xyz[own], intensity=furnished.rgb[own, 1])
        np.savez(source / f"parts/Annotations/{label}.npz", **arrays)
    assert "Colour: 'intensity' as grey (2 scenes); none, so grey (1 scene)." in prepare()
    green = furnished.rgb[out.rows("laser", furnished.xyz), 1]
    assert np.corrcoef(out.points("laser")[:, 3], green)[0, 1] > 0.99
    assert np.ptp(out.points("parts")[:, 3]) > 100 and (out.points("bare")[:, 3:] == 127.5).all()


def test_classes_without_instances(prepare, write, out, furnished):
    write(instance=None)
    printed = prepare(code=1)
    assert "has classes ('semantic') but no instances" in printed and "msta3d edit" in printed
    assert "--instance-field" not in printed and not out.root.exists()
    write(instance=None, thing=furnished.instance)
    assert "name their field (thing) with --instance-field" in prepare(code=1)


def test_every_dropped_label_is_counted(prepare, write, out, furnished):
    xyz, semantic, instance = furnished.xyz.copy(), furnished.semantic, furnished.instance
    walls, floor = np.flatnonzero(semantic == 1), np.flatnonzero(semantic == 2)
    semantic[walls[:10]] = -100
    xyz[walls[10:30]], instance[walls[10:15]] = np.nan, 901
    xyz[walls[30]], instance[walls[30]] = xyz[walls[-1]], 902
    instance[walls[40:47]] = -1
    instance[floor[::500]] = 903
    write(xyz=xyz)
    printed = prepare("--classes", "1=wall,2=floor", "--ignore", "5")

    def both(own):
        pairs = {*zip(semantic[own], instance[own], strict=True)}
        return f"({len(pairs)} instances, {own.sum():,} points)"

    assert f"negative or empty: -100 {both(semantic == -100)}" in printed
    assert f"--ignore lists them: 5 {both(semantic == 5)}" in printed
    assert both(~np.isin(semantic, (-100, 1, 2, 5))) in printed
    assert "count as background: 1 (7)" in printed
    sizes = np.bincount(out.ids("instance_mask", "a").clip(0))[1:]
    expected = {
        "not finite": 20,
        "took its label": 1,
        "no point but those left out": 1,
        "lost in merging": 1,
        "under 100 points": ((sizes > 0) & (sizes < 100)).sum(),
        "fill no superpoint": 1,
    }
    assert {title: count(printed, title) for title in expected} == expected


@pytest.mark.parametrize("mark", [0, 255])
def test_a_label_that_lies_all_over_the_scans_is_void(prepare, write, out, furnished, mark):
    none = (np.random.default_rng(0).random(len(furnished.xyz)) < 0.1) | (furnished.semantic == 0)
    semantic, instance = (np.where(none, mark, v) for v in (furnished.semantic, furnished.instance))
    write(semantic=semantic, instance=instance)
    assert f"label {mark} with id {mark} ({none.sum():,} points)" in prepare()
    assert ((out.classes("a") == "") == none[out.rows("a", furnished.xyz)]).all()
    for option in ("--no-instance=-1", f"--classes={mark}={mark},5=5"):
        prepare(option)
        assert ((out.classes("a") == str(mark)) == none[out.rows("a", furnished.xyz)]).all()

    chairs = furnished.semantic == 5
    write(semantic=None, instance=np.where(chairs, furnished.instance, mark))
    prepare("--classes", "chair")
    assert ((out.classes("a") == "chair") == chairs[out.rows("a", furnished.xyz)]).all()


def test_ids_that_count_from_zero_in_each_class_are_objects(prepare, write, out, furnished):
    instance = furnished.instance.copy()
    for label in np.unique(furnished.semantic):
        own = furnished.semantic == label
        instance[own] = np.unique(instance[own], return_inverse=True)[1]
    write(instance=instance)
    prepare("--ignore", "0")
    assert out.ids("instance_mask", "a").max() == furnished.instance.max()


@pytest.mark.parametrize("has_labels", [True, False])
def test_labels_that_are_not_read_are_named(prepare, write, source, furnished, has_labels):
    labels = dict(semantic=None, instance=None) if not has_labels else {}
    unused = np.zeros_like(furnished.semantic)
    write(nyu40=furnished.semantic, category=unused, face_labels=np.arange(7), **labels)
    side = ["a.labels", "a.label", "a.seg", "a.json", "Annotations/a.xml", "a_labels.txt"]
    for name in (*side, "photo.jpg"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("1\n2\n")
    printed = prepare(code=1)
    for text in ("the field 'nyu40'", "the array 'face_labels'", *(n.split("/")[-1] for n in side)):
        assert re.search(rf"Not read[^\n]* {re.escape(text)}[,.]", printed), text
    assert "'category'" not in printed and "Not scans, so skipped: photo.jpg." in printed


def test_labels_on_faces_are_named(prepare, source):
    box = trimesh.creation.box()
    vertices = np.rec.fromarrays(box.vertices.T, names="x,y,z")
    faces = np.array(
        [(f, 1) for f in box.faces], [("vertex_indices", "i4", 3), ("object_id", "u2")]
    )
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements).write(str(source / "b.ply"))
    assert "Not read: the face property 'object_id'" in prepare(code=1)
    box.export(source / "a.obj")
    assert "Not read: a mesh's groups" in prepare(code=1)
