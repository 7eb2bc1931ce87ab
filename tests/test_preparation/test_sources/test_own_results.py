"""Our own results in a folder of training data."""

import laspy
import numpy as np
import pytest

from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.scans import read_scan
from msta3d.geometry.given_objects import finite_boxes
from msta3d.structures.frame import Frame
from msta3d.structures.segmentation import Segmentation

FRAME = Frame(0.001, (0, 1, 0))


@pytest.fixture
def prepare(run, source, out):
    return lambda *options, **kwargs: run("prepare", "custom", source, out.root, *options, **kwargs)


@pytest.fixture
def segment(source, furnished):
    """Write a result of a scan of the furnished room, which has its chairs and its bed."""

    def segment(file, frame=None, classes=("seat", "sofa", "cot"), **options):
        scan, own = read_scan(file), np.isin(furnished.semantic, (4, 5))
        ids, first, instance = np.unique(furnished.instance * own, True, True)
        instance, count = instance.astype(np.int32) - 1, len(ids) - 1
        label = np.where(furnished.semantic[first[1:]] == 5, 0, len(classes) - 1)
        score, box = np.linspace(0.9, 0.4, count, dtype="f4"), finite_boxes(scan, instance, count)
        known = dict(frame=frame or Frame(), structure=np.where(furnished.semantic == 2, 1, -1))
        result = Segmentation(instance, label, score, box, classes, **known)
        folder = ResultFolder(source / "results", tag=classes[0])
        return folder.write(Export(scan, result, file, options))[0].with_suffix(".ply")

    return segment


@pytest.fixture
def save_again(write_ply):
    """Save a result's PLY as CloudCompare does: with float fields, and without our comment."""

    def save(ply, path, rows=slice(None), without="", edit=lambda fields: None):
        cloud = read_scan(ply)
        fields = {k.removeprefix("scalar_"): v.astype("f4") for k, v in cloud.fields.items()}
        edit(fields)
        fields = {name: values[rows] for name, values in fields.items() if name != without}
        xyz, rgb = cloud.xyz[rows], None if without == "rgb" else cloud.rgb[rows]
        if path.suffix == ".ply":
            write_ply(path, xyz.astype("f4"), rgb, **{f"scalar_{k}": v for k, v in fields.items()})
        else:
            header = " ".join(["//X Y Z R G B", *fields])
            np.savetxt(
                path,
                np.column_stack([xyz, rgb, *fields.values()]),
                "%.6f",
                header=header,
                comments="",
            )

    return save


@pytest.fixture
def labelled(source, furnished, write_ply):
    files = [source / "a.ply", source / "b.ply"]
    for shift, file in enumerate(files):
        fields = dict(label=furnished.semantic, instance=furnished.instance)
        write_ply(file, furnished.xyz + np.array([shift, 0, 0]), furnished.rgb, **fields)
    return files


def scenes(out):
    return sorted(out.names(f"custom_infos_{split}") for split in ("train", "val"))


def test_results_are_no_labels_unless_asked_for(
    prepare, source, out, labelled, segment, save_again
):
    ply, _ = (segment(file, objects=True) for file in labelled)
    save_again(ply, source / "a - Cloud.ply")
    save_again(ply, source / "as_text.txt")
    save_again(ply, source / "no_scores.ply", without="score")
    save_again(ply, source / "no_colours.ply", without="rgb")
    printed = prepare()
    assert scenes(out) == [["a"], ["b"]] and "Not read" not in printed
    assert "only under --with-results: a - Cloud.ply, as_text.txt, no_colours.ply" in printed


def test_a_result_counts_once_and_on_the_side_of_its_scan(
    prepare, source, out, labelled, segment, save_again
):
    ply, _ = (segment(file, objects=True) for file in labelled)
    save_again(ply, source / "unchanged.ply")
    assert "Uncorrected results that serve as labels: " in prepare("--with-results")
    (a, result), b = scenes(out)
    assert (a, b) == ("a", ["b", "results_b"]) and result in ("results_a", "unchanged")


@pytest.mark.parametrize(("name", "without"), [("x.ply", ""), ("x.txt", ""), ("x.ply", "score")])
def test_a_corrected_result_gets_its_scans_colours_and_its_class_names(
    prepare, source, out, furnished, write_ply, segment, save_again, name, without
):
    xyz = FRAME.to_file(furnished.xyz)
    write_ply(source / "scans/room.ply", xyz, furnished.rgb)
    segment(source / "scans/room.ply", FRAME, ("other", "names"))
    ply = segment(source / "scans/room.ply", FRAME)
    door, window = furnished.semantic == 8, furnished.semantic == 9

    def edit(fields):
        fields["label"][door], fields["instance"][door] = 1, 100
        fields["label"][window], fields["instance"][window] = 3, 101

    kept = np.random.default_rng(0).permutation(np.flatnonzero(furnished.xyz[:, 2] < 2))
    save_again(ply, source / name, kept, without, edit)
    assert "only under --with-results" in prepare(code=1)
    assert "Corrected results that serve as labels: x." in prepare("--with-results")
    assert out.names("custom_infos_train") == ["x"]
    rows = out.rows("x", xyz)
    assert sorted(rows) == sorted(kept)
    assert np.allclose(out.points("x"), np.c_[furnished.xyz, furnished.rgb][rows], atol=1e-4)
    names = {4: "cot", 5: "seat", 8: "sofa", 9: "3"}
    assert set(furnished.semantic[rows]) >= set(names)
    assert out.classes("x").tolist() == [names.get(raw, "") for raw in furnished.semantic[rows]]


@pytest.mark.parametrize(
    ("gone", "cause"),
    [("a.ply", "its scan 'a.ply' is not found"), ("results/a.npz", "its result is not found")],
)
def test_a_palette_never_passes_for_colour(prepare, source, labelled, segment, gone, cause):
    segment(labelled[0])
    (source / gone).unlink()
    assert cause in prepare("--with-results", code=1)


def test_the_copy_of_a_laser_scan(prepare, source, out, furnished, segment):
    las = laspy.create(point_format=7)
    las.header.scales = [0.001] * 3
    las.xyz, (las.red, las.green, las.blue) = furnished.xyz, furnished.rgb.T
    las.write(source / "a.las")
    copy = laspy.read(segment(source / "a.las", las=True).with_suffix(".las"))
    copy.msta3d_label[furnished.semantic == 5] = 1
    copy.write(source / "fixed.las")
    assert "only under --with-results: fixed.las" in prepare(code=1)
    prepare("--with-results")
    assert out.names("custom_infos_train") == ["fixed"]
    assert set(out.classes("fixed")) == {"", "sofa", "cot"}


def test_another_programs_predictions_are_taken_as_they_are(
    prepare, source, out, furnished, write_ply
):
    fields = dict(label=furnished.semantic, instance=furnished.instance)
    write_ply(
        source / "a.ply", furnished.xyz, furnished.rgb, **fields, score=furnished.instance / 99
    )
    assert "--with-results" in prepare(code=1)
    prepare("--with-results", "--classes", "5=chair")
    assert (out.classes("a") == "chair").sum() == (furnished.semantic == 5).sum()
